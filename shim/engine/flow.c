#include "engine/flow.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/hot.h"
#include "engine/loss.h"
#include "engine/patience.h"
#include "engine/record.h"
#include "engine/report.h"
#include "session/result.h"

WARM void flow_begin(struct connection *connection)
{
    flow_note_start(connection);
    connection->recorded_kinds = 0; /* a pipeline may be left with no end to its batch */
    if (connection->message || connection->is_dialect_stale) {
        connection_clear_message(connection);
        /* The server tells of settings that a ROLLBACK has undone only at the next Sync. */
        if (!connection->pipeline.open)
            record_dialect(connection);
    }
    if (connection->state == LINK_UP &&
        (connection->loss.stage == LOSS_ANNOUNCED ||
         connection->pq->PQstatus(connection->live) == CONNECTION_BAD))
        loss_collect(connection, NULL);
}

static void forget_open_batch(struct connection *connection)
{
    struct pipeline *pipeline = &connection->pipeline;
    connection->pq->PQclear(pipeline->own_error);
    pipeline->own_error = NULL;
    pipeline->planned = NULL;
    pipeline->open = OPEN_NOTHING;
}

void flow_restart(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct command *statement = batch->statement;
    if (statement && batch->seen && batch->plan.outline.traits & SQL_COPIES_IN &&
        !batch->copy_input) {
        batch->copy_input = statement->observation;
        statement->observation = NULL;
    }
    results_drop_held(&connection->results, connection->pq);
    queue_rewind(&connection->queue, connection->pq);
    forget_open_batch(connection);
    batch_clear_run(batch, connection->pq);
    batch->run.is_checked = true;
    if (statement)
        batch_enter_phase(batch, PHASE_FITTING);
}

void flow_release(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (!batch->statement && connection->queue.answered.first) {
        record_answered(connection);
        batch->seen = SEEN_TAGS;
        batch->handed = batch->run.repeated = (struct tally){0};
    }
    connection->results.released = connection->results.count;
}

static void become_idle(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    if (connection->pipeline.mode)
        pq->PQenterPipelineMode(connection->live);
    patience_choose_for_idling(connection);
    report_idle(connection);
}

WARM void flow_end(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct batch *batch = &connection->batch;
    struct queue *queue = &connection->queue;
    if (batch->run.is_message_stale && connection->loss.stage != LOSS_REPORTED) {
        const PGresult *last = results_last_held(&connection->results);
        connection_set_message(connection,
                               result_is_error(pq, last) ? pq->PQresultErrorMessage(last) : "");
    }
    /* Outside a pipeline, the queue holds no second request of the program's. */
    ASSERT(!batch->statement || !queue->answered.first || !queue->answered.first->next);
    if (batch->statement && (queue->sent.first || queue->waiting.first))
        queue_clear(queue, pq);
    else if (batch->statement)
        queue_discard(queue, pq, command_take_first(&queue->answered));
    else if (queue->sent.first) /* pgheal's own, to a backend that is gone */
        queue_rewind(queue, pq);
    if (batch->run.sync)
        results_add(&connection->results, batch->run.sync);
    batch->run.sync = NULL;
    bool was_healed = batch->heals;
    connection->recorded_kinds = 0;
    flow_end_batch(connection, clock_roughly_now(), history_now());
    if (connection->state != LINK_UP)
        return;
    if (was_healed && connection->loss.stage != LOSS_ANNOUNCED)
        loss_forget(connection);
    if (pq->PQstatus(connection->live) == CONNECTION_BAD)
        loss_collect(connection, NULL);
    else if (!queue->waiting.first)
        become_idle(connection);
}
