#include "heal/step.h"

#include "session/result.h"

bool step_send(struct link *link, const struct request *request)
{
    const struct libpq *pq = link->pq;
    if (request_size(request) > LARGE_REQUEST)
        link_watch(link, WATCH_SILENCE, true);
    prepared_displace_unnamed(&link->session.prepared);
    link->call.attempt.is_disturbed = link->call.attempt.is_over;

    /* The program does not know that there is anything to flush. */
    pq->PQsetnonblocking(link->live, 0);
    link->call.attempt.is_rejected = !request_send(pq, link->live, request);
    pq->PQsetnonblocking(link->live, link->client.nonblocking);
    return true;
}

bool step_send_text(struct link *link, const char *sql)
{
    return step_send(link, &(struct request){REQUEST_QUERY, .sql = sql});
}

bool step_send_buffer(struct link *link, struct buffer *sql)
{
    if (sql->failed)
        session_give_up(&link->session, REASON_OUT_OF_MEMORY);
    bool sent = !sql->failed && step_send_text(link, buffer_text(sql));
    buffer_free(sql);
    return sent;
}

bool step_pass_on_error(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    if (!result_is_error(link->pq, attempt->answer))
        return false;
    results_add(&link->call.results, attempt->answer);
    attempt->progress.failed = attempt->is_over = true;
    attempt->answer = NULL;
    return true;
}

bool step_was_cancelled(const struct link *link)
{
    return result_is_cancellation(link->pq, link->call.attempt.answer);
}

PGTransactionStatusType step_transaction_status(const struct link *link)
{
    return link->pq->PQtransactionStatus(link->live);
}
