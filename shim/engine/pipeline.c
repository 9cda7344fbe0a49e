/* Entering, leaving and syncing pipelines. Their requests take the same way as any other. */
#include "base/hot.h"
#include "engine/engine.h"
#include "engine/fetch.h"
#include "engine/loss.h"
#include "engine/submit.h"

int engine_enter_pipeline(struct connection *connection)
{
    if (connection->pipeline.mode)
        return 1;
    if (!submit_finds_idle(connection, "cannot enter pipeline mode, connection not idle\n"))
        return 0;
    if (!connection->pq->PQenterPipelineMode(connection->live) && connection->state == LINK_UP)
        return 0;
    connection->pipeline.mode = PIPELINE_ON;
    return 1;
}

int engine_exit_pipeline(struct connection *connection)
{
    struct pipeline *pipeline = &connection->pipeline;
    struct session *session = &connection->session;
    if (!pipeline->mode)
        return 1;
    /* libpq lets the NULL behind the last result go unread. */
    if (pipeline->mode == PIPELINE_BROKEN ||
        (connection->results.released == 1 && !results_first(&connection->results)))
        fetch_drop_released(connection);
    if (connection_is_busy(connection)) {
        connection_set_message(connection,
                               connection->results.count || connection->queue.answered.first
                                   ? "cannot exit pipeline mode with uncollected results\n"
                                   : "cannot exit pipeline mode while busy\n");
        return 0;
    }
    connection->pq->PQexitPipelineMode(connection->live);
    /* Work that no Sync has ended is an open transaction, until the next query commits it. */
    if (pipeline->open && session->transaction.worked && !session->transaction.in_block)
        session_settle(session, PQTRANS_INTRANS);
    plan_free(&pipeline->plan);
    plan_clear(&connection->batch.plan);
    *pipeline = (struct pipeline){0};
    return 1;
}

int engine_sync(struct connection *connection, bool flushes)
{
    if (connection->pipeline.mode == PIPELINE_BROKEN)
        return 0;
    struct command *sync = connection->pipeline.mode && queue_reserve(&connection->queue)
                               ? queue_new_command(&connection->queue, COMMAND_SYNC)
                               : NULL;
    if (!sync) {
        connection_set_message(connection,
                               connection->pipeline.mode
                                   ? "out of memory\n"
                                   : "cannot send pipeline when not in pipeline mode\n");
        return 0;
    }
    sync->ends_batch = true;
    sync->flushes = flushes;
    return submit_pipelined(connection, sync);
}

int engine_request_flush(struct connection *connection)
{
    struct queue *queue = &connection->queue;
    if (connection->pipeline.mode == PIPELINE_BROKEN || connection->state == LINK_DOWN)
        return connection->pq->PQsendFlushRequest(connection->live);
    struct command *last = queue->waiting.first ? queue->waiting.last : queue->newest_sent;
    if (last && last->kind == COMMAND_STATEMENT && connection->pipeline.mode)
        last->flushes = true;
    if (connection->state != LINK_UP || connection->recovery.phase || queue->waiting.first ||
        connection->batch.run.phase > PHASE_RUNNING)
        return 1;
    return connection->pq->PQsendFlushRequest(connection->live) ||
           connection->pq->PQstatus(connection->live) == CONNECTION_BAD;
}

HOT PGpipelineStatus engine_pipeline_status(const struct connection *connection)
{
    if (!connection->pipeline.mode)
        return PQ_PIPELINE_OFF;
    return connection->pipeline.seems_aborted ? PQ_PIPELINE_ABORTED : PQ_PIPELINE_ON;
}
