#include "engine/recovery.h"

#include "base/assert.h"
#include "base/clock.h"
#include "engine/flow.h"
#include "engine/in_flight.h"
#include "engine/loss.h"
#include "engine/record.h"
#include "engine/refusal.h"
#include "engine/report.h"
#include "engine/situation.h"
#include "engine/wire.h"
#include "handle/synthetic.h"
#include "query/replay_script.h"
#include "session/plan_build.h"

enum {
    MOST_HEALS_IN_A_BATCH = 8,
    /* A fallback to a standby lasts this long, and ten times the search that led to it. */
    SHORTEST_FALLBACK = 250, /* ms */
    FALLBACK_PER_SEARCH = 10,
};

void recovery_end(struct connection *connection)
{
    struct recovery *recovery = &connection->recovery;
    if (recovery->phase)
        report_search_ended(connection);
    search_free(recovery->search);
    recovery->search = NULL;
    recovery->has_stale_parameters = false;
    recovery->phase = RECOVERY_NONE;
}

void recovery_reconsider(struct connection *connection)
{
    connection->recovery.phase = RECOVERY_NONE;
    connection->batch.waited = 0;
}

/* A flush request that came during the move was only noted. */
static void resume_pipeline(struct connection *connection)
{
    const struct queue *queue = &connection->queue;
    if (queue->sent.first && queue->newest_sent && queue->newest_sent->flushes)
        wire_ask_for_answers(connection);
    flow_release(connection);
}

void recovery_fail(struct connection *connection, enum reason reason)
{
    if (connection->recovery.phase == RECOVERY_MOVE) {
        descriptor_resume(&connection->descriptor, connection->pq->PQsocket(connection->live));
        connection->stays_inherited = true;
        if (!connection->batch.statement)
            resume_pipeline(connection);
    } else if (connection->batch.run.phase == PHASE_FINAL &&
               !connection->recovery.has_stale_parameters) {
        flow_end(connection); /* the work is done, so this loss belongs to the next batch */
    } else {
        refuse(connection, reason);
    }
    recovery_end(connection);
}

static void add_request(void *context, const struct request *request, const struct plan *plan)
{
    void **pair = context;
    const struct connection *connection = pair[0];
    catalog_lookup_add_request(pair[1], connection->live, request, plan);
}

static void add_work(void *connection, struct catalog_lookup *lookup)
{
    in_flight_each_request(connection, add_request, (void *[]){connection, lookup});
}

static struct search_needs needs_of(struct connection *connection, enum search_goal goal)
{
    return (struct search_needs){goal,
                                 connection->policy,
                                 connection->handle,
                                 &connection->backend,
                                 &connection->session,
                                 connection->batch.waited,
                                 .add_work = add_work,
                                 .work = connection};
}

static void search_for(struct connection *connection, enum recovery_phase phase,
                       const struct search_needs *needs)
{
    struct recovery *recovery = &connection->recovery;
    recovery->phase = phase;
    recovery->charged_at = clock_now();
    if (phase != RECOVERY_MOVE)
        report_healing(connection);
    if (recovery->search)
        search_continue(recovery->search, needs);
    else if (!(recovery->search = search_start(needs)))
        recovery_fail(connection, REASON_OUT_OF_MEMORY);
}

static enum reason obstacle_to_heal(const struct connection *connection, struct decision decision)
{
    const struct batch *batch = &connection->batch;
    enum reason reason = situation_obstacle(connection, decision);
    if (reason)
        return reason;
    /* A conflict's victim has run, and is not yet known to be fit to run again. */
    if ((decision.replays && batch->is_replayed) || batch->heals == MOST_HEALS_IN_A_BATCH ||
        (batch->conflict.stage && batch->run.phase < PHASE_RUNNING))
        return REASON_SECOND_LOSS;
    /* If libpq still has the number of a closed link, pgheal has failed to keep it. */
    enum descriptor_owner owner = connection->descriptor.owner;
    bool is_number_gone = owner == DESCRIPTOR_LIBPQS && connection->state != LINK_UP;
    return is_number_gone || (owner != DESCRIPTOR_UNSEEN && !descriptor_can_be_spared())
               ? REASON_LIMIT_REACHED
               : REASON_NONE;
}

static enum rerun rerun_of(const struct situation *situation, struct decision decision)
{
    if (!situation->sent)
        return RERUN_NOTHING;
    if (decision.verdict == VERDICT_PROVE)
        return RERUN_READ;
    return situation->class == CLASS_SESSION || situation->retry == RETRY_ALWAYS ? RERUN_UNCHECKED
                                                                                 : RERUN_WRITE;
}

static void seek_session(struct connection *connection, const struct situation *situation)
{
    struct recovery *recovery = &connection->recovery;
    struct decision decision = decide(situation);
    enum reason reason = decision.reason ? decision.reason : obstacle_to_heal(connection, decision);
    if (reason) {
        recovery_fail(connection, reason);
        return;
    }
    const struct command *statement = connection->batch.statement;
    bool may_hold_locks = situation->sent || (statement && statement->lock) ||
                          connection->session.transaction.worked || connection->left_locks;
    struct search_needs needs = needs_of(connection, SEARCH_SESSION);
    needs.ends_old_backend = may_hold_locks && !connection_is_inherited(connection);
    needs.replays = decision.replays;
    needs.chains = situation_chains(connection, situation);
    needs.accepts_standby = situation_accepts_standby(connection);
    needs.needs_restart = situation_needs_restart(connection, situation);
    needs.rerun = recovery->rerun = rerun_of(situation, decision);
    recovery->decision = decision;
    search_for(connection, RECOVERY_SESSION, &needs);
}

static void mark_for_rerun(struct command_list *list, enum rerun rerun)
{
    COMMAND_EACH(command, list)
    {
        command->rerun = rerun;
    }
}

/* A statement that waits for the heal was read under the lost backend's settings. Those of a lost
 * transaction are gone now, unless it is replayed. */
static void plan_again(struct connection *connection, const struct dialect *lost_dialect)
{
    struct session *session = &connection->session;
    struct batch *batch = &connection->batch;
    if (!batch->statement || !batch->statement->request || connection->owes_replay ||
        lost_dialect == dialect_of(&session->dialects, connection->pq, connection->live))
        return;
    plan_clear(&batch->plan);
    plan_build(&batch->plan, session, connection->live, batch->statement->request);
}

static void adopt(struct connection *connection)
{
    struct recovery *recovery = &connection->recovery;
    struct batch *batch = &connection->batch;
    ASSERT(recovery->search && recovery->phase);
    struct search_report report = search_report(recovery->search);
    bool was_on_standby = connection->standby_until;
    const struct dialect *lost_dialect =
        dialect_of(&connection->session.dialects, connection->pq, connection->live);
    if (recovery->phase == RECOVERY_MOVE) {
        if (!connection_is_inherited(connection))
            descriptor_resume(&connection->descriptor, -1);
        connection_hang_up(connection);
    }
    connection->standby_until = report.is_standby_fallback ? clock_now() + SHORTEST_FALLBACK +
                                                                 FALLBACK_PER_SEARCH * batch->waited
                                                           : 0;
    connection->owes_replay = replay_is_due(&connection->session);
    connection->lost_currval |= connection->session.may_have_currval;
    connection->left_locks = false;
    if (recovery->moment == HEAL_COMMITTED) /* take_outcome could only guess it */
        connection->session.reported.authority = 0;
    routines_clear(&connection->session.routines, STATE_OF_SESSION);
    connection_adopt(connection, search_take(recovery->search));
    record_adoption(connection);
    report_heal(connection, report, was_on_standby);
    recovery_end(connection);
    batch->heals++;
    batch->leave_by = 0;
    if (batch->run.phase == PHASE_FINAL || queue_is_empty(&connection->queue)) {
        connection->pipeline.open = OPEN_NOTHING;
        flow_end(connection);
    } else {
        if (recovery->rerun) {
            mark_for_rerun(&connection->queue.answered, recovery->rerun);
            mark_for_rerun(&connection->queue.sent, recovery->rerun);
        }
        batch->conflict.stage = CONFLICT_NONE;
        plan_again(connection, lost_dialect);
        flow_restart(connection);
    }
    events_fire_reset(&connection->client.events, connection->handle);
}

/* Gives the program the result that it missed, and enters the work in the session. */
static void accept_commit(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct batch *batch = &connection->batch;
    struct command *last = queue_answer_first(&connection->queue, pq);
    bool was_aborted = connection->session.transaction.aborted && batch->run.hold == HOLD_COMMIT;
    unsigned statements = batch->statement ? batch->plan.outline.statements : 1;
    if (last->kind == COMMAND_STATEMENT && last->progress.completed < statements &&
        !last->progress.failed) {
        last->answer = synthetic_success(pq, was_aborted ? "ROLLBACK" : "COMMIT");
        results_add(&connection->results, last->answer);
        last->progress.completed++;
    }
    batch->run.is_message_stale = true;
    if (batch->statement) {
        record_statement(connection, last->progress.failed ? PQTRANS_IDLE : PQTRANS_UNKNOWN);
    } else {
        if (last->kind == COMMAND_STATEMENT)
            results_add(&connection->results, NULL);
        else if (!batch->run.sync)
            batch->run.sync = pq->PQmakeEmptyPGresult(NULL, RESULT_PIPELINE_SYNC);
        record_answered(connection);
        history_note_ready(&connection->backend.identity.history, PQTRANS_IDLE,
                           connection->commit_sent_at, history_now());
        queue_rewind(&connection->queue, pq);
        connection->pipeline.open = OPEN_NOTHING;
    }
    batch_enter_phase(batch, PHASE_FINAL);
}

/* What is not known, as after RESET ALL, counts as changed. */
static bool has_changed_parameters(struct connection *connection)
{
    struct session *session = &connection->session;
    struct reported now;
    reported_read(&now, connection->pq, connection->live);
    return !reported_equal(&session->reported, &now) ||
           session->dialect != dialect_of(&session->dialects, connection->pq, connection->live);
}

static void take_outcome(struct connection *connection, bool is_committed)
{
    if (is_committed) {
        struct reported *reported = &connection->session.reported;
        uint64_t authority = reported->authority;
        connection->recovery.has_stale_parameters = has_changed_parameters(connection);
        accept_commit(connection);
        /* libpq has the values from before the commit, local ones among them. */
        connection->is_dialect_stale = false;
        if (authority && !reported->authority) {
            reported_read(reported, connection->pq, connection->live);
            reported->authority = authority;
        }
        connection->recovery.moment = HEAL_COMMITTED;
    } else {
        connection->batch.run.commit = COMMIT_ABANDONED;
    }
    struct situation situation = situation_of(connection, !is_committed);
    seek_session(connection, &situation);
}

static void seek_outcome(struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    const struct session *session = &connection->session;
    struct search_needs needs = needs_of(connection, SEARCH_OUTCOME);
    needs.probe = run->probe.xid && run->is_probed ? &run->probe : NULL;
    needs.proves_journal =
        !run->is_probed && !session->transaction.aborted && journal_length(&session->journal);
    needs.ends_old_backend = !connection_is_inherited(connection);
    if (needs.probe || needs.proves_journal)
        search_for(connection, RECOVERY_OUTCOME, &needs);
    else
        take_outcome(connection, true);
}

/* A program that stayed away once would do so again, so the second run is not held. */
static void note_bound(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (!batch->run.is_bounded || connection->loss.farewell != FAREWELL_TIMEOUT)
        return;
    batch->was_left = true;
    batch->wrapping = WRAPPING_RULED_OUT;
}

static void begin(struct connection *connection)
{
    if (connection->batch.run.phase == PHASE_FINAL) {
        flow_end(connection); /* the work is done, so this loss belongs to the next batch */
        return;
    }
    if (connection->state == LINK_DOWN)
        loss_renew(connection);
    if (situation_shows_commit(connection)) {
        accept_commit(connection);
        flow_end(connection);
        return;
    }
    note_bound(connection);
    const struct command *first = connection->queue.waiting.first;
    if (first && !connection->batch.statement && !connection->batch.plan.outline.statements &&
        first->request)
        plan_build(&connection->batch.plan, &connection->session, connection->live, first->request);
    struct situation situation = situation_of(connection, situation_is_sent(connection));
    connection->recovery.moment = situation.sent                       ? HEAL_IN_FLIGHT
                                  : queue_is_empty(&connection->queue) ? HEAL_IDLE
                                                                       : HEAL_BEFORE_SEND;
    if (decide(&situation).verdict == VERDICT_ASK)
        seek_outcome(connection);
    else
        seek_session(connection, &situation);
}

bool recovery_move(struct connection *connection, enum rerun rerun)
{
    struct recovery *recovery = &connection->recovery;
    connection->wants_primary = false;
    connection_allow_for_children(connection);
    recovery->decision = (struct decision){.verdict = VERDICT_SEND};
    if (obstacle_to_heal(connection, recovery->decision))
        return false;
    struct search_needs needs = needs_of(connection, SEARCH_SESSION);
    needs.tries_once = true;
    needs.needs_primary = connection->batch.needs_primary;
    needs.rerun = recovery->rerun = rerun;
    recovery->moment = needs.needs_primary ? HEAL_READ_ONLY : HEAL_FORKED;
    search_for(connection, RECOVERY_MOVE, &needs);
    return true;
}

/* Two processes on one link would get each other's answers. An epoll set may be shared with the
 * parent, so a number that one may watch has to stay as it is. */
void recovery_leave_parents_link(struct connection *connection, const struct request *request)
{
    connection->stays_inherited =
        connection->state != LINK_UP || connection->session.transaction.in_block ||
        connection->pipeline.open || situation_needs_currval(connection, request) ||
        descriptor_is_held(&connection->descriptor) || !recovery_move(connection, RERUN_NOTHING);
}

enum poll_status recovery_poll(struct connection *connection, struct wait *wait)
{
    struct recovery *recovery = &connection->recovery;
    if (!recovery->phase)
        begin(connection);
    while (recovery->phase) {
        if (connection_is_cancelled(connection)) {
            recovery_fail(connection, REASON_CANCELLED);
            break;
        }
        descriptor_lift_sockets(connection->descriptor.owner != DESCRIPTOR_UNSEEN);
        enum poll_status status = search_poll(recovery->search, wait);
        descriptor_lift_sockets(false);
        int64_t now = clock_now();
        connection->batch.waited += now - recovery->charged_at;
        recovery->charged_at = now;
        if (status == POLL_WAITING)
            return status;
        struct search_report report = search_report(recovery->search);
        if (status == POLL_FAILED)
            recovery_fail(connection, report.reason);
        else if (recovery->phase == RECOVERY_OUTCOME)
            take_outcome(connection,
                         !connection->batch.run.is_probed || report.outcome == OUTCOME_COMMITTED);
        else
            adopt(connection);
    }
    return POLL_DONE;
}
