/* Begins, restarts and ends a batch. */
#pragma once

#include "base/clock.h"
#include "engine/connection.h"

/* For a connection that has nothing left to do. */
void flow_begin(struct connection *connection);

/* The part of that which is due even if all is well. */
static inline void flow_note_start(struct connection *connection)
{
    connection->batch.cancels = canceller_requests(connection->canceller);
    if (!connection->session.transaction.in_block && !connection->pipeline.open)
        connection->transaction_sent_at = clock_roughly_now();
}

/* Makes a batch of one. request is NULL for a function call. The command is in no list yet. */
static inline struct command *flow_add_statement(struct connection *connection,
                                                 const struct request *request, enum face face)
{
    struct command *statement =
        queue_new_command(&connection->queue, request ? COMMAND_STATEMENT : COMMAND_FUNCTION_CALL);
    statement->request = request;
    statement->request_kind = request ? request->kind : REQUEST_QUERY;
    connection->batch.statement = statement;
    connection->batch.face = face;
    connection->owes_end_of_rows = connection->results.owes_null = false;
    return statement;
}

/* Forgets the run, so that the batch's requests are scheduled again from the first. */
void flow_restart(struct connection *connection);

/* Gives the program the results that are there. In a pipeline, their commands are over by that. */
void flow_release(struct connection *connection);

/* Releases every result. A pipeline's later requests then begin a batch of their own. */
void flow_end(struct connection *connection);

/* The part of that which is due even if all went well. now is by clock_roughly_now, and ready_at by
 * history_now. */
static inline void flow_end_batch(struct connection *connection, int64_t now, int64_t ready_at)
{
    connection->results.released = connection->results.count;
    batch_clear(&connection->batch, connection->pq);
    connection->batch.cancels = canceller_requests(connection->canceller);
    if (connection->state != LINK_UP)
        return;
    connection->backend.answered_at = now;
    connection->ready_at = ready_at;
    if (!connection->session.transaction.in_block)
        connection->transaction_sent_at = now;
}

/* Whether it is the program's turn to send or to read the data of a COPY. */
static inline bool flow_is_copying(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return batch->run.copy && batch->run.repeated.count >= batch->handed.count;
}

/* Whether a request of the program's, or the COMMIT of its work, has yet to be sent. */
static inline bool flow_holds_back(const struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    return !run->copy && (connection->queue.waiting.first || run->commit == COMMIT_HELD);
}
