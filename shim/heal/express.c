#include "heal/express.h"

#include "base/clock.h"
#include "base/hot.h"
#include "heal/record.h"
#include "heal/step.h"
#include "query/readback.h"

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

static bool needs_no_leading_step(const struct link *link)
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

/* Whether a loss would be healed, or not, alike before, during and after the statement. */
static bool keeps_prospects(const struct link *link)
{
    const struct transaction *transaction = &link->session.transaction;
    unsigned kinds = link->call.plan.outline.kinds;
    if (!transaction->in_block)
        return kinds == KIND(SQL_READ) && link->policy->retry != RETRY_UNSENT;
    return (kinds == KIND(SQL_READ) || kinds == KIND(SQL_WRITE)) && transaction->worked &&
           !transaction->aborted && !record_keeps_journal(link->policy);
}

/* A read-back must follow the statement at once. */
static bool plan_may_leave_doubts(const struct plan *plan)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_ROUTINE && !effect->routine->is_built_in)
            return true;
    }
    return false;
}

static bool is_ordinary(const struct link *link)
{
    const struct plan *plan = &link->call.plan;
    return plan->outline.statements == 1 && !(plan->outline.traits & ~SQL_PLAIN_WRITE) &&
           !plan_may_leave_doubts(plan) &&
           !(plan->effect_kinds &
             ~(1U << EFFECT_USE | 1U << EFFECT_DEFINE | 1U << EFFECT_ROUTINE)) &&
           link->session.used && !link->session.given_up && keeps_prospects(link);
}

HOT bool express_send(struct link *link)
{
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    if (!needs_no_leading_step(link))
        return false;
    attempt->is_rejected = !request_send(link->pq, link->live, call->request);
    attempt->is_sent = true;
    attempt->step = &statement_step;
    link->is_parsed = false;
    call_read_request(link);
    attempt->is_ordinary = !attempt->is_rejected && is_ordinary(link);
    if (!attempt->is_ordinary)
        statement_watch(link);
    return true;
}

static bool leaves_session_as_it_was(const struct link *link)
{
    const struct plan *plan = &link->call.plan;
    return !(plan->effect_kinds & ~(1U << EFFECT_USE)) && plan->skips_names && !plan->outlines &&
           plan->names_epoch == link->session.names.epoch &&
           !(plan->replaces_unnamed && link->session.prepared.unnamed) &&
           plan->outline.kinds == KIND(SQL_READ);
}

static bool is_success(const struct libpq *pq, const PGresult *result)
{
    ExecStatusType status = pq->PQresultStatus(result);
    return status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK;
}

HOT bool express_advance(struct link *link, enum pace pace)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    PGconn *conn = link->live;
    PGresult *result;
    if (pace == PACE_SEND)
        return true;
    for (;;) {
        if (pace == PACE_INPUT && pq->PQisBusy(conn))
            return link->is_parsed = pq->PQstatus(conn) == CONNECTION_OK;
        result = pq->PQgetResult(conn);
        if (attempt->is_answered || !is_success(pq, result))
            break;
        attempt->is_answered = true;
        attempt->progress.completed = attempt->ordinal = 1;
        results_add(&call->results, result);
    }
    attempt->is_ordinary = false;
    /* The status differs after a loss, or if this committed a pipeline that had no sync. */
    if (result || !attempt->is_answered ||
        pq->PQtransactionStatus(conn) != session_status(&link->session)) {
        call_take(link, result);
        return false;
    }
    if (!leaves_session_as_it_was(link))
        statement_record(link, session_status(&link->session));
    call_release(link);
    link->is_parsed = false;
    link->heard_at = clock_roughly_now();
    return true;
}
