#include "engine/loss.h"

#include "engine/record.h"
#include "handle/shutdown.h"
#include "reconnect/lock_holders.h"
#include "session/result.h"

#include <string.h>

enum {
    MOST_RESULTS_AFTER_THE_END = 20000
};

bool loss_shows_in(const struct connection *connection, const PGresult *result)
{
    const struct libpq *pq = connection->pq;
    if (!result_is_error(pq, result))
        return false;
    if (pq->PQresultErrorField(result, PG_DIAG_SQLSTATE))
        return result_is_fatal(pq, result);
    /* Older versions of libpq stay CONNECTION_OK after a timeout of the kernel's. */
    return pq->PQstatus(connection->live) == CONNECTION_BAD || connection_has_ended(connection);
}

void loss_note_farewell(struct connection *connection, const PGresult *fatal)
{
    const struct libpq *pq = connection->pq;
    /* A pooler may use the same codes for errors of its own. */
    if (!result_field_is(pq, fatal, PG_DIAG_SOURCE_FUNCTION, "ProcessInterrupts"))
        return;
    if (result_has_sqlstate(pq, fatal, "57P01")) {
        connection->loss.farewell = FAREWELL_TERMINATED;
        history_note_shutdown(&connection->backend.identity.history);
    } else if (result_has_sqlstate(pq, fatal, "25P03") || result_has_sqlstate(pq, fatal, "25P04")) {
        connection->loss.farewell = FAREWELL_TIMEOUT;
    }
}

void loss_drop_errors(struct connection *connection)
{
    for (int i = 0; i < 2; i++) {
        connection->pq->PQclear(connection->loss.errors[i]);
        connection->loss.errors[i] = NULL;
    }
}

static void keep_error(struct connection *connection, PGresult *result)
{
    PGresult **kept = connection->loss.errors;
    if (!result_is_error(connection->pq, result) || kept[1] ||
        (kept[0] && !result_is_fatal(connection->pq, kept[0])))
        connection->pq->PQclear(result);
    else
        kept[kept[0] != NULL] = result;
}

/* Reads on to the end of file, so that libpq says what it would have said. */
static void read_to_the_end(struct connection *connection, bool keeps_errors)
{
    const struct libpq *pq = connection->pq;
    bool dropped_notices = connection->drops_notices, hid_results = events_hide_results;
    connection->drops_notices = true;
    events_hide_results = !keeps_errors;
    connection_cut(connection);
    for (int i = 0, gaps = 0; i < MOST_RESULTS_AFTER_THE_END && gaps < 2; i++) {
        bool was_closed = pq->PQstatus(connection->live) == CONNECTION_BAD;
        if (was_closed && (connection->loss.errors[1] || !keeps_errors))
            break;
        PGresult *result = pq->PQgetResult(connection->live);
        bool is_stuck = result_starts_copy(pq, result);
        bool is_last = result_is_error(pq, result) &&
                       pq->PQstatus(connection->live) == CONNECTION_BAD &&
                       !pq->PQresultErrorField(result, PG_DIAG_SQLSTATE);
        gaps = result ? 0 : gaps + 1;
        /* An ordinary error here belongs to a later request of the pipeline. */
        bool is_ordinary =
            pq->PQresultErrorField(result, PG_DIAG_SQLSTATE) && !result_is_fatal(pq, result);
        if (keeps_errors && !is_ordinary)
            keep_error(connection, result);
        else
            pq->PQclear(result);
        if (is_stuck)
            connection_sever(connection);
        if (is_last)
            break;
    }
    connection_sever(connection);
    /* The bound's FATAL comes behind the last result, where libpq parses it only when asked. */
    if (connection->batch.run.is_bounded)
        pq->PQisBusy(connection->live);
    connection->drops_notices = dropped_notices;
    events_hide_results = hid_results;
}

void loss_keep_wording(struct connection *connection)
{
    struct loss *loss = &connection->loss;
    if (loss->stage != LOSS_ANNOUNCED)
        buffer_clear(&loss->message);
    buffer_add(&loss->message, connection->pq->PQerrorMessage(connection->live));
    loss->is_worded = true;
}

static void note_deliberate_end(struct connection *connection, const PGresult *first)
{
    const struct libpq *pq = connection->pq;
    struct loss *loss = &connection->loss;
    const struct descriptor *descriptor = &connection->descriptor;
    loss->is_deliberate |= loss->stage != LOSS_ANNOUNCED && !result_is_fatal(pq, first) &&
                           !descriptor_is_diverted(descriptor) &&
                           pq->PQstatus(connection->live) == CONNECTION_BAD &&
                           shutdown_was_local(descriptor_number(descriptor));
}

/* libpq's own message may lack the FATAL, by its version and by when it was parsed. */
static void word_loss(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct loss *loss = &connection->loss;
    const char *rest = loss->is_worded ? "" : pq->PQerrorMessage(connection->live);
    const char *fatal =
        result_is_fatal(pq, loss->errors[0]) ? pq->PQresultErrorMessage(loss->errors[0]) : "";
    if (!strstr(buffer_text(&loss->message), fatal) && !strstr(rest, fatal))
        buffer_add(&loss->message, fatal);
    buffer_add(&loss->message, rest);
    loss->is_worded = false;
}

void loss_collect(struct connection *connection, PGresult *first)
{
    struct loss *loss = &connection->loss;
    struct run *run = &connection->batch.run;
    connection_allow_for_children(connection);
    note_deliberate_end(connection, run->fatal ? run->fatal : first);
    loss_note_farewell(connection, run->fatal ? run->fatal : first);
    loss->follows_answers = loss->farewell && result_is_fatal(connection->pq, first);
    connection_set_state(connection, LINK_LOST);
    if (loss->stage != LOSS_ANNOUNCED && !loss->is_worded)
        buffer_clear(&loss->message);
    loss_drop_errors(connection);
    keep_error(connection, run->fatal);
    keep_error(connection, first);
    run->fatal = NULL;
    read_to_the_end(connection, true);
    /* Any tag before this one went unread, which matters only to a write that nobody held. */
    if (!loss->farewell && (run->commit || !connection->batch.statement))
        loss_note_farewell(connection, loss->errors[0]);
    if (!loss->errors[0])
        loss->errors[0] = connection->pq->PQmakeEmptyPGresult(connection->live, PGRES_FATAL_ERROR);
    word_loss(connection);

    /* A reload of the server's settings changes the dialect with no statement to show for it. */
    if (!connection->queue.newest_sent && !connection->queue.sent_syncs &&
        !connection->pipeline.open && !run->preparing.stage) {
        connection->is_dialect_stale = true;
        record_dialect(connection);
    }
}

void loss_return_to(struct connection *connection)
{
    if (!connection->loss.errors[0]) {
        loss_collect(connection, NULL);
        return;
    }
    connection_set_state(connection, LINK_LOST);
    read_to_the_end(connection, false);
}

void loss_renew(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct loss *loss = &connection->loss;
    pq->PQsendQueryParams(connection->live, "", 0, NULL, NULL, NULL, NULL, 0);
    loss->errors[0] = pq->PQmakeEmptyPGresult(connection->live, PGRES_FATAL_ERROR);
    buffer_add(&loss->message, pq->PQerrorMessage(connection->live));
    loss->is_old = true;
    connection_set_state(connection, LINK_LOST);
}

void loss_tell(struct connection *connection)
{
    loss_forget(connection);
    lock_holder_clear(&connection->lock_holder);
    connection_set_state(connection, LINK_DOWN);
}

void loss_forget(struct connection *connection)
{
    loss_drop_errors(connection);
    buffer_free(&connection->loss.message);
    connection->loss = (struct loss){0};
}
