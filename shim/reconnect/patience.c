#include "reconnect/patience.h"

#include "handle/options.h"

/* Milliseconds. */
enum {
    WITH_HOST_LIST = 2000,
    LAST_TRY = 200, /* is left of connect_timeout, which many drivers enforce by themselves */
};

bool patience_is_cut_by_host_list(const struct policy *policy, const PQconninfoOption *options)
{
    return !policy->host_count && options_suggest_host_list(options);
}

int64_t patience_of_heal(const struct policy *policy, const PQconninfoOption *options)
{
    bool is_cut = patience_is_cut_by_host_list(policy, options) && policy->timeout > WITH_HOST_LIST;
    return is_cut ? WITH_HOST_LIST : policy->timeout;
}

int64_t patience_of_connect(const struct policy *policy, const PQconninfoOption *options)
{
    int64_t asked = options_connect_timeout(options);
    if (policy->connect == CONNECT_OFF || asked < 0 ||
        patience_is_cut_by_host_list(policy, options) || options_ask_for_replication(options))
        return 0;
    return asked && asked - LAST_TRY < policy->timeout ? asked - LAST_TRY : policy->timeout;
}
