#include "engine/step.h"

#include "engine/patience.h"
#include "engine/wire.h"
#include "session/result.h"

struct command *step_send_along(struct connection *connection, const struct step *step,
                                const struct request *request)
{
    struct run *run = &connection->batch.run;
    struct command *command = queue_new_command(&connection->queue, COMMAND_OWN);
    if (!command) {
        session_give_up(&connection->session, REASON_OUT_OF_MEMORY);
        connection_cut(connection);
        return NULL;
    }
    command->step = step;
    command->trails = run->phase >= PHASE_SENDING;
    command->ends_batch = command->flushes = !request;
    run->has_own_execute |= run->phase == PHASE_LEADING && !connection->batch.statement &&
                            request &&
                            (request->kind <= REQUEST_PARAMS || request->kind == REQUEST_EXECUTE) &&
                            !connection->session.transaction.in_block;
    if (request && request_size(request) > LARGE_REQUEST)
        connection_set_patience(connection, PATIENCE_FOR_PROBES);
    else
        patience_choose_for_step(connection);
    run->is_message_stale |= connection->batch.statement && run->phase >= PHASE_SENDING;
    wire_send(connection, command, request);
    return command;
}

static void finish_sync(struct connection *connection, struct command *command)
{
    if (!connection->queue.sent.first && connection->batch.statement) {
        connection->batch.run.is_pipelined = false;
        connection->pq->PQexitPipelineMode(connection->live);
    }
    step_pass_on_error(connection, command);
}

struct command *step_send_sync(struct connection *connection)
{
    static const struct step sync_step = {
        .finish = finish_sync, .repeats = true, .has_programs_notices = true};
    return step_send_along(connection, &sync_step, NULL);
}

enum step_outcome step_await(struct connection *connection, const struct command *command)
{
    struct run *run = &connection->batch.run;
    run->awaited = command;
    if (run->awaited && wire_is_pipelined(connection))
        wire_ask_for_answers(connection);
    return run->awaited ? STEP_SENT : STEP_BLOCKED;
}

enum step_outcome step_send(struct connection *connection, const struct request *request)
{
    return step_await(connection, step_send_along(connection, connection->batch.run.step, request));
}

enum step_outcome step_send_text(struct connection *connection, const char *sql)
{
    return step_send(connection, &(struct request){REQUEST_QUERY, .sql = sql});
}

enum step_outcome step_send_buffer(struct connection *connection, struct buffer *sql)
{
    if (sql->failed)
        session_give_up(&connection->session, REASON_OUT_OF_MEMORY);
    enum step_outcome outcome =
        sql->failed ? STEP_PASSED : step_send_text(connection, buffer_text(sql));
    buffer_free(sql);
    return outcome;
}

void step_skip_statement(struct connection *connection)
{
    struct queue *queue = &connection->queue;
    command_append(&queue->answered, command_take_first(&queue->waiting));
    batch_enter_phase(&connection->batch, PHASE_CLOSING);
}

bool step_pass_on_error(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    PGresult *error = command->answer;
    if (!result_is_error(connection->pq, error))
        return false;
    command->answer = NULL;
    if (!batch->statement && !command->trails) {
        /* The server skips the request that this was for, and the program is to see why. */
        result_keep_telling(connection->pq, &connection->pipeline.own_error, error);
        return true;
    }
    results_add(&connection->results, error);
    batch->run.failed = true;
    if (!batch->statement) {
        results_add(&connection->results, NULL);
        return true;
    }
    batch->statement->progress.failed = true;
    if (batch->run.phase < PHASE_RUNNING)
        step_skip_statement(connection);
    return true;
}

bool step_was_cancelled(const struct connection *connection, const struct command *command)
{
    return result_is_cancellation(connection->pq, command->answer);
}

enum step_outcome step_continue_lookup(struct connection *connection)
{
    struct buffer sql = {0};
    if (catalog_lookup_ask(&connection->batch.lookup, connection->live, &sql))
        return step_send_buffer(connection, &sql);
    buffer_free(&sql);
    return STEP_PASSED;
}

void step_take_lookup(struct connection *connection, struct command *command)
{
    catalog_lookup_take(&connection->batch.lookup, connection->live, command->answer);
}
