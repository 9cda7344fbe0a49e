#include "engine/dispatch.h"

#include "base/hot.h"
#include "engine/answers.h"
#include "engine/loss.h"
#include "engine/step.h"
#include "engine/wire.h"
#include "session/result.h"

/* In a pipeline libpq may apply the program's last row mode to a query of pgheal's. Those have one
 * row at most, which the empty result behind it must not displace. */
static bool ends_rows(const struct libpq *pq, const struct command *own, const PGresult *result)
{
    return own->answer && result_is_partial(pq, own->answer) &&
           pq->PQresultStatus(result) == PGRES_TUPLES_OK;
}

static void take(struct connection *connection, struct command *command, PGresult *result)
{
    command->progress.results++;
    if (command->kind != COMMAND_OWN)
        answers_take(connection, command, result);
    else if (command->step->take)
        command->step->take(connection, command, result);
    else if (ends_rows(connection->pq, command, result))
        connection->pq->PQclear(result);
    else
        result_keep_telling(connection->pq, &command->answer, result);
}

static void finish_own(struct connection *connection, struct command *command)
{
    struct run *run = &connection->batch.run;
    const struct step *step = command->step;
    bool was_skipped = command->answer && (int)connection->pq->PQresultStatus(command->answer) ==
                                              RESULT_PIPELINE_ABORTED;
    if (command == run->awaited) {
        run->awaited = NULL;
        run->is_checked = true;
        run->next_step +=
            !step->repeats && !(step->insists && step_was_cancelled(connection, command));
        if (was_skipped) {
            run->preparing.stage = PREPARING_NOTHING;
            batch_enter_phase(&connection->batch, PHASE_SENDING);
        }
    }
    if (command == run->early_probe)
        run->early_probe = NULL;
    if (step->finish && !was_skipped)
        step->finish(connection, command);
    queue_discard(&connection->queue, connection->pq, command);
}

static void finish(struct connection *connection)
{
    struct command *command = command_take_first(&connection->queue.sent);
    if (connection->queue.sent.first || connection->client.trace)
        wire_turn_to_next(connection);
    if (command->kind == COMMAND_OWN)
        finish_own(connection, command);
    else
        answers_finish(connection, command);
    if (connection->batch.run.phase == PHASE_RUNNING && !connection->queue.sent.first)
        batch_enter_phase(&connection->batch, PHASE_CLOSING);
}

/* A pooler may say FATAL and keep the link open. Outside a pipeline the next message tells. */
static bool is_loss(struct connection *connection, const struct command *command, PGresult *result)
{
    const struct libpq *pq = connection->pq;
    if (!result)
        return (!command->progress.results || connection->batch.run.fatal) &&
               pq->PQstatus(connection->live) == CONNECTION_BAD;
    return loss_shows_in(connection, result) &&
           (!result_is_fatal(pq, result) || connection->batch.run.fatal ||
            pq->PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION));
}

WARM void dispatch_result(struct connection *connection, struct command *command, PGresult *result)
{
    const struct libpq *pq = connection->pq;
    struct run *run = &connection->batch.run;
    int status = result ? (int)pq->PQresultStatus(result) : PGRES_EMPTY_QUERY;
    bool is_doubtful = status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE || !result;
    if (result && is_doubtful && !run->fatal && result_is_fatal(pq, result) &&
        !wire_answers_in_pipeline(connection)) {
        run->fatal = result;
        /* An edge-triggered waiter is not woken again for an end of file that is already there. */
        if (connection->pace < PACE_COPY && pq->PQstatus(connection->live) != CONNECTION_BAD &&
            !pq->PQconsumeInput(connection->live))
            loss_keep_wording(connection);
        return;
    }
    if (is_doubtful && is_loss(connection, command, result)) {
        loss_collect(connection, result);
        return;
    }
    PGresult *fatal = run->fatal;
    run->fatal = NULL;
    if (fatal)
        take(connection, command, fatal);
    if (result && connection->queue.sent.first != command)
        pq->PQclear(result);
    else if (result)
        take(connection, command, result);
    bool is_sync =
        command->kind == COMMAND_SYNC || (command->kind == COMMAND_OWN && command->ends_batch);
    if (connection->queue.sent.first == command &&
        (is_sync ? status == RESULT_PIPELINE_SYNC : !result))
        finish(connection);
}

void dispatch_rejection(struct connection *connection, struct command *command)
{
    PGresult *error = connection->pq->PQmakeEmptyPGresult(connection->live, PGRES_FATAL_ERROR);
    if (!error || wire_answers_in_pipeline(connection) || loss_shows_in(connection, error)) {
        loss_collect(connection, error);
        return;
    }
    take(connection, command, error);
    if (connection->queue.sent.first == command)
        finish(connection);
}
