#include "engine/replay.h"

#include "engine/conflict.h"
#include "engine/loss.h"
#include "engine/prepare.h"
#include "engine/refusal.h"
#include "engine/situation.h"
#include "engine/steps.h"
#include "engine/wire.h"
#include "query/first_time.h"
#include "query/last_draw.h"
#include "query/replay_script.h"
#include "session/notes.h"
#include "session/result.h"

/* error is the replay's last, or NULL. */
static void give_up(struct connection *connection, enum reason reason, const PGresult *error)
{
    if (connection->batch.conflict.stage == CONFLICT_NONE)
        refuse(connection, reason);
    else if (!conflict_retry(connection, error))
        conflict_concede(connection);
}

static struct replay *start_script(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct replay_terms terms = {batch->conflict.stage != CONFLICT_NONE,
                                 connection->policy->timeout - batch->waited};
    if (situation_rolls_back(connection) && connection->session.transaction.in_block)
        session_empty_transaction(&connection->session);
    batch->is_replayed |= !batch->conflict.stage && journal_length(&connection->session.journal);
    return replay_start(&connection->session, connection->live, &terms);
}

static struct prepared *first_absent(const struct connection *connection,
                                     const struct replay_request *next)
{
    for (struct prepared *const *use = next->uses; use && *use; use++)
        if (prepared_is_absent(&connection->session.prepared, *use))
            return *use;
    return NULL;
}

static enum step_outcome end_script(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    enum reason reason = run->replay ? replay_outcome(run->replay) : REASON_OUT_OF_MEMORY;
    if (reason) {
        give_up(connection, reason, NULL);
        return STEP_DIVERTED;
    }
    replay_free(run->replay);
    run->replay = NULL;
    connection->owes_replay = false;
    return STEP_PASSED;
}

static enum step_outcome start_replay(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    if (!connection->owes_replay)
        return STEP_PASSED;
    if (!run->replay)
        run->replay = start_script(connection);
    const struct replay_request *next = run->replay ? replay_next(run->replay) : NULL;
    if (!next)
        return end_script(connection);
    enum step_outcome outcome = prepare_continue(connection, first_absent(connection, next), false);
    if (outcome != STEP_PASSED)
        return outcome;
    if ((outcome = step_send(connection, next->request)) == STEP_SENT && next->row_mode) {
        connection->queue.sent.last->row_mode = next->row_mode;
        wire_turn_to_next(connection);
    }
    return outcome;
}

static void take_replayed(struct connection *connection, struct command *command, PGresult *result)
{
    const struct libpq *pq = connection->pq;
    struct run *run = &connection->batch.run;
    ExecStatusType status = pq->PQresultStatus(result);
    if (!run->preparing.stage)
        replay_take(run->replay, result);
    result_keep_telling(pq, &command->answer, result);
    if (status == PGRES_COPY_IN)
        wire_send_copy(connection, replay_next(run->replay)->copied, true);
}

bool replay_awaits_copy_rows(const struct connection *connection, const struct command *command)
{
    return command->step == &replay_step && command->answer &&
           connection->pq->PQresultStatus(command->answer) == PGRES_COPY_OUT;
}

bool replay_read_copy_row(struct connection *connection, struct command *command)
{
    const struct libpq *pq = connection->pq;
    char *row;
    int size = pq->PQgetCopyData(connection->live, &row, connection->pace < PACE_COPY);
    if (size > 0) {
        replay_take_copy_row(connection->batch.run.replay, row, (size_t)size);
        pq->PQfreemem(row);
    } else if (size == -1) {
        pq->PQclear(command->answer);
        command->answer = NULL;
    } else if (size < 0 || pq->PQstatus(connection->live) == CONNECTION_BAD) {
        loss_collect(connection, NULL);
    }
    return size != 0 || connection->state != LINK_UP;
}

static void finish_replay(struct connection *connection, struct command *command)
{
    struct run *run = &connection->batch.run;
    enum prepare_outcome outcome = PREPARE_FAILED;
    if (run->preparing.stage) {
        if ((outcome = prepare_finish(connection, command)) == PREPARE_GOES_ON)
            return;
        replay_take(run->replay, command->answer);
    }
    enum reason reason =
        outcome == PREPARE_DIFFERS ? REASON_UNKNOWN_PREPARED : replay_finish(run->replay);
    if (reason)
        give_up(connection, reason, command->answer);
}

const struct step replay_step = {start_replay, take_replayed, finish_replay, .repeats = true};

bool replay_admit_copy(struct connection *connection, const struct copied *copied)
{
    if (connection->state != LINK_UP || connection->owes_replay ||
        !first_time_applies(&connection->session) || !first_time_may_be_copied(copied))
        return true;
    give_up(connection, REASON_GENERATED_VALUE, NULL);
    return false;
}

/* A healthy connection is not given up. The statement fails as the conflict's victim would have. */
static enum step_outcome raise_conflict(struct connection *connection)
{
    if (!connection->batch.conflict.stage)
        return step_send_text(connection,
                              "DO $$BEGIN RAISE serialization_failure USING MESSAGE = 'could not "
                              "keep the time of a transaction that was retried after a conflict'; "
                              "END$$");
    conflict_concede(connection);
    return STEP_DIVERTED;
}

/* An aborted transaction runs nothing until it is rolled back. */
static bool works_past_abort(const struct outline *outline)
{
    return outline->statements > 1 &&
           KIND(outline->first_kind) & (KINDS_ENDING | KIND(SQL_ROLLBACK_TO));
}

static enum step_outcome start_first_time(struct connection *connection)
{
    static const struct copied unknown_data = {.is_too_large = true};
    struct batch *batch = &connection->batch;
    struct session *session = &connection->session;
    const struct request *request = step_subject(connection)->request;
    if (!request || !first_time_applies(session) ||
        (session->transaction.aborted && !works_past_abort(&batch->plan.outline)))
        return STEP_PASSED;
    struct request composed = *request;
    if (batch->text.length)
        composed.sql = batch->text.data;
    struct timed_request timed = {&composed, plan_prepared(&batch->plan, EFFECT_USE),
                                  batch->copy_input ? &batch->copy_input->copied : NULL};
    /* Once its data has begun, a COPY can no longer be made to fail as a victim does. */
    if (session->journal.is_retried && batch->plan.outline.traits & SQL_COPIES_IN)
        timed.copied = &unknown_data;
    if (first_time_write(session, connection->live, timed, &batch->run.substitute))
        return STEP_PASSED;
    if (session->journal.is_retried)
        return raise_conflict(connection);
    give_up(connection, REASON_GENERATED_VALUE, NULL);
    return STEP_DIVERTED;
}

static void finish_first_time(struct connection *connection, struct command *command)
{
    step_pass_on_error(connection, command);
}

const struct step first_time_step = {.start = start_first_time, .finish = finish_first_time};

static enum step_outcome start_last_draw(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (connection->session.last_draw.is_orphaned && !batch->run.substitute &&
        situation_knows_currval(connection))
        batch->run.substitute = last_draw_answer(connection_planned(connection, batch->statement));
    return STEP_PASSED;
}

const struct step last_draw_step = {.start = start_last_draw};

/* DISCARD takes a snapshot, so a transaction that has none gets it only ahead of its work. */
static enum step_outcome send_discard(struct connection *connection)
{
    struct session *session = &connection->session;
    struct transaction *transaction = &session->transaction;
    if (transaction->snapshot < SNAPSHOT_IN_DOUBT &&
        (transaction->in_block || !connection->batch.statement)) {
        if (!(connection->batch.plan.outline.kinds & ~(KINDS_CONTROL | KINDS_SESSION)))
            return STEP_PASSED;
        transaction->snapshot = SNAPSHOT_IN_DOUBT;
    }
    session->journal.owes_discard = false;
    return step_send_text(connection, "DISCARD SEQUENCES");
}

static enum step_outcome start_discard(struct connection *connection)
{
    struct session *session = &connection->session;
    const struct outline *outline = &connection->batch.plan.outline;
    if (!session->journal.owes_discard)
        return STEP_PASSED;
    if (!session->transaction.aborted)
        return send_discard(connection);
    /* Nothing can go between the string's rollback and its work. */
    if (!works_past_abort(outline) || !(outline->kinds & ~(KINDS_CONTROL | KINDS_PREPARING)))
        return STEP_PASSED;
    give_up(connection, REASON_SEQUENCE_STATE, NULL);
    return STEP_DIVERTED;
}

static void finish_discard(struct connection *connection, struct command *command)
{
    connection->session.journal.owes_discard = step_pass_on_error(connection, command);
}

const struct step discard_step = {.start = start_discard, .finish = finish_discard};
