#include "engine/refusal.h"

#include "base/clock.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/lost_work.h"
#include "engine/parsing.h"
#include "engine/report.h"
#include "engine/situation.h"
#include "handle/synthetic.h"
#include "session/result.h"

enum {
    /* Before that version, PQexec returns the first error and not the last. */
    SEPARATE_ERRORS_SINCE = 140000
};

void refusal_note(struct connection *connection, enum reason reason)
{
    connection->failed_to_restore |=
        reason == REASON_RESTORE_FAILED || reason == REASON_UNKNOWN_SETTING;
    if (connection->loss.is_old && reason == connection->last_refusal)
        return;
    connection->last_refusal = reason;
    report_refusal(connection, reason);
}

static bool leaves_outcome_unknown(struct connection *connection, enum reason reason)
{
    const struct batch *batch = &connection->batch;
    bool went_unprobed = reason == REASON_COMMIT_IN_FLIGHT || batch->run.commit == COMMIT_SENT ||
                         (reason == REASON_WRITE_IN_FLIGHT &&
                          (!connection->backend.identity.can_probe || batch->wrapping ||
                           parsing_must_spare_unnamed(connection)));
    if (batch->run.phase == PHASE_FINAL)
        return connection->recovery.has_stale_parameters;
    return connection->policy->retry == RETRY_EXACT && went_unprobed;
}

static void replace_errors(struct connection *connection, const char *sqlstate, const char *text)
{
    const struct libpq *pq = connection->pq;
    PGresult *error = synthetic_fatal(pq, sqlstate, text);
    if (!error)
        return;
    buffer_add(&connection->loss.message, pq->PQresultErrorMessage(error));
    loss_drop_errors(connection);
    connection->loss.errors[0] = error;
}

static void hand_over_errors(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct loss *loss = &connection->loss;
    bool is_blocking = connection->batch.face == FACE_BLOCKING;
    if (is_blocking && loss->errors[1]) {
        int unwanted = pq->version < SEPARATE_ERRORS_SINCE;
        pq->PQclear(loss->errors[unwanted]);
        loss->errors[unwanted] = NULL;
    }
    /* On a closed connection, PQexec gives no result at all. */
    if (is_blocking && loss->is_old && !result_is_fatal(pq, loss->errors[0]))
        loss_drop_errors(connection);
    loss->awaits_read = !result_is_fatal(pq, loss->errors[loss->errors[1] != NULL]);
    for (int i = 0; i < 2; i++) {
        if (loss->errors[i])
            results_add(&connection->results, loss->errors[i]);
        loss->errors[i] = NULL;
    }
    loss->stage = LOSS_REPORTED;
    if (!loss->message.failed)
        connection_set_message(connection, buffer_text(&loss->message));
}

static void break_pipeline(struct connection *connection)
{
    struct pipeline *pipeline = &connection->pipeline;
    bool has_begun = pipeline->open || !queue_is_empty(&connection->queue);
    if (pipeline->mode && has_begun)
        pipeline->mode = PIPELINE_BROKEN;
    pipeline->is_aborted = false;
    pipeline->parsing = 0;
}

void refuse(struct connection *connection, enum reason reason)
{
    struct batch *batch = &connection->batch;
    bool is_unknown = leaves_outcome_unknown(connection, reason);
    bool is_dropped = reason == REASON_CANCELLED && !situation_is_sent(connection);
    if (connection->state == LINK_UP)
        loss_return_to(connection);
    refusal_note(connection, is_unknown ? REASON_OUTCOME_UNKNOWN : reason);
    lost_work_record(connection);
    break_pipeline(connection);
    flow_restart(connection);
    queue_clear(&connection->queue, connection->pq);
    batch->statement = NULL;
    if (is_unknown)
        replace_errors(connection, "08007",
                       "the connection was lost while committing, and whether the transaction "
                       "committed is unknown");
    /* A driver that has cancelled for a timeout of its own looks for this code. */
    else if (is_dropped && batch->face == FACE_ASYNC)
        replace_errors(connection, "57014",
                       "canceling statement due to user request, while the connection was lost");
    hand_over_errors(connection);
    flow_end(connection);
    if (!connection->results.count)
        loss_tell(connection);
    else if (connection->descriptor.timer >= 0)
        descriptor_wait(&connection->descriptor, (struct wait){-1, .deadline = clock_now()});
}
