#include "policy/policy.h"

#include "base/version.h"
#include "policy/environment.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Static, because the first connection may be made on a small stack. */
static struct policy_reading reading;

static const char *text_or_null(const struct policy_text *text)
{
    return text->text[0] ? text->text : NULL;
}

/* The value itself is left out: it may be SQL, or a URI with a password. */
static void log_bad_values(void)
{
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        if (!reading.findings[i].bad)
            continue;
        struct policy_text accepts = policy_accepts(&policy_variables[i]);
        log_event(LOG_LEVEL_WARN, "disabled", LOG_TEXT("reason", "bad_value"),
                  LOG_TEXT("variable", policy_variables[i].name),
                  LOG_TEXT("problem", text_or_null(&reading.findings[i].problem)),
                  LOG_TEXT("accepts", accepts.text));
    }
}

static void log_unknown_names(char *const *environment)
{
    struct policy_text name;
    for (; environment && *environment; environment++) {
        if (policy_is_unknown(*environment, &name))
            log_event(LOG_LEVEL_WARN, "ignored", LOG_TEXT("reason", "unknown_variable"),
                      LOG_TEXT("variable", name.text));
    }
}

static void log_policy(void)
{
    static struct policy_text values[POLICY_VARIABLE_COUNT];
    struct log_field fields[POLICY_VARIABLE_COUNT + 2] = {LOG_TEXT("version", PGHEAL_VERSION)};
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
    char *const *environment = getauxval(AT_SECURE) ? NULL : environ;
    policy_read(environment, &reading);

    struct log_target silence = {.sink = LOG_SINK_OFF};
    log_configure(reading.switched_off ? silence : reading.policy.log_target,
                  reading.policy.log_level);
    log_bad_values();
    log_unknown_names(environment);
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
