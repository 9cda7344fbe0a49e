#include "policy/environment.h"

#include <stdlib.h>
#include <string.h>

/* The value, if assignment is to this name. */
static const char *value_in(const char *assignment, const char *name)
{
    size_t length = strlen(name);
    bool matches = strncmp(assignment, name, length) == 0 && assignment[length] == '=';
    return matches ? assignment + length + 1 : NULL;
}

/* NULL if name is unset. */
static const char *look_up(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *value = value_in(*environment, name);
        if (value)
            return value;
    }
    return NULL;
}

const char *policy_look_up(struct policy_sources sources, const char *name)
{
    const char *value = look_up(sources.current, name);
    return value ? value : look_up(sources.startup, name);
}

/* docker --env-file keeps quotes that a shell would remove. */
static struct span without_quotes(struct span value)
{
    if (span_length(value) < 2 || (*value.start != '"' && *value.start != '\''))
        return value;
    struct span inside = {value.start + 1, value.end - 1};
    bool is_one_pair = *inside.end == *value.start && span_count(inside, *value.start) == 0;
    return is_one_pair ? span_trimmed(inside) : value;
}

/* It keeps a comment at the end of the line too, and so does systemd. */
static struct span without_comment(struct span value)
{
    const char *mark = span_find(value, '#');
    struct span before = span_trimmed((struct span){value.start, mark});
    return before.end < mark ? before : value;
}

static struct span value_as_meant(const struct policy_variable *variable, const char *typed)
{
    struct span value = span_trimmed(span_of(typed ? typed : ""));
    bool may_hold_mark = variable->type == &policy_rules || *value.start == '/';
    return without_quotes(may_hold_mark ? value : without_comment(value));
}

static bool parse_given(const struct policy_variable *variable, struct span value,
                        struct policy *policy, struct policy_text *problem)
{
    /* Only a name can start with a quote. SQL with quotes around it would never match. */
    if ((*value.start == '"' || *value.start == '\'') && variable->type != &policy_name_list) {
        policy_text_add(problem, "the quotes do not pair up");
        return false;
    }
    return variable->type->parse(variable, value, policy, problem);
}

void policy_read(struct policy_sources sources, struct policy_reading *reading)
{
    *reading = (struct policy_reading){0};
    struct policy *policy = &reading->policy;
    bool any_bad = false;
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        const struct policy_variable *variable = &policy_variables[i];
        struct policy_finding *finding = &reading->findings[i];
        struct span value = value_as_meant(variable, policy_look_up(sources, variable->name));

        finding->given = span_length(value) > 0;
        finding->bad = finding->given && !parse_given(variable, value, policy, &finding->problem);
        if (variable->preset && (!finding->given || finding->bad))
            variable->type->parse(variable, span_of(variable->preset), policy, &finding->problem);

        any_bad |= finding->bad && !variable->is_only_for_logging;
        if (variable->field == offsetof(struct policy, dead_peer))
            policy->dead_peer_given = finding->given;
    }
    reading->switched_off = !policy->enabled;
    policy->enabled &= !any_bad;
}

struct policy_text policy_show_reading(const struct policy_reading *reading, size_t index)
{
    struct policy shown = reading->policy;
    shown.enabled = !reading->switched_off;
    return policy_show(&policy_variables[index], &shown);
}

void policy_free(struct policy *policy)
{
    free((void *)policy->hosts);
    free((void *)policy->stateless);
    free((void *)policy->serialize);
    if (policy->log_target.sink == LOG_SINK_FILE)
        free((void *)policy->log_target.path);
}

bool policy_is_unknown(const char *assignment, struct policy_text *name)
{
    static const char prefix[] = "PGHEAL_";
    if (strncmp(assignment, prefix, sizeof prefix - 1) != 0 ||
        value_in(assignment, POLICY_TRIAL_VARIABLE))
        return false;
    const char *equals = strchr(assignment, '=');
    if (!equals || span_length(span_trimmed(span_of(equals + 1))) == 0)
        return false;
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        if (value_in(assignment, policy_variables[i].name))
            return false;
    }
    *name = (struct policy_text){0};
    policy_text_add(name, "%.*s", (int)(equals - assignment), assignment);
    return true;
}
