#include "monitor/hint.h"

#include <stddef.h>

static bool is_set_already(enum reason reason, const struct policy *policy)
{
    switch (reason) {
    case REASON_WRITE_IN_FLIGHT:
    case REASON_COMMIT_IN_FLIGHT:
    case REASON_UNPROVEN_READ:
        return policy->retry == RETRY_EXACT;
    case REASON_TRANSACTION_LOST:
    case REASON_MID_STREAM:
        return policy->replay_transactions;
    case REASON_LISTEN:
        return policy->resume_listen;
    case REASON_NO_PRIMARY:
        return policy->standby_reads;
    case REASON_OTHER_CLUSTER:
        return policy->identity == SAME_DATABASE;
    default:
        return false;
    }
}

const char *hint_for(enum reason reason, const struct policy *policy)
{
    return is_set_already(reason, policy) ? NULL : reason_variable(reason);
}

const char *hint_without_standby(enum reason reason, const struct policy *policy)
{
    return reason == REASON_NO_PRIMARY ? NULL : hint_for(reason, policy);
}
