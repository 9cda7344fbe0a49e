#include "policy/policy.h"

#include "base/version.h"
#include "policy/environment.h"
#include "policy/startup.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Static, because the first connection may be made on a small stack. */
static struct policy_reading reading;
static const char *trial_path;

static const char *text_or_null(const struct policy_text *text)
{
    return text->text[0] ? text->text : NULL;
}

/* The value itself is left out: it may be SQL, or a URI with a password. */
static void log_finding(const struct policy_variable *variable,
                        const struct policy_finding *finding)
{
    const char *problem = text_or_null(&finding->problem);
    if (finding->bad) {
        struct policy_text accepts = policy_accepts(variable);
        log_event(LOG_LEVEL_WARN, variable->is_only_for_logging ? "ignored" : "disabled",
                  LOG_TEXT("reason", "bad_value"), LOG_TEXT("variable", variable->name),
                  LOG_TEXT("problem", problem), LOG_TEXT("accepts", accepts.text));
    } else if (problem) {
        log_event(LOG_LEVEL_WARN, "doubtful", LOG_TEXT("variable", variable->name),
                  LOG_TEXT("problem", problem));
    }
}

/* Leaves out the names that are in logged too. */
static void log_unknown_names(char *const *environment, char *const *logged)
{
    struct policy_text name;
    for (; environment && *environment; environment++) {
        if (policy_is_unknown(*environment, &name) &&
            !policy_look_up((struct policy_sources){.current = logged}, name.text))
            log_event(LOG_LEVEL_WARN, "ignored", LOG_TEXT("reason", "unknown_variable"),
                      LOG_TEXT("variable", name.text));
    }
}

static void log_policy(void)
{
    static struct policy_text values[POLICY_VARIABLE_COUNT];
    static struct log_field fields[POLICY_VARIABLE_COUNT + 2];
    fields[0] = LOG_TEXT("version", PGHEAL_VERSION);
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        values[i] = policy_show(&policy_variables[i], &reading.policy);
        fields[i + 1] = LOG_TEXT(policy_variables[i].name, text_or_null(&values[i]));
    }
    log_fields(LOG_LEVEL_INFO, "policy", fields);
}

static void load_policy(void)
{
    int saved_errno = errno;
    /* As secure_getenv does: whoever starts a setuid program must not choose its log or hosts. */
    struct policy_sources sources = {0};
    if (!getauxval(AT_SECURE))
        sources = (struct policy_sources){environ, startup_environment()};
    policy_read(sources, &reading);
    const char *path = policy_look_up(sources, POLICY_TRIAL_VARIABLE);
    trial_path = path ? strdup(path) : NULL;

    struct log_target silence = {.sink = LOG_SINK_OFF};
    log_configure(reading.switched_off ? silence : reading.policy.log_target,
                  reading.policy.log_level);
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++)
        log_finding(&policy_variables[i], &reading.findings[i]);
    log_unknown_names(sources.current, NULL);
    log_unknown_names(sources.startup, sources.current);
    if (reading.policy.enabled && reading.policy.log_level >= LOG_LEVEL_INFO)
        log_policy();
    errno = saved_errno;
}

const struct policy *policy_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_policy);
    return &reading.policy;
}

const struct policy_reading *policy_get_reading(void)
{
    policy_get();
    return &reading;
}

const char *policy_trial_path(void)
{
    policy_get();
    return trial_path;
}
