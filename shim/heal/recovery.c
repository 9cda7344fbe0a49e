/* Carries out the decision about a loss. */
#include "base/clock.h"
#include "handle/events.h"
#include "handle/synthetic.h"
#include "heal/loss.h"
#include "heal/step.h"
#include "reconnect/search.h"

#include <stdlib.h>

enum {
    MOST_HEALS_IN_A_CALL = 8,
    /* A visit to a standby lasts this long, and ten times the search that led to it. */
    SHORTEST_VISIT = 250, /* ms */
    VISIT_PER_SEARCH = 10,
};

static const char *moment_of(const struct call *call)
{
    if (call->purpose == PURPOSE_HEAL)
        return "idle";
    if (call->attempt.is_recorded)
        return "committed";
    return call->attempt.is_sent ? "in_flight" : "before_send";
}

static void adopt(struct link *link, struct dial *dial, struct decision decision)
{
    struct call *call = &link->call;
    bool was_visiting = link->visit_until;
    bool visits = dial->is_second_round && dial->quest.accepts_standby && link->identity.primary;
    link->visit_until = visits ? clock_now() + SHORTEST_VISIT + VISIT_PER_SEARCH * call->waited : 0;
    link->owes_transaction = link->session.transaction.in_block;
    link->lost_currval |= link->may_have_currval;
    routines_clear(&link->session.routines, STATE_OF_SESSION);
    dial_adopt(dial);
    log_event(was_visiting && visits ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "healed",
              LOG_TEXT("reason", moment_of(call)), LOG_TEXT("host", link->pq->PQhost(link->live)),
              LOG_TEXT("port", link->pq->PQport(link->live)),
              LOG_NUMBER("attempts", dial->attempts), LOG_NUMBER("elapsed_ms", call->waited),
              LOG_TEXT("transaction", decision.replays ? "replay" : NULL),
              LOG_TEXT("server", visits ? "standby" : NULL),
              LOG_TEXT("listen", link->session.channels.length ? "resumed_after_gap" : NULL));
    events_fire_reset(link);
}

static enum reason replace(struct link *link, struct dial *dial, struct decision decision)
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
    dial->quest = (struct quest){STAGE_READY, .replays = decision.replays,
                                 .proves_statement = decision.verdict == VERDICT_PROVE,
                                 .accepts_standby = loss_accepts_standby(link)};
    reason = search_server(dial);
    if (reason)
        return reason;
    call->heals++;
    adopt(link, dial, decision);
    return REASON_NONE;
}

static enum reason find_outcome(struct link *link, struct dial *dial, bool *committed)
{
    const struct attempt *attempt = &link->call.attempt;
    const struct session *session = &link->session;
    link->identity.primary |= attempt->probe.xid != 0;
    dial->quest =
        (struct quest){STAGE_ROUTINES, .probe = attempt->probe.xid ? &attempt->probe : NULL,
                       .proves_journal = !attempt->is_probed && !session->transaction.aborted &&
                                         journal_length(&session->journal)};
    enum reason reason =
        dial->quest.probe || dial->quest.proves_journal ? search_server(dial) : REASON_NONE;
    *committed = !reason && (!dial->quest.probe || dial->outcome == OUTCOME_COMMITTED);
    return reason;
}

/* The program gets its result whether or not the session can be healed as well. */
static void accept_commit(struct link *link, struct dial *dial)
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
        replace(link, dial, decision);
    call->attempt.is_disturbed = true;
    call_end(link);
}

static enum reason recover(struct link *link, struct dial *dial, struct situation situation)
{
    struct call *call = &link->call;
    struct decision decision = decide(&situation);
    if (decision.verdict == VERDICT_ASK) {
        bool committed;
        enum reason reason = find_outcome(link, dial, &committed);
        if (committed)
            accept_commit(link, dial);
        if (reason || committed)
            return reason;
        call->attempt.is_committing = situation.traceable = false;
        situation.uncommitted = true;
        decision = decide(&situation);
    }
    enum reason reason = decision.reason ? decision.reason : replace(link, dial, decision);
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
    search_abandon(link);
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
    struct dial *dial = malloc(sizeof *dial);
    canceller_suspend(link->canceller, true);
    link->is_healing = true;
    enum reason reason =
        dial && dial_init(dial, link) ? recover(link, dial, situation) : REASON_OUT_OF_MEMORY;
    link->is_healing = false;
    canceller_suspend(link->canceller, link->state == LINK_BROKEN);
    if (reason)
        loss_report(link, reason, dial);
    dial_free(dial);
}
