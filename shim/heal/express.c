#include "heal/express.h"

#include "base/clock.h"
#include "heal/step.h"
#include "session/readback.h"

static bool may_need_preparing(const struct prepared_set *set, const struct request *request)
{
    if (request->name && !*request->name && set->unnamed && prepared_is_absent(set, set->unnamed))
        return true;
    if (set->backend == 1 || !set->named.count)
        return false;
    /* Since a heal. Any text may hold an EXECUTE. */
    const struct prepared *prepared =
        request->kind == REQUEST_EXECUTE ? prepared_find(set, request->name) : NULL;
    return !prepared || !prepared->outlined || prepared_is_absent(set, prepared);
}

bool express_is_possible(const struct link *link)
{
    const struct policy *policy = link->policy;
    const struct call *call = &link->call;
    if (policy->retry == RETRY_EXACT || policy->serialize || policy->conflict_retries ||
        call->size > LARGE_REQUEST)
        return false;
    if (link->state != LINK_UP || !link->identity.known || link->visit_until ||
        link->owes_transaction || readback_is_due(&link->session) ||
        may_need_preparing(&link->session.prepared, call->request))
        return false;
    return (policy->ping_after == POLICY_OFF ||
            clock_roughly_now() - link->heard_at < policy->ping_after) &&
           !link_is_readable(link);
}
