#include "engine/submit.h"

#include "base/clock.h"
#include "base/hot.h"
#include "engine/departure.h"
#include "engine/engine.h"
#include "engine/fetch.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/lost_work.h"
#include "engine/notice.h"
#include "engine/ordinary.h"
#include "engine/poll.h"
#include "engine/record.h"
#include "engine/recovery.h"
#include "engine/refusal.h"
#include "engine/report.h"
#include "engine/situation.h"
#include "monitor/drill.h"
#include "session/plan_build.h"
#include "session/result.h"

enum {
    NO_SIMPLE_QUERIES_SINCE = 150000
};

/* For a refused write that could not take the session along, such as one after a read. */
static void leave_standby(struct connection *connection)
{
    if (connection->state != LINK_UP ||
        session_transaction(&connection->session) > TRANSACTION_EMPTY || connection->pipeline.open)
        return;
    connection->batch.needs_primary = true;
    recovery_move(connection, RERUN_NOTHING);
}

static void begin(struct connection *connection, const struct request *request)
{
    if (connection->recovery.phase)
        recovery_reconsider(connection);
    flow_begin(connection);
    if (connection_is_inherited(connection) && !connection->stays_inherited)
        recovery_leave_parents_link(connection, request);
    else if (connection->wants_primary)
        leave_standby(connection);
}

static void stage_drill(struct connection *connection)
{
    if (connection->state != LINK_UP || connection->recovery.phase)
        return;
    connection->pq->PQflush(connection->live);
    loss_collect(connection, NULL);
}

/* request is NULL for a function call. */
WARM static void submit_plain(struct connection *connection, const struct request *request,
                              enum face face)
{
    struct batch *batch = &connection->batch;
    enum drill_cut cut = drill_cuts(&connection->monitored);
    if (cut == DRILL_CUT_BEFORE_SEND)
        stage_drill(connection);
    begin(connection, request);
    command_append(&connection->queue.waiting, flow_add_statement(connection, request, face));
    batch_enter_phase(batch, PHASE_FITTING);
    if (!request)
        return;
    batch->size = request_size(request);
    plan_build(&batch->plan, &connection->session, connection->live, request);
    if (monitor_wants_coverage())
        report_statement(connection);
    if (cut == DRILL_CUT_AFTER_SEND) {
        poll_engine(connection, PACE_SEND);
        stage_drill(connection);
    }
}

static bool is_unsent(const struct connection *connection)
{
    return connection->queue.waiting.first != NULL;
}

static bool may_need_copy(struct connection *connection)
{
    const struct policy *policy = connection->policy;
    return session_transaction(&connection->session) <= TRANSACTION_EMPTY ||
           is_unsent(connection) || policy->retry >= RETRY_ALWAYS || policy->replay_transactions ||
           policy->conflict_retries || policy->move_read_only ||
           connection->batch.statement->lock || situation_would_heal(connection, true);
}

/* The program's arguments are about to go away. */
HOT static void keep_request(struct connection *connection)
{
    struct command *statement = connection->batch.statement;
    if (!statement)
        return;
    if (connection->batch.size <= REQUEST_COPY_LIMIT && may_need_copy(connection) &&
        !(statement->copy = request_copy(statement->request)))
        session_give_up(&connection->session, REASON_OUT_OF_MEMORY);
    if (!statement->copy && is_unsent(connection))
        poll_engine_while(connection, PACE_UNSENT, is_unsent, clock_now() + POLICY_MAX_DURATION);
    fetch_take_up(connection);
}

static void abandon_copy(struct connection *connection)
{
    char *row;
    if (connection->batch.run.copy == COPY_FROM_PROGRAM)
        engine_put_copy_end(connection, "COPY terminated by new PQexec");
    while (connection->batch.run.copy && engine_get_copy_data(connection, &row, true) > 0)
        connection->pq->PQfreemem(row);
}

/* As PQexec does, discards what the program left unread. Returns the error of a loss among that,
 * if the program has not seen one. */
static PGresult *discard_unread(struct connection *connection)
{
    PGresult *loss = NULL;
    fetch_take_up(connection);
    while (connection_is_busy(connection)) {
        abandon_copy(connection);
        poll_engine(connection, PACE_COPY);
        bool is_news = connection->loss.stage == LOSS_REPORTED && !connection->loss.is_seen &&
                       connection->results.count == 1;
        PGresult *result = results_fetch(&connection->results);
        if (is_news)
            loss = result;
        else
            connection->pq->PQclear(result);
    }
    if (connection->loss.stage == LOSS_REPORTED)
        loss_tell(connection);
    return loss;
}

static int refuse_call(struct connection *connection, const char *complaint)
{
    connection_set_message(connection, complaint);
    return 0;
}

WARM static PGresult *finish_execution(struct connection *connection)
{
    if (connection->batch.statement) { /* a COPY, which the program takes from here */
        keep_request(connection);
        connection->batch.face = FACE_ASYNC;
    }
    while (connection->results.released > 1)
        connection->pq->PQclear(fetch_next(connection));
    return fetch_next(connection);
}

WARM static PGresult *execute_with_steps(struct connection *connection,
                                         const struct request *request)
{
    if (connection->pipeline.mode) {
        refuse_call(connection,
                    "synchronous command execution functions are not allowed in pipeline mode\n");
        return NULL;
    }
    notice_deliver_deferred(connection);
    PGresult *loss = connection_is_busy(connection) ? discard_unread(connection) : NULL;
    if (!request_is_valid(connection->pq, request))
        return loss ? loss : request_execute(connection->pq, connection->live, request);
    if (loss) {
        lost_work_record_request(connection, request);
        return loss;
    }
    submit_plain(connection, request, FACE_BLOCKING);
    poll_engine(connection, PACE_WAIT);
    return finish_execution(connection);
}

HOT PGresult *engine_execute(struct connection *connection, const struct request *request)
{
    if (!ordinary_send(connection, request, FACE_BLOCKING))
        return execute_with_steps(connection, request);
    poll_engine(connection, PACE_WAIT);
    return LIKELY(!connection->batch.statement && connection->results.released == 1)
               ? fetch_next(connection)
               : finish_execution(connection);
}

bool submit_finds_idle(struct connection *connection, const char *complaint)
{
    if (connection->results.owes_null && connection->state != LINK_DOWN)
        return refuse_call(connection, complaint);
    if (!connection_is_busy(connection))
        return true;
    fetch_take_up(connection);
    /* libpq takes a request once the results have ended, though pgheal may still be asking. */
    if (connection->pq->PQstatus(connection->live) == CONNECTION_BAD)
        poll_engine(connection, PACE_CONSUME);
    bool is_lost = connection->loss.stage == LOSS_REPORTED;
    bool is_news = is_lost && !connection->loss.is_seen;
    if (is_lost || connection->state == LINK_DOWN)
        fetch_drop_released(connection);
    if (connection_is_busy(connection))
        return refuse_call(connection, complaint);
    return !is_news;
}

/* For a batch that has ended within its send. Only the server's own words are worth a result. */
static int judge_send(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    const PGresult *first = results_first(&connection->results);
    if (connection->loss.stage == LOSS_REPORTED
            ? connection->results.count > 2 || !result_is_error(pq, first) ||
                  result_is_fatal(pq, first)
            : !result_is_error(pq, first) || pq->PQresultErrorField(first, PG_DIAG_SQLSTATE))
        return connection->results.count != 0;
    fetch_drop_released(connection);
    return 0;
}

int submit_pipelined(struct connection *connection, struct command *command)
{
    struct queue *queue = &connection->queue;
    bool is_first = queue_is_empty(queue) && !connection->batch.run.phase;
    enum drill_cut cut = is_first ? drill_cuts(&connection->monitored) : DRILL_NO_CUT;
    if (cut)
        stage_drill(connection);
    if (is_first)
        begin(connection, command->request);
    if (!flow_holds_back(connection))
        connection->batch.leave_by = 0;
    command_append(&queue->waiting, command);
    queue->syncs += command->kind == COMMAND_SYNC;
    departure_see_off(connection);
    return connection->pipeline.mode != PIPELINE_BROKEN || judge_send(connection);
}

/* The request has to leave before the program's arguments go away. */
static int send_without_memory(struct connection *connection, struct command *command,
                               const struct request *request)
{
    session_give_up(&connection->session, REASON_OUT_OF_MEMORY);
    command->request = request;
    int sent = submit_pipelined(connection, command);
    poll_engine_while(connection, PACE_UNSENT, is_unsent, clock_now() + POLICY_MAX_DURATION);
    const struct command_list *lists[] = {&connection->queue.sent, &connection->queue.answered};
    for (int i = 0; i < 2; i++) {
        COMMAND_EACH(each, lists[i])
        {
            each->request = each->copy;
        }
    }
    return sent;
}

static int send_pipelined(struct connection *connection, const struct request *request)
{
    if (request->kind == REQUEST_QUERY && connection->pq->version >= NO_SIMPLE_QUERIES_SINCE)
        return refuse_call(connection, "PQsendQuery not allowed in pipeline mode\n");
    if (connection->pipeline.mode == PIPELINE_BROKEN) {
        lost_work_record_request(connection, request);
        return connection->message ? 0 : request_send(connection->pq, connection->live, request);
    }
    struct command *command = queue_new_command(&connection->queue, COMMAND_STATEMENT);
    if (!command)
        return refuse_call(connection, "out of memory\n");
    command->request_kind = request->kind;
    command->request = command->copy = request_copy(request);
    if (command->copy && queue_reserve(&connection->queue))
        return submit_pipelined(connection, command);
    return send_without_memory(connection, command, request);
}

WARM static int finish_sending(struct connection *connection)
{
    const struct command *statement = connection->batch.statement;
    if (connection->batch.run.phase != PHASE_RUNNING || statement->is_rejected ||
        connection->state != LINK_UP)
        departure_see_off(connection);
    keep_request(connection);
    return connection->batch.statement || judge_send(connection);
}

WARM static int send_with_steps(struct connection *connection, const struct request *request)
{
    if (!request_is_valid(connection->pq, request))
        return request_send(connection->pq, connection->live, request);
    if (connection->pipeline.mode)
        return send_pipelined(connection, request);
    if (!submit_finds_idle(connection, "another command is already in progress\n")) {
        if (connection->state == LINK_DOWN)
            lost_work_record_request(connection, request);
        return 0;
    }
    submit_plain(connection, request, FACE_ASYNC);
    return finish_sending(connection);
}

HOT int engine_send(struct connection *connection, const struct request *request)
{
    if (!ordinary_send(connection, request, FACE_ASYNC))
        return send_with_steps(connection, request);
    if (UNLIKELY(!connection->batch.run.is_ordinary))
        return finish_sending(connection);
    keep_request(connection);
    return 1;
}

bool engine_begin_function_call(struct connection *connection, PGconn **conn)
{
    if (connection->pipeline.mode || connection_is_busy(connection))
        return false;
    submit_plain(connection, NULL, FACE_BLOCKING);
    poll_engine(connection, PACE_WAIT);
    fetch_drop_released(connection);
    *conn = connection->live;
    if (connection->state != LINK_UP)
        return false;
    connection_set_patience(connection, connection->policy->dead_peer_given ? PATIENCE_FOR_PROBES
                                                                            : PATIENCE_LONG);
    connection->commit_sent_at = history_now();
    return true;
}

void engine_end_function_call(struct connection *connection)
{
    record_function_call(connection);
    if (connection->pq->PQstatus(connection->live) == CONNECTION_OK)
        return;
    refusal_note(connection, REASON_WRITE_IN_FLIGHT);
    session_lose_transaction(&connection->session, connection->session.transaction.in_block);
    loss_tell(connection);
}

void engine_note_function(struct connection *connection, Oid function)
{
    session_call_by_oid(&connection->session, function);
}
