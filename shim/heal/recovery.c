/* Carries out the decision about a loss. */
#include "base/clock.h"
#include "handle/events.h"
#include "handle/synthetic.h"
#include "heal/loss.h"
#include "heal/reset.h"
#include "heal/step.h"
#include "reconnect/interrupt.h"

enum {
    MOST_HEALS_IN_A_CALL = 8,
    /* A visit to a standby lasts this long, and ten times the search that led to it. */
    SHORTEST_VISIT = 250, /* ms */
    VISIT_PER_SEARCH = 10,
    SLICE = 25, /* ms: how soon a cancel, or a signal other than SIGINT, is seen to */
};

static const char *moment_of(const struct call *call)
{
    if (call->purpose == PURPOSE_HEAL)
        return "idle";
    if (call->attempt.is_recorded)
        return "committed";
    return call->attempt.is_sent ? "in_flight" : "before_send";
}

static void add_work(void *work, struct catalog_lookup *lookup)
{
    struct link *link = work;
    catalog_lookup_add_request(lookup, link->live, link->call.request, &link->call.plan);
}

struct search_needs loss_needs(struct link *link, enum search_goal goal)
{
    const struct call *call = &link->call;
    bool may_hold_locks = call->attempt.is_sent || call->lock || link->session.transaction.worked;
    link->lost = (struct backend){link->pq,
                                  link->live,
                                  link->identity,
                                  link->encryption,
                                  link->lost.endpoint,
                                  link->connect_time,
                                  .answered_at = link->heard_at};
    return (struct search_needs){goal,
                                 link->policy,
                                 link->handle,
                                 &link->lost,
                                 &link->session,
                                 .waited = goal == SEARCH_RESET ? 0 : call->waited,
                                 .ends_old_backend = goal != SEARCH_RESET && may_hold_locks &&
                                                     !link_is_disowned(link),
                                 .add_work = add_work,
                                 .work = link};
}

enum reason loss_await(struct link *link, struct search *search)
{
    struct interrupt_watch watch = interrupt_watch();
    enum reason stop = REASON_NONE;
    struct wait wait;
    while (!stop && search_poll(search, &wait) == POLL_WAITING) {
        int64_t now = clock_now(), left = clock_earlier(wait.deadline, now + SLICE) - now;
        if (interrupt_poll(watch, (struct pollfd){wait.fd, wait.events, 0}, left > 0 ? left : 0) ==
            WAKEUP_INTERRUPT)
            stop = REASON_INTERRUPTED;
        if (call_is_cancelled(link))
            stop = REASON_CANCELLED;
    }
    interrupt_unwatch(watch);
    return stop ? stop : search_report(search).reason;
}

static enum reason run_search(struct link *link, const struct search_needs *needs)
{
    int64_t started_at = clock_now();
    if (link->searching)
        search_continue(link->searching, needs);
    else if (!(link->searching = search_start(needs)))
        return REASON_OUT_OF_MEMORY;
    enum reason reason = loss_await(link, link->searching);
    link->call.waited += clock_now() - started_at;
    return reason;
}

static void adopt(struct link *link, struct decision decision)
{
    struct call *call = &link->call;
    bool was_visiting = link->visit_until;
    struct search_report report = search_report(link->searching);
    bool visits = report.is_standby_fallback;
    link->visit_until = visits ? clock_now() + SHORTEST_VISIT + VISIT_PER_SEARCH * call->waited : 0;
    link->owes_transaction = link->session.transaction.in_block;
    link->lost_currval |= link->may_have_currval;
    routines_clear(&link->session.routines, STATE_OF_SESSION);
    link_adopt(link, search_take(link->searching));
    log_event(was_visiting && visits ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "healed",
              LOG_TEXT("reason", moment_of(call)), LOG_TEXT("host", link->pq->PQhost(link->live)),
              LOG_TEXT("port", link->pq->PQport(link->live)),
              LOG_NUMBER("attempts", report.attempts), LOG_NUMBER("elapsed_ms", call->waited),
              LOG_TEXT("transaction", decision.replays ? "replay" : NULL),
              LOG_TEXT("server", visits ? "standby" : NULL),
              LOG_TEXT("listen", link->session.channels.length ? "resumed_after_gap" : NULL));
    events_fire_reset(link);
}

static enum reason replace(struct link *link, struct decision decision)
{
    struct call *call = &link->call;
    enum reason reason = loss_obstacle(link, decision);
    if (reason)
        return reason;
    if ((decision.replays && call->is_replayed) || call->heals == MOST_HEALS_IN_A_CALL)
        return REASON_SECOND_LOSS;
    /* A conflict's victim has run, and is not yet known to be fit to run again. */
    if (call->conflict_stage != CONFLICT_NONE && !call->attempt.is_sent)
        return REASON_SECOND_LOSS;
    struct search_needs needs = loss_needs(link, SEARCH_SESSION);
    needs.replays = decision.replays;
    needs.rerun = decision.verdict == VERDICT_PROVE ? RERUN_READ : RERUN_NOTHING;
    needs.accepts_standby = loss_accepts_standby(link);
    reason = run_search(link, &needs);
    if (reason)
        return reason;
    call->heals++;
    adopt(link, decision);
    return REASON_NONE;
}

static enum reason find_outcome(struct link *link, bool *committed)
{
    const struct attempt *attempt = &link->call.attempt;
    const struct session *session = &link->session;
    link->identity.primary |= attempt->probe.xid != 0;
    struct search_needs needs = loss_needs(link, SEARCH_OUTCOME);
    needs.probe = attempt->probe.xid ? &attempt->probe : NULL;
    needs.proves_journal =
        !attempt->is_probed && !session->transaction.aborted && journal_length(&session->journal);
    enum reason reason =
        needs.probe || needs.proves_journal ? run_search(link, &needs) : REASON_NONE;
    *committed =
        !reason && (!needs.probe || search_report(link->searching).outcome == OUTCOME_COMMITTED);
    return reason;
}

/* The program gets its result whether or not the session can be healed as well. */
static void accept_commit(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    struct progress *progress = &call->attempt.progress;
    if (progress->completed < call->plan.outline.statements && !progress->failed) {
        bool was_aborted = link->session.transaction.aborted && call->attempt.hold == HOLD_COMMIT;
        PGresult *result = synthetic_success(pq, was_aborted ? "ROLLBACK" : "COMMIT");
        results_add(&call->results,
                    result ? result : pq->PQmakeEmptyPGresult(NULL, PGRES_COMMAND_OK));
        progress->completed++;
    }
    statement_record(link, progress->failed ? PQTRANS_IDLE : PQTRANS_UNKNOWN);
    struct situation situation = loss_situation(link, false);
    struct decision decision = decide(&situation);
    if (decision.verdict == VERDICT_SEND)
        replace(link, decision);
    call->attempt.is_disturbed = true;
    call_end(link);
}

static enum reason recover(struct link *link, struct situation situation)
{
    struct call *call = &link->call;
    struct decision decision = decide(&situation);
    if (decision.verdict == VERDICT_ASK) {
        bool committed;
        enum reason reason = find_outcome(link, &committed);
        if (committed)
            accept_commit(link);
        if (reason || committed)
            return reason;
        call->attempt.is_committing = situation.traceable = false;
        situation.uncommitted = true;
        decision = decide(&situation);
    }
    enum reason reason = decision.reason ? decision.reason : replace(link, decision);
    if (reason)
        return reason;
    call->is_resent |= situation.sent;
    call->is_proven |= decision.verdict == VERDICT_PROVE;
    call->conflict_stage = CONFLICT_NONE;
    call_restart(link);
    return REASON_NONE;
}

void loss_handle(struct link *link)
{
    reset_abandon_search(link);
    /* The statement is done, so this loss belongs to the next call. */
    if (link->call.attempt.is_recorded) {
        call_end(link);
        return;
    }
    struct situation situation = loss_situation(link, link->call.attempt.is_sent);
    struct decision decision = decide(&situation);
    if (decision.verdict == VERDICT_REPORT) {
        /* No copy is made of a statement that the session would keep from being resent. */
        enum reason obstacle = decision.reason == REASON_STATEMENT_TOO_LARGE
                                   ? loss_obstacle(link, decision)
                                   : REASON_NONE;
        loss_report(link, obstacle ? obstacle : decision.reason, NULL);
        return;
    }
    canceller_suspend(link->canceller, true);
    link->is_healing = true;
    enum reason reason = recover(link, situation);
    link->is_healing = false;
    canceller_suspend(link->canceller, link->state == LINK_BROKEN);
    if (reason)
        loss_report(link, reason, link->searching);
    reset_abandon_search(link);
}
