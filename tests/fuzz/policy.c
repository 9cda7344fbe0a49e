/* libFuzzer's target for shim/policy. Each variable in turn gets the input as its value. */
#include "policy/environment.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_duration(int64_t milliseconds)
{
    return milliseconds >= POLICY_OFF && milliseconds <= POLICY_MAX_DURATION;
}

static void check_policy(const struct policy *policy)
{
    assert(is_duration(policy->timeout) && is_duration(policy->ping_after));
    assert(is_duration(policy->dead_peer));
    assert(is_duration(policy->rerun_terminated) || policy->rerun_terminated == POLICY_ALWAYS);
    for (unsigned i = 0; i < policy->host_count; i++)
        assert(strlen(policy->hosts[i].host) &&
               (!policy->hosts[i].port || strlen(policy->hosts[i].port)));
    for (unsigned i = 0; i < policy->stateless_count; i++)
        assert(strlen(policy->stateless[i]));
}

static void check_variable(size_t index, const char *value)
{
    const struct policy_variable *variable = &policy_variables[index];
    struct policy_reading reading;
    char *assignment;
    if (asprintf(&assignment, "%s=%s", variable->name, value) < 0)
        abort();
    policy_read((struct policy_sources){.current = (char *[]){assignment, NULL}}, &reading);
    free(assignment); /* the policy must not point into it */

    const struct policy_finding *finding = &reading.findings[index];
    struct policy_text shown = policy_show_reading(&reading, index);
    assert(memchr(shown.text, '\0', sizeof shown.text));
    assert(memchr(finding->problem.text, '\0', sizeof finding->problem.text));
    assert(reading.policy.enabled ==
           (!reading.switched_off && (!finding->bad || variable->is_only_for_logging)));
    check_policy(&reading.policy);
    policy_free(&reading.policy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *value = strndup((const char *)data, size);
    assert(value);
    for (size_t index = 0; index < POLICY_VARIABLE_COUNT; index++)
        check_variable(index, value);
    free(value);
    return 0;
}
