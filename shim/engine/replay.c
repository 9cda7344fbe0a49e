/* Gives a backend the program's open transaction and held cursors, by the replay's script. */
#include "engine/conflict.h"
#include "engine/prepare.h"
#include "engine/refusal.h"
#include "engine/situation.h"
#include "engine/steps.h"
#include "engine/wire.h"
#include "query/first_time.h"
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
    const struct identity *identity = &connection->backend.identity;
    struct batch *batch = &connection->batch;
    struct replay_terms terms = {REPLAY_AFTER_RECOVERY, identity->intact_until,
                                 connection->policy->timeout - batch->waited};
    if (batch->conflict.stage)
        terms.ground = REPLAY_ON_SAME_BACKEND;
    else if (identity->comeback == COMEBACK_SAME_SERVER ||
             identity->comeback == COMEBACK_CLEAN_RESTART)
        terms.ground = REPLAY_ON_INTACT_HISTORY;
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
    char *row;
    for (int size;
         status == PGRES_COPY_OUT && (size = pq->PQgetCopyData(connection->live, &row, 0)) > 0;
         pq->PQfreemem(row))
        replay_take_copy_row(run->replay, row, (size_t)size);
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

static enum step_outcome start_first_time(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    const struct request *request = step_subject(connection)->request;
    enum reason reason = request && first_time_applies(&connection->session)
                             ? first_time_admit(&connection->session, connection->live, request,
                                                &batch->plan, &batch->run.substitute)
                             : REASON_NONE;
    if (!reason)
        return STEP_PASSED;
    give_up(connection, reason, NULL);
    return STEP_DIVERTED;
}

const struct step first_time_step = {.start = start_first_time};
