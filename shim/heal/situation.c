#include "heal/loss.h"

static bool has_statement(const struct call *call)
{
    return call->is_active && call->purpose == PURPOSE_STATEMENT && !call->attempt.is_recorded;
}

bool loss_rolls_back(const struct link *link)
{
    const struct outline *outline = &link->call.plan.outline;
    /* A chain would need characteristics that the opener lacks. */
    return outline->first_kind == SQL_ROLLBACK && !(outline->traits & SQL_MALFORMED) &&
           !(outline->traits & SQL_CHAINS && link->session.transaction.opener_stale);
}

static bool is_traceable(const struct link *link)
{
    const struct attempt *attempt = &link->call.attempt;
    return attempt->is_committing && (attempt->is_probed || (attempt->hold == HOLD_COMMIT &&
                                                             (!link->session.journal.may_write ||
                                                              link->session.transaction.aborted)));
}

static bool is_held_open(const struct call *call)
{
    const struct attempt *attempt = &call->attempt;
    return !attempt->is_committing && !call->is_proven &&
           (attempt->guard == GUARD_BLOCK || (attempt->hold && attempt->hold != HOLD_COMMIT));
}

struct situation loss_situation(const struct link *link, bool sent)
{
    const struct call *call = &link->call;
    const struct outline *outline = &call->plan.outline;
    struct situation situation = {
        .retry = link->policy->retry,
        .replay = link->policy->replay_transactions,
        .transaction = session_transaction(&link->session),
        .unreplayable = link->session.journal.obstacle,
        .stop = link->loss.is_deliberate ? REASON_SHUT_DOWN : REASON_NONE,
        .rolls_back = !call->attempt.is_recorded && loss_rolls_back(link),
    };
    if (!has_statement(call))
        return situation;
    if (!situation.stop && call_is_cancelled(link))
        situation.stop = REASON_CANCELLED;
    situation.class = call->class;
    situation.hides_commit = outline->traits & SQL_MAY_COMMIT;
    bool is_revocable = !(outline->traits & SQL_IRREVOCABLE);
    situation.stays_in_block = is_revocable && !outline->endings &&
                               outline_leaves_block(outline, link->session.transaction.in_block);
    situation.sent = sent;
    situation.resent = call->is_resent;
    situation.streamed = call->is_streamed;
    situation.kept = call->request != NULL;
    situation.uncommitted = is_revocable && is_held_open(call);
    situation.traceable = is_traceable(link);
    return situation;
}

enum reason loss_obstacle(const struct link *link, struct decision decision)
{
    enum reason reason =
        session_obstacle(&link->session, decision.replays, link->policy->resume_listen);
    if (!reason && link->session.used && !link->identity.known)
        return REASON_UNIDENTIFIED;
    return reason;
}

bool loss_would_heal(const struct link *link, bool sent)
{
    if (link->pipeline.is_on && !pipeline_is_idle(&link->pipeline))
        return false;
    struct situation situation = loss_situation(link, sent);
    struct decision decision = decide(&situation);
    return decision.verdict == VERDICT_ASK ||
           (decision.verdict != VERDICT_REPORT && !loss_obstacle(link, decision));
}

bool loss_accepts_standby(const struct link *link)
{
    const struct call *call = &link->call;
    return link->policy->standby_reads && !call->needs_primary && has_statement(call) &&
           call->request && call->class <= CLASS_READ && !link->session.transaction.in_block &&
           !(call->plan.outline.kinds & KINDS_CONTROL) && !link->session.channels.length;
}
