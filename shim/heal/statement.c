/* The step that sends the program's own request, and sorts what comes back. */
#include "heal/loss.h"
#include "heal/record.h"
#include "heal/step.h"
#include "heal/text.h"
#include "session/result.h"

/* A cancel that came while the statement was still with pgheal must not miss it. The server raises
 * the error, so that an open transaction is aborted as it would have been. */
static bool start_cancel(struct link *link)
{
    const struct call *call = &link->call;
    return call->attempt.is_checked && (call->class == CLASS_READ || call->class == CLASS_WRITE) &&
           call_is_cancelled(link) &&
           step_send_text(link, "DO $$BEGIN RAISE query_canceled USING MESSAGE = "
                                "'canceling statement due to user request'; END$$");
}

static void finish_cancel(struct link *link)
{
    step_pass_on_error(link);
}

const struct step cancel_step = {start_cancel, NULL, finish_cancel, .is_quiet = true};

static bool send_own(const struct link *link, const char *sql)
{
    return request_send(link->pq, link->live, &(struct request){REQUEST_PARAMS, .sql = sql});
}

static bool send_pipelined(struct link *link, const struct request *request)
{
    const struct libpq *pq = link->pq;
    bool begins_first = statement_hides_next_result(link);
    link->call.attempt.is_pipelined = link->call.attempt.is_disturbed = true;
    if (!pq->PQenterPipelineMode(link->live) || (begins_first && !send_own(link, "BEGIN")))
        return false;
    if (request_send(pq, link->live, request))
        return (begins_first || send_own(link, "BEGIN")) &&
               send_own(link, probe_query(&link->identity)) && pq->PQpipelineSync(link->live);
    link->call.attempt.is_pipelined = begins_first || !pq->PQexitPipelineMode(link->live);
    return false;
}

static bool awaits_own_begin(const struct link *link)
{
    return link->call.attempt.is_pipelined && statement_hides_next_result(link);
}

void statement_watch(struct link *link)
{
    const struct call *call = &link->call;
    bool may_stall = call->size > LARGE_REQUEST || call->plan.outline.kinds & KIND(SQL_COPY);
    link_watch(link, may_stall ? WATCH_SILENCE : WATCH_ALL, loss_would_heal(link, true));
}

static bool start_statement(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    if (!call->request) {
        loss_report(
            link, call->size > REQUEST_COPY_LIMIT ? REASON_STATEMENT_TOO_LARGE : REASON_INTERRUPTED,
            NULL);
        return true;
    }
    struct request request = *call->request;
    if (call->text.length)
        request.sql = call->text.data;
    attempt->is_sent = true;
    attempt->is_committing = attempt->hold == HOLD_COMMIT;
    statement_watch(link);

    /* By now the program may believe that it has flushed everything. */
    bool must_flush = call->is_deferred && link->client.nonblocking;
    if (must_flush)
        pq->PQsetnonblocking(link->live, 0);
    attempt->is_rejected = attempt->hold == HOLD_PIPELINED
                               ? !send_pipelined(link, &request)
                               : !request_send(pq, link->live, &request);
    if (must_flush)
        pq->PQsetnonblocking(link->live, 1);
    if (call->row_mode && !awaits_own_begin(link))
        request_set_row_mode(pq, link->live, call->row_mode);
    return true;
}

int statement_set_row_mode(struct link *link, int row_mode)
{
    struct call *call = &link->call;
    bool is_due = call->attempt.step == &statement_step && !awaits_own_begin(link);
    bool has_rows = call->kind <= REQUEST_PARAMS || call->kind == REQUEST_EXECUTE;
    if (is_due ? !request_set_row_mode(link->pq, link->live, row_mode)
               : !has_rows || call->attempt.is_over)
        return 0;
    call->row_mode = row_mode;
    return 1;
}

/* In a pipeline, libpq gives a NULL after each command. */
void statement_pass_gap(struct link *link)
{
    if (link->call.attempt.ordinal == 1 && !statement_hides_next_result(link))
        request_set_row_mode(link->pq, link->live, link->call.row_mode);
}

bool statement_hides_next_result(const struct link *link)
{
    const struct call *call = &link->call;
    const struct attempt *attempt = &call->attempt;
    if (attempt->next_hidden == BUFFER_COUNT(&call->hidden, unsigned))
        return attempt->is_pipelined;
    return BUFFER_ITEMS(&call->hidden, unsigned)[attempt->next_hidden] == attempt->ordinal;
}

static void release_results(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    for (; call->results.released < call->results.count; call->results.released++) {
        PGresult *result = call->results.items[call->results.released];
        call->is_streamed |= pq->PQresultStatus(result) != PGRES_COMMAND_OK;
        if (!call->is_streamed) {
            call->handed++;
            call->handed_digest = result_digest(pq, result, call->handed_digest);
        }
    }
}

/* The program has this one from an earlier run. */
static void skip_repeated(struct link *link, PGresult *result)
{
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    bool is_tag = link->pq->PQresultStatus(result) == PGRES_COMMAND_OK;
    attempt->repeated_digest = result_digest(link->pq, result, attempt->repeated_digest);
    link->pq->PQclear(result);
    if (!is_tag || (++attempt->progress.completed == call->handed &&
                    attempt->repeated_digest != call->handed_digest))
        loss_report(link, REASON_MID_STREAM, NULL);
}

static void take_visible(struct link *link, PGresult *result, bool is_final)
{
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    attempt->is_copying = result_starts_copy(link->pq, result);
    attempt->progress.copied |= attempt->is_copying;
    attempt->progress.completed += is_final;
    if (call->is_blocking)
        results_drop_held(&call->results, link->pq);
    results_add(&call->results, result);

    bool is_last = attempt->progress.completed >= call->plan.outline.statements;
    bool may_run_again = link->policy->conflict_retries && call->results.count < RESULTS_MOST_HELD;
    if (call->is_blocking ? attempt->is_copying
                          : !is_final || attempt->progress.copied || !(is_last || may_run_again))
        release_results(link);
}

static void take_error(struct link *link, PGresult *error, bool is_hidden)
{
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    if (is_hidden && attempt->hold &&
        attempt->progress.completed == call->plan.outline.statements) {
        if (attempt->next_hidden == BUFFER_COUNT(&call->hidden, unsigned))
            link->identity.can_probe = result_is_cancellation(link->pq, error);
        link->pq->PQclear(results_take_last_held(&call->results));
    }
    attempt->progress.failed = true;
    attempt->is_copying = false;
    results_add(&call->results, error);
    if (call->results.count >= RESULTS_MOST_HELD + 2)
        release_results(link);
}

void statement_take(struct link *link, PGresult *result)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    int status = (int)pq->PQresultStatus(result);
    bool is_hidden = statement_hides_next_result(link) || status == RESULT_PIPELINE_ABORTED;
    bool is_final = status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK ||
                    (!result_is_partial(pq, result) && !result_starts_copy(pq, result));
    if (is_final) {
        attempt->next_hidden +=
            is_hidden && attempt->next_hidden < BUFFER_COUNT(&call->hidden, unsigned);
        attempt->ordinal++;
    }
    if (record_wants_digest(link, &call->plan))
        attempt->progress.digest = result_digest(pq, result, attempt->progress.digest);

    if (status == RESULT_PIPELINE_SYNC) {
        attempt->is_pipelined = false;
        pq->PQexitPipelineMode(link->live);
        pq->PQclear(result);
    } else if (!is_hidden && attempt->progress.completed < call->handed) {
        skip_repeated(link, result);
    } else if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
        take_error(link, result, is_hidden);
    } else if (is_hidden) {
        attempt->is_probed |= attempt->hold && step_take_probe(link, result);
        pq->PQclear(result);
    } else {
        take_visible(link, result, is_final);
    }
}

static bool lacks_prepared_statements(const struct prepared_set *set)
{
    TABLE_EACH(const struct prepared, prepared, &set->named)
    {
        if (prepared_is_absent(set, prepared))
            return true;
    }
    return false;
}

/* Errors that the statement would not have met on the old backend. */
static enum reason blame_on_heal(struct link *link, const PGresult *error)
{
    const struct libpq *pq = link->pq;
    if (text_needs_read_only(&link->call) && result_has_sqlstate(pq, error, "25006"))
        return REASON_UNPROVEN_READ;
    if (link->lost_currval && result_has_sqlstate(pq, error, "55000") &&
        (result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "currval_oid") ||
         result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "lastval")))
        return REASON_SEQUENCE_STATE;
    if (result_has_sqlstate(pq, error, "26000") && pq->PQresultErrorField(error, PG_DIAG_CONTEXT) &&
        lacks_prepared_statements(&link->session.prepared))
        return REASON_UNKNOWN_PREPARED;
    return REASON_NONE;
}

static void finish_statement(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    attempt->is_over = true;
    if (attempt->hold == HOLD_APPENDED || attempt->hold == HOLD_PIPELINED)
        attempt->guard = GUARD_BLOCK;
    enum reason reason = attempt->progress.failed
                             ? blame_on_heal(link, results_last_held(&link->call.results))
                             : REASON_NONE;
    if (reason)
        loss_report(link, reason, NULL);
}

const struct step statement_step = {start_statement, statement_take, finish_statement,
                                    .is_quiet = false};

void statement_record(struct link *link, PGTransactionStatusType status)
{
    struct call *call = &link->call;
    struct attempt *attempt = &call->attempt;
    struct request sent = {call->kind, .sql = call->text.data};
    attempt->progress.row_mode = call->row_mode;
    record_request(link, &(struct record){call->kind, call->text.length ? &sent : call->request,
                                          call->lock, &call->plan, attempt->progress});
    session_settle(&link->session,
                   status == PQTRANS_UNKNOWN ? session_status(&link->session) : status);
    history_note_request(&link->identity.history, &call->plan, link->pq,
                         results_last_held(&call->results));
    history_note_ready(&link->identity.history, session_status(&link->session), call->started_at);
    /* A replay would run to its end what the program had stopped. */
    if (attempt->progress.failed && link->session.transaction.in_block && call_is_cancelled(link))
        journal_obstruct(&link->session.journal, REASON_CANCELLED);
    if (attempt->is_disturbed)
        prepared_displace_unnamed(&link->session.prepared);
    link->identity.primary |= attempt->probe.xid != 0;
    attempt->is_recorded = attempt->is_over = true;
}

static bool start_record(struct link *link)
{
    statement_record(link, step_transaction_status(link));
    return false;
}

const struct step record_step = {.start = start_record};
