#include "engine/wire.h"

#include "base/hot.h"

#include <poll.h>

bool wire_is_pipelined(const struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    return run->is_pipelined || (connection->pipeline.mode && run->phase >= PHASE_LEADING &&
                                 run->phase <= PHASE_RUNNING);
}

bool wire_answers_in_pipeline(const struct connection *connection)
{
    return (connection->pipeline.mode || connection->batch.run.is_pipelined) &&
           connection->pq->PQpipelineStatus(connection->live);
}

static void switch_mode(struct connection *connection, bool is_pipelined)
{
    const struct libpq *pq = connection->pq;
    if (!pq->PQpipelineStatus ||
        is_pipelined == (pq->PQpipelineStatus(connection->live) != PQ_PIPELINE_OFF))
        return;
    /* libpq would keep the last row mode for a pipeline's first command. Any other start of a
     * query clears it, even one that then fails. */
    if (is_pipelined && connection->has_row_mode)
        pq->PQsendQuery(connection->live, NULL);
    (is_pipelined ? pq->PQenterPipelineMode : pq->PQexitPipelineMode)(connection->live);
}

static void displace_unnamed(struct connection *connection, const struct request *request)
{
    if (request->kind > REQUEST_PARAMS && (request->kind != REQUEST_PREPARE || *request->name))
        return;
    connection->unnamed = request->kind == REQUEST_QUERY ? UNNAMED_DROPPED : UNNAMED_OURS;
    connection->pipeline.defines_unnamed = false;
    if (connection->queue.newest_sent)
        connection->queue.newest_sent->loses_unnamed = true;
    else
        prepared_displace_unnamed(&connection->session.prepared);
}

static bool send_sync(const struct connection *connection, const struct command *sync)
{
    const struct libpq *pq = connection->pq;
    return (sync->flushes ? pq->PQpipelineSync : pq->PQsendPipelineSync)(connection->live);
}

/* The Sync that pgheal puts behind a plain statement stands for the one that libpq would send. */
static bool is_traced(const struct command *command)
{
    return !command || command->kind != COMMAND_OWN || command->ends_batch;
}

static bool send_own(struct connection *connection, const struct command *command,
                     const struct request *request)
{
    struct request extended = *request;
    if (request->kind == REQUEST_QUERY && wire_is_pipelined(connection))
        extended.kind = REQUEST_PARAMS;
    displace_unnamed(connection, &extended);
    client_trace(&connection->client, connection->live, is_traced(command));
    bool is_sent = request_send(connection->pq, connection->live, &extended);
    client_trace(&connection->client, connection->live, true);
    return is_sent;
}

WARM void wire_send(struct connection *connection, struct command *command,
                    const struct request *request)
{
    struct queue *queue = &connection->queue;
    bool is_first = !queue->sent.first;
    if (is_first && (connection->pipeline.mode || connection->batch.run.is_pipelined))
        switch_mode(connection, wire_is_pipelined(connection));
    if (connection->client.trace)
        client_trace(&connection->client, connection->live, true);
    if (!request)
        command->is_rejected = !send_sync(connection, command);
    else if (command->kind == COMMAND_OWN)
        command->is_rejected = !send_own(connection, command, request);
    else
        command->is_rejected = !request_send(connection->pq, connection->live, request);
    /* The rest of a pipeline must not run without it. */
    if (command->is_rejected && wire_is_pipelined(connection))
        connection_cut(connection);
    connection->has_row_mode = false;
    connection->has_unflushed |= connection->pace != PACE_SEND || command->kind == COMMAND_OWN;
    command_append(&queue->sent, command);
    if (command->row_mode || connection->client.trace) {
        if (is_first)
            wire_turn_to_next(connection);
        else
            client_trace(&connection->client, connection->live, is_traced(queue->sent.first));
    }
}

void wire_ask_for_answers(struct connection *connection)
{
    const struct command *last = connection->queue.sent.last;
    if (!last->ends_batch && connection->pq->PQpipelineStatus(connection->live)) {
        client_trace(&connection->client, connection->live, false);
        connection->pq->PQsendFlushRequest(connection->live);
        client_trace(&connection->client, connection->live,
                     is_traced(connection->queue.sent.first));
    }
    connection->has_unflushed = true;
}

void wire_turn_to_next(struct connection *connection)
{
    const struct command *next = connection->queue.sent.first;
    client_trace(&connection->client, connection->live, is_traced(next));
    if (next && next->row_mode) {
        request_set_row_mode(connection->pq, connection->live, next->row_mode);
        connection->has_row_mode = true;
    }
}

void wire_flush(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    connection->has_unflushed = false;
    while (pq->PQflush(connection->live) == 1)
        poll(&(struct pollfd){pq->PQsocket(connection->live), POLLIN | POLLOUT, 0}, 1, -1);
}

void wire_send_copy(struct connection *connection, const struct copied *copied, bool ends)
{
    const struct libpq *pq = connection->pq;
    connection_set_patience(connection, PATIENCE_FOR_PROBES);
    if (copied->data.length &&
        pq->PQputCopyData(connection->live, copied->data.data, (int)copied->data.length) != 1)
        connection_sever(connection);
    if (ends)
        pq->PQputCopyEnd(connection->live, copied->failure.length ? copied->failure.data : NULL);
    connection->has_unflushed = true;
}
