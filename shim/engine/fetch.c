#include "engine/fetch.h"

#include "base/clock.h"
#include "base/hot.h"
#include "engine/engine.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/notice.h"
#include "engine/poll.h"
#include "engine/recovery.h"
#include "session/result.h"

static void follow_pipeline_status(struct connection *connection, const PGresult *result)
{
    if (result_is_error(connection->pq, result))
        connection->pipeline.seems_aborted = true;
    else if (result && (int)connection->pq->PQresultStatus(result) == RESULT_PIPELINE_SYNC)
        connection->pipeline.seems_aborted = false;
}

HOT PGresult *fetch_next(struct connection *connection)
{
    PGresult *result = results_fetch(&connection->results);
    if (connection->pipeline.mode)
        follow_pipeline_status(connection, result);
    if (connection->loss.stage != LOSS_REPORTED)
        return result;
    connection->loss.is_seen |=
        connection->results.count < 2 && result_is_error(connection->pq, result);
    /* libpq too stays CONNECTION_OK after the server's FATAL, until it reads the end of file. */
    if (!connection->results.count)
        loss_tell(connection);
    return result;
}

void fetch_drop_released(struct connection *connection)
{
    while (connection->results.released)
        connection->pq->PQclear(fetch_next(connection));
}

static int consume_idle_loss(struct connection *connection)
{
    if (connection->state == LINK_UP)
        loss_collect(connection, NULL);
    poll_heal(connection);
    if (connection->loss.stage != LOSS_REPORTED)
        return connection->state != LINK_DOWN;
    fetch_drop_released(connection);
    return 0;
}

COLD static int consume_after_loss(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    if (!connection_is_busy(connection))
        return consume_idle_loss(connection);
    if (connection->state == LINK_UP && connection->batch.run.copy == COPY_FROM_PROGRAM)
        loss_collect(connection, NULL);
    poll_engine(connection, PACE_CONSUME);
    if (connection->loss.stage != LOSS_REPORTED)
        return connection->state != LINK_DOWN;
    if (connection->results.count > 1 || result_is_fatal(pq, results_first(&connection->results)))
        return 1;
    loss_tell(connection);
    return 0;
}

/* What has come on an idle link of the parent's is most likely the parent's answer. */
COLD static bool keeps_off_parents_link(struct connection *connection)
{
    if (connection->stays_inherited || connection_is_busy(connection) ||
        connection->session.channels.length)
        return false;
    if (!connection_is_readable(connection))
        return true;
    recovery_leave_parents_link(connection, NULL);
    poll_engine(connection, PACE_WAIT);
    return !connection_is_inherited(connection);
}

HOT int engine_consume(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    if (connection->state == LINK_DOWN && !connection->recovery.phase)
        return pq->PQconsumeInput(connection->live);
    fetch_take_up(connection);
    if (connection->state != LINK_UP || connection->recovery.phase)
        return consume_after_loss(connection);
    if (connection_is_inherited(connection) && keeps_off_parents_link(connection))
        return 1;
    /* At the end of file, libpq would forget the answers that it has not parsed. */
    if (connection->batch.run.early_probe && connection_has_ended(connection)) {
        connection->loss.is_unread = true;
        return 1;
    }
    if (pq->PQconsumeInput(connection->live)) {
        /* A program that waits for something else than a result may never call PQisBusy. */
        if (flow_holds_back(connection) || connection->batch.handed.count)
            poll_engine(connection, PACE_CONSUME);
        return 1;
    }
    if (!connection->loss.is_worded)
        loss_keep_wording(connection);
    connection_sever(connection);
    return consume_after_loss(connection);
}

HOT int engine_is_busy(struct connection *connection)
{
    notice_deliver_deferred(connection);
    connection->results.owes_null = false;
    if (!connection_is_busy(connection))
        return connection->state == LINK_UP && connection->pq->PQisBusy(connection->live);
    fetch_take_up(connection);
    poll_engine(connection, PACE_INPUT);
    if (connection->results.released)
        return connection->loss.awaits_read && connection->results.count == 1;
    return connection_is_busy(connection) && !flow_is_copying(connection);
}

HOT PGresult *engine_result(struct connection *connection)
{
    notice_deliver_deferred(connection);
    connection->results.owes_null = false;
    if (!connection_is_busy(connection))
        return connection->state == LINK_UP ? connection->pq->PQgetResult(connection->live) : NULL;
    if (!connection->results.released) {
        fetch_take_up(connection);
        connection->batch.face = FACE_ASYNC;
        poll_engine(connection, PACE_WAIT);
    }
    PGresult *result = fetch_next(connection);
    connection->results.owes_null = result && !connection->pipeline.mode &&
                                    !connection_is_busy(connection) &&
                                    connection->state != LINK_DOWN;
    return result;
}

HOT PGnotify *engine_notification(struct connection *connection)
{
    notice_deliver_deferred(connection);
    connection->results.owes_null = false;
    return client_next_notification(&connection->client, connection->live);
}

/* The request whose results the program is to get next, unless some have been read. */
static struct command *next_to_answer(const struct connection *connection)
{
    const struct queue *queue = &connection->queue;
    if (queue->answered.first || connection->results.count || connection->batch.handed.count)
        return NULL;
    struct command *sent = queue_next_to_answer(queue);
    return sent ? sent : queue->waiting.first;
}

int engine_set_row_mode(struct connection *connection, int row_mode)
{
    const struct libpq *pq = connection->pq;
    struct command *command = next_to_answer(connection);
    /* pgheal reads ahead only over requests that return no rows, where any mode will do. */
    if (!command)
        return connection->loss.stage == LOSS_REPORTED ||
               (connection_is_busy(connection) && !connection->batch.handed.count &&
                !result_has_row(pq, results_first(&connection->results)));
    bool has_rows =
        command->kind == COMMAND_STATEMENT &&
        (command->request_kind <= REQUEST_PARAMS || command->request_kind == REQUEST_EXECUTE);
    bool is_due = command == connection->queue.sent.first && connection->state == LINK_UP &&
                  pq->PQstatus(connection->live) == CONNECTION_OK;
    if (is_due ? !request_set_row_mode(pq, connection->live, row_mode) : !has_rows)
        return 0;
    connection->has_row_mode |= is_due;
    command->row_mode = row_mode;
    return 1;
}
