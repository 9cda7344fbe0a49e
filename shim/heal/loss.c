#include "heal/loss.h"

#include "handle/shutdown.h"
#include "handle/synthetic.h"
#include "heal/record.h"
#include "session/result.h"

#include <poll.h>

enum {
    MOST_RESULTS_AFTER_THE_END = 1000,
    SEPARATE_ERRORS_SINCE =
        140000, /* before that, PQexec returns the first error and not the last */
};

bool loss_shows_in(const struct link *link, const PGresult *result)
{
    const struct libpq *pq = link->pq;
    if (!result_is_error(pq, result))
        return false;
    if (pq->PQresultErrorField(result, PG_DIAG_SQLSTATE))
        return result_is_fatal(pq, result);
    /* Older versions of libpq stay CONNECTION_OK after a timeout of the kernel's. */
    return pq->PQstatus(link->live) == CONNECTION_BAD ||
           poll(&(struct pollfd){pq->PQsocket(link->live), POLLRDHUP, 0}, 1, 0) > 0;
}

static void drop_errors(struct link *link)
{
    for (int i = 0; i < 2; i++) {
        link->pq->PQclear(link->loss.results[i]);
        link->loss.results[i] = NULL;
    }
}

static void keep_error(struct link *link, PGresult *result)
{
    PGresult **kept = link->loss.results;
    if (!result_is_error(link->pq, result) || kept[1] ||
        (kept[0] && !result_is_fatal(link->pq, kept[0])))
        link->pq->PQclear(result);
    else
        kept[kept[0] != NULL] = result;
}

/* Reads on to the end of file, so that libpq says what it would have said. */
static void close_live(struct link *link, bool keeps_errors)
{
    const struct libpq *pq = link->pq;
    bool was_muted = link->is_muted;
    link->is_muted = true;
    link->is_hiding = !keeps_errors;
    socket_cut(&link->socket, pq->PQsocket(link->live));
    PGresult *result;
    for (int i = 0; i < MOST_RESULTS_AFTER_THE_END && (result = pq->PQgetResult(link->live)); i++) {
        bool is_stuck = result_starts_copy(pq, result);
        bool is_last = result_is_error(pq, result) && pq->PQstatus(link->live) == CONNECTION_BAD &&
                       !pq->PQresultErrorField(result, PG_DIAG_SQLSTATE);
        if (keeps_errors)
            keep_error(link, result);
        else
            pq->PQclear(result);
        if (is_stuck)
            link_sever(link);
        if (is_last)
            break;
    }
    link_sever(link);
    link->is_muted = was_muted;
    link->is_hiding = false;
}

void loss_keep_wording(struct link *link)
{
    if (!link->is_doomed)
        buffer_clear(&link->loss.message);
    buffer_add(&link->loss.message, link->pq->PQerrorMessage(link->live));
    link->loss.is_worded = true;
}

void loss_collect(struct link *link, PGresult *first)
{
    const struct libpq *pq = link->pq;
    struct loss *loss = &link->loss;
    const struct call *call = &link->call;
    loss->is_deliberate |=
        !link->is_doomed && !result_is_fatal(pq, first) && !socket_is_diverted(&link->socket) &&
        pq->PQstatus(link->live) == CONNECTION_BAD && shutdown_was_local(link->socket.number);
    /* The parent still has the transaction, and any statement that was under way at the fork. */
    if (link_is_disowned(link)) {
        loss->is_deliberate |= call->attempt.step != NULL;
        if (link->session.transaction.worked)
            journal_obstruct(&link->session.journal, REASON_SHUT_DOWN);
    }
    link_set_state(link, LINK_BROKEN);
    if (!link->is_doomed && !loss->is_worded)
        buffer_clear(&loss->message);
    drop_errors(link);
    keep_error(link, first);
    if (first && pq->version < SEPARATE_ERRORS_SINCE && pq->PQstatus(link->live) == CONNECTION_OK)
        buffer_add(&loss->message, pq->PQresultErrorMessage(loss->results[0]));
    close_live(link, true);
    if (result_has_sqlstate(pq, loss->results[0], "57P01"))
        history_note_shutdown(&link->identity.history);
    if (!loss->results[0])
        loss->results[0] = pq->PQmakeEmptyPGresult(link->live, PGRES_FATAL_ERROR);
    if (!loss->is_worded)
        buffer_add(&loss->message, pq->PQerrorMessage(link->live));
    else if (result_is_fatal(pq, loss->results[0]))
        buffer_add(&loss->message, pq->PQresultErrorMessage(loss->results[0]));
    loss->is_worded = false;

    /* A reload of the server's settings changes the dialect with no statement to show for it. */
    if (!call->attempt.is_sent && !call->attempt.preparing_stage && !link->pipeline.first) {
        link->is_dialect_stale = true;
        record_dialect(link);
    }
}

void loss_note_refusal(struct link *link, enum reason reason, const struct search *search)
{
    const struct call *call = &link->call;
    link->failed_to_restore |= reason == REASON_RESTORE_FAILED || reason == REASON_UNKNOWN_SETTING;
    if (link->state == LINK_DOWN && reason == link->last_refusal)
        return;
    link->last_refusal = reason;
    bool has_xid = call->is_active && call->attempt.is_committing && call->attempt.probe.xid;
    log_event(LOG_LEVEL_WARN, "refused", LOG_TEXT("reason", reason_name(reason)),
              LOG_TEXT("hint", reason_variable(reason)),
              LOG_TEXT("object", search ? search_report(search).culprit : NULL),
              LOG_TEXT("host", link->pq->PQhost(link->live)),
              LOG_NUMBER("attempts", search ? search_report(search).attempts : 0),
              LOG_NUMBER("elapsed_ms", call->is_active ? call->waited : 0),
              has_xid ? LOG_NUMBER("xid", call->attempt.probe.xid) : LOG_TEXT("xid", NULL));
}

static void make_outcome_unknown(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct loss *loss = &link->loss;
    PGresult *error = synthetic_fatal(pq, "08007",
                                      "the connection was lost while committing, and whether the "
                                      "transaction committed is unknown");
    if (!error)
        return;
    buffer_add(&loss->message, pq->PQresultErrorMessage(error));
    drop_errors(link);
    loss->results[0] = error;
}

static void hand_over_errors(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct loss *loss = &link->loss;
    struct results *results = &link->call.results;
    if (link->call.is_blocking && loss->results[1]) {
        int unwanted = pq->version < SEPARATE_ERRORS_SINCE;
        pq->PQclear(loss->results[unwanted]);
        loss->results[unwanted] = NULL;
    }
    loss->awaits_read = !result_is_fatal(pq, loss->results[loss->results[1] != NULL]);
    for (int i = 0; i < 2; i++) {
        results_add(results, loss->results[i]);
        loss->results[i] = NULL;
    }
    loss->is_reported = true;
    if (!loss->message.failed)
        link_set_message(link, buffer_text(&loss->message));
    if (!results_last_held(results))
        loss_tell(link);
}

/* What a string did before the statement that was lost may have committed, and been seen to. */
static void lose_statement(struct link *link)
{
    const struct call *call = &link->call;
    struct session *session = &link->session;
    const struct outline *outline = &call->plan.outline;
    bool stays_open = outline_leaves_block(outline, session->transaction.in_block);
    unsigned completed = call->attempt.progress.completed;
    if (completed < call->handed)
        completed = call->handed;
    if (completed && outline->statements > 1)
        session_apply(session, &call->plan,
                      completed < outline->statements ? completed : outline->statements - 1, false);
    link->owes_transaction = false;
    session_lose_transaction(session, stays_open);
}

static bool leaves_outcome_unknown(const struct link *link, enum reason reason)
{
    bool went_unprobed = reason == REASON_COMMIT_IN_FLIGHT ||
                         (reason == REASON_WRITE_IN_FLIGHT && !link->identity.can_probe);
    return loss_situation(link, link->call.attempt.is_sent).traceable ||
           (went_unprobed && link->policy->retry == RETRY_EXACT);
}

void loss_report(struct link *link, enum reason reason, const struct search *search)
{
    struct call *call = &link->call;
    bool is_unknown = leaves_outcome_unknown(link, reason);
    if (link->state == LINK_UP) {
        /* After a heal that came to nothing, the first loss is the one to show. */
        if (link->loss.results[0]) {
            link_set_state(link, LINK_BROKEN);
            close_live(link, false);
        } else {
            loss_collect(link, NULL);
        }
    }
    loss_note_refusal(link, is_unknown ? REASON_OUTCOME_UNKNOWN : reason, search);
    results_drop_held(&call->results, link->pq);
    if (is_unknown)
        make_outcome_unknown(link);
    if (link->state != LINK_DOWN)
        hand_over_errors(link);
    else if (call->request)
        request_send(link->pq, link->live, call->request); /* for libpq's own message */

    lose_statement(link);
    call->attempt.is_disturbed = false;
    call_end(link);
}

void loss_tell(struct link *link)
{
    loss_forget(link);
    link_set_state(link, LINK_DOWN);
}

void loss_forget(struct link *link)
{
    drop_errors(link);
    buffer_free(&link->loss.message);
    link->loss = (struct loss){0};
}
