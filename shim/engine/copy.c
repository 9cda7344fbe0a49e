/* The data of a COPY. A loss in the middle of it goes through the same decision as any other. */
#include "engine/answers.h"
#include "engine/engine.h"
#include "engine/fetch.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/notice.h"
#include "engine/poll.h"
#include "engine/replay.h"
#include "session/result.h"

static bool has_begun(const struct connection *connection, unsigned traits)
{
    const struct batch *batch = &connection->batch;
    return batch->statement && batch->seen && batch->plan.outline.traits & traits;
}

/* Whether the program still believes in a COPY that a heal has yet to take up again. */
static bool is_interrupted(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return has_begun(connection, SQL_COPIES_IN | SQL_COPIES_OUT) &&
           (connection->state != LINK_UP || answers_are_repeating(batch));
}

static void go_on_healing(struct connection *connection, bool waits)
{
    if (!waits && connection->state == LINK_UP && !connection->pq->PQconsumeInput(connection->live))
        connection_sever(connection);
    poll_engine(connection, waits ? PACE_COPY : PACE_CONSUME);
}

/* For a failure of libpq's in the middle of a COPY. Returns whether it was a loss. */
static bool notice_loss(struct connection *connection)
{
    if (connection->state != LINK_UP || !connection->batch.run.copy ||
        connection->pq->PQstatus(connection->live) != CONNECTION_BAD)
        return false;
    loss_keep_wording(connection);
    loss_collect(connection, NULL);
    return true;
}

/* Returns the failure of the program's call, if the loss has been reported. */
static int show_loss(struct connection *connection, int failure, int otherwise)
{
    if (connection->loss.stage != LOSS_REPORTED)
        return otherwise;
    loss_tell(connection);
    return failure;
}

static struct observation *input_of(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    if (!has_begun(connection, SQL_COPIES_IN) || batch->has_copy_ended)
        return NULL;
    return batch->copy_input ? batch->copy_input : batch->statement->observation;
}

/* While the heal lasts, the data only goes into the record, from which it is sent again. */
static int finish_put(struct connection *connection, struct observation *input)
{
    bool is_over_limit = input && input->copied.is_too_large;
    bool waits = !connection->client.nonblocking || is_over_limit;
    connection->is_putting = !waits;
    go_on_healing(connection, waits);
    connection->is_putting = false;
    return show_loss(connection, -1, 1);
}

int engine_put_copy_data(struct connection *connection, const char *data, int size)
{
    struct observation *input = input_of(connection);
    if (!input || !is_interrupted(connection)) {
        int put = connection->pq->PQputCopyData(connection->live, data, size);
        if (put == 1 && input && size > 0)
            observation_take_copy_data(input, data, (size_t)size);
        if (put >= 0 || !notice_loss(connection))
            return put;
    }
    if (input && size > 0)
        observation_take_copy_data(input, data, (size_t)size);
    return finish_put(connection, input);
}

int engine_put_copy_end(struct connection *connection, const char *failure)
{
    struct batch *batch = &connection->batch;
    struct observation *input = input_of(connection);
    int put = -1;
    if (input && !failure && !replay_admit_copy(connection, &input->copied))
        return show_loss(connection, -1, -1);
    if (!input || !is_interrupted(connection)) {
        put = connection->pq->PQputCopyEnd(connection->live, failure);
        /* libpq 14 may leave the COPY, fail to send that, and still call the connection good. */
        if (put < 0 && batch->run.copy == COPY_FROM_PROGRAM && connection->state == LINK_UP)
            connection_sever(connection);
        if (put != 1 && !(put < 0 && notice_loss(connection)))
            return put;
    }
    if (input)
        observation_take_copy_end(input, failure);
    batch->has_copy_ended = batch->plan.outline.statements == 1;
    batch->run.copy = batch->run.copy == COPY_FROM_PROGRAM ? COPY_NONE : batch->run.copy;
    batch->leave_by = 0;
    connection->commit_sent_at = history_now();
    return put == 1 ? 1 : finish_put(connection, input);
}

/* libpq has no more rows, and it is not yet known whether that is all of them. */
static bool awaits_end_of_rows(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return has_begun(connection, SQL_COPIES_OUT) && batch->seen == SEEN_DIGESTED_ROWS &&
           !batch->run.copy && !connection->results.released;
}

int engine_get_copy_data(struct connection *connection, char **row, bool waits)
{
    struct batch *batch = &connection->batch;
    notice_deliver_deferred(connection);
    for (;;) {
        *row = NULL;
        /* The end of the rows may have been read within another call. */
        if (connection->owes_end_of_rows && connection->results.released) {
            connection->owes_end_of_rows = false;
            return -1;
        }
        if (is_interrupted(connection) || (connection->state == LINK_LOST && batch->run.copy)) {
            poll_engine(connection, waits ? PACE_COPY : PACE_INPUT);
            if (connection->loss.stage == LOSS_REPORTED || is_interrupted(connection))
                return show_loss(connection, -2, 0);
        }
        if (awaits_end_of_rows(connection)) {
            poll_engine(connection, waits ? PACE_COPY : PACE_INPUT);
            if (is_interrupted(connection) || batch->run.copy)
                continue;
            connection->owes_end_of_rows = !connection->results.released;
            return connection->results.released ? -1 : 0;
        }
        if (connection->loss.stage == LOSS_REPORTED)
            return show_loss(connection, -2, 0);
        int size = connection->pq->PQgetCopyData(connection->live, row, !waits);
        if (!batch->run.copy || connection->state != LINK_UP)
            return size;
        if (size > 0)
            answers_take_copy_row(connection, *row, (size_t)size);
        /* Where PQgetline has read the last row, libpq says that there is no COPY. */
        if (size == -2 && batch->run.copy == COPY_TO_PROGRAM && batch->seen == SEEN_ROWS &&
            connection->pq->PQstatus(connection->live) == CONNECTION_OK)
            batch->run.copy = COPY_NONE;
        if (size == -1 && batch->run.copy == COPY_TO_PROGRAM) {
            batch->run.copy = COPY_NONE;
            /* The rows also end at the server's FATAL, and a second run may then have more. */
            if (awaits_end_of_rows(connection))
                continue;
        }
        if (size > 0 || size == -1 || !notice_loss(connection))
            return size;
    }
}

void engine_lose_track_of_copy(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (!batch->run.copy)
        return;
    batch->seen = SEEN_ROWS;
    if (connection->session.transaction.in_block)
        journal_obstruct(&connection->session.journal, REASON_REPLAY_COPY);
}

/* libpq would read the last result by itself, unseen. */
int engine_end_copy(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct run *run = &connection->batch.run;
    if (!run->copy && !is_interrupted(connection))
        return pq->PQendcopy(connection->live);
    if (run->copy != COPY_TO_PROGRAM && engine_put_copy_end(connection, NULL) != 1)
        return 1;
    for (char *row; run->copy && engine_get_copy_data(connection, &row, true) > 0;)
        pq->PQfreemem(row);
    poll_engine(connection, PACE_COPY);
    PGresult *result = fetch_next(connection);
    bool failed = pq->PQresultStatus(result) != PGRES_COMMAND_OK;
    pq->PQclear(result);
    if (connection->loss.stage == LOSS_REPORTED)
        fetch_drop_released(connection);
    return failed;
}
