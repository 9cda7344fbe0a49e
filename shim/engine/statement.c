/* Sends the program's own requests. */
#include "engine/answers.h"
#include "engine/commit.h"
#include "engine/describe.h"
#include "engine/parsing.h"
#include "engine/patience.h"
#include "engine/record.h"
#include "engine/refusal.h"
#include "engine/report.h"
#include "engine/rider.h"
#include "engine/situation.h"
#include "engine/steps.h"
#include "engine/text.h"
#include "engine/wire.h"
#include "query/volatility.h"

#include <stdlib.h>
#include <string.h>

enum {
    FRAMING = 64 /* bytes of protocol around a request, roughly */
};

static bool is_cancellable(const struct plan *plan)
{
    enum statement_class class = decision_class(&plan->outline);
    return class == CLASS_READ || class == CLASS_WRITE;
}

/* A cancel that came while the statement was still with pgheal must not miss it. The server raises
 * the error, so that an open transaction is aborted as it would have been. */
static enum step_outcome start_cancel(struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    if (!batch->run.is_checked || batch->run.has_sent_work || !is_cancellable(&batch->plan) ||
        !connection_is_cancelled(connection))
        return STEP_PASSED;
    return step_send_text(connection, "DO $$BEGIN RAISE query_canceled USING MESSAGE = "
                                      "'canceling statement due to user request'; END$$");
}

static void finish_cancel(struct connection *connection, struct command *command)
{
    step_pass_on_error(connection, command);
}

const struct step cancel_step = {.start = start_cancel, .finish = finish_cancel};

static void put_on_wire(struct connection *connection, const struct request *request)
{
    struct queue *queue = &connection->queue;
    struct command *command = command_take_first(&queue->waiting);
    if (!queue->sent_syncs)
        connection->commit_sent_at = history_now();
    wire_send(connection, command, request);
    if (request)
        queue->newest_sent = command;
}

static bool may_return_rows(const struct command *command, const struct plan *plan)
{
    const struct prepared *prepared = plan_prepared(plan, EFFECT_USE);
    const char *sql = prepared ? prepared->body : command->request->sql;
    if (!plan->outline.statements || !(plan->outline.kinds & ~(KINDS_CONTROL | KINDS_PREPARING)))
        return false;
    return !outline_is_single(&plan->outline, SQL_PLAIN_WRITE) || !sql ||
           strcasestr(sql, "returning");
}

static enum open_batch open_batch_of(const struct plan *plan)
{
    unsigned harmless = KINDS_READING | KIND(SQL_WRITE) | KIND(SQL_SET) | KINDS_PREPARING;
    if (plan->outline.kinds & ~harmless ||
        plan->outline.traits & (SQL_MAY_COMMIT | SQL_IRREVOCABLE | SQL_MALFORMED))
        return OPEN_OTHER;
    return plan_may_write(plan) ? OPEN_WRITES : OPEN_READS;
}

static void note_pipelined(struct connection *connection, struct command *command)
{
    struct pipeline *pipeline = &connection->pipeline;
    struct run *run = &connection->batch.run;
    const struct plan *plan = &connection->batch.plan;
    enum open_batch open = open_batch_of(plan);
    if (record_keeps_journal(connection->policy))
        parsing_foresee(connection, command->request);
    pipeline->defines_unnamed =
        (plan->replaces_unnamed || connection_batch_defines_unnamed(connection)) &&
        !command->loses_unnamed;
    pipeline->open = open > pipeline->open ? open : pipeline->open;
    command->has_control = open == OPEN_OTHER;
    command->may_write = open == OPEN_WRITES;
    if (command == connection->queue.sent.first)
        connection->queue.sent_size = 0;
    connection->queue.sent_size += connection->batch.size + FRAMING;
    if (monitor_wants_coverage() && !command->rerun)
        report_statement(connection);
    command->may_prepare = command->request_kind == REQUEST_PREPARE ||
                           plan_may_redefine_named(plan, command->request_kind);
    command->runs_prepared = plan_runs_prepared(plan, command->request_kind);
    connection->queue.sent_prepares += command->may_prepare;
    connection->queue.sent_unnamed += command->request_kind == REQUEST_PARAMS;
    command->follows_own_execute =
        run->has_own_execute && plan->outline.kinds & (KIND(SQL_OTHER) | KIND(SQL_DISCARD_ALL));
    run->has_own_execute &= !plan->outline.kinds;
    run->may_be_refused |=
        command->follows_own_execute ||
        (connection->session.transaction.lacks_savepoints &&
         plan->outline.kinds & KIND(SQL_ROLLBACK_TO)) ||
        (connection->lost_currval && situation_needs_currval(connection, command->request));
    run->has_sent_work |= is_cancellable(plan);
    connection_set_patience(connection, connection->policy->dead_peer_given ? PATIENCE_FOR_PROBES
                                                                            : PATIENCE_LONG);
    batch_enter_phase(&connection->batch, PHASE_PLANNING);
}

static void note_sent(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    /* In a pipeline the server may skip it. */
    if (batch->plan.replaces_unnamed && batch->statement && !command->loses_unnamed)
        connection->unnamed = UNNAMED_PROGRAMS;
    if (batch->run.hold == HOLD_COMMIT)
        batch->run.commit = COMMIT_SENT;
    if (!batch->statement) {
        note_pipelined(connection, command);
        return;
    }
    batch_enter_phase(batch, PHASE_RUNNING);
    patience_choose_for_statement(connection);
}

static void send_sync(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (commit_hold_pipeline(connection))
        commit_send_probe_along(connection);
    put_on_wire(connection, NULL);
    connection->queue.sent_syncs++;
    batch->run.is_block_unsynced = batch->run.has_own_execute = false;
    connection->pipeline.open = OPEN_NOTHING;
    batch_enter_phase(batch, batch->run.guard ? PHASE_RUNNING : PHASE_PLANNING);
}

/* The program must never reach a query of pgheal's by the name that it uses for its own. */
static void avoid_own_unnamed(struct connection *connection, struct request *request)
{
    if (!request_uses_unnamed(request) || connection->unnamed != UNNAMED_OURS ||
        connection_batch_defines_unnamed(connection))
        return;
    const struct prepared_set *set = &connection->session.prepared;
    if (set->unnamed && !prepared_is_absent(set, set->unnamed))
        connection->unnamed = UNNAMED_PROGRAMS;
    else
        request->name = "<unnamed>";
}

static void send_statement(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    struct run *run = &batch->run;
    struct request request = run->substitute ? *run->substitute : *command->request;
    struct prepared *undescribed = describe_find_wanted(connection);
    if (batch->text.length && !run->substitute)
        request.sql = batch->text.data;
    avoid_own_unnamed(connection, &request);
    command->may_return_rows =
        may_return_rows(command, &batch->plan) || step_plan_may_be_stale(connection);
    struct buffer text = {0};
    enum rider rider = rider_choose(connection, &request, &text);
    run->is_pipelined = batch->statement && (run->hold == HOLD_PIPELINED || undescribed || rider);
    command->ends_batch = batch->statement && !run->is_pipelined;
    if (batch->size > LARGE_REQUEST && connection->keepalive.timeout)
        connection_set_patience(connection, PATIENCE_FOR_PROBES);

    commit_send_before(connection);
    record_sending(connection, command);
    rider_send_before(connection, rider, &request);
    put_on_wire(connection, &request);
    if (run->substitute && request.kind == REQUEST_PARAMS) {
        command->loses_unnamed = true;
        connection->unnamed = UNNAMED_OURS;
    }
    free(run->substitute);
    run->substitute = NULL;
    if (undescribed)
        describe_along(connection, undescribed);
    rider_send_behind(connection, rider, &text);
    buffer_free(&text);
    if (run->hold == HOLD_PIPELINED)
        commit_send_probe_along(connection);
    if (run->is_pipelined)
        step_send_sync(connection);
    if (command->flushes)
        wire_ask_for_answers(connection);
    note_sent(connection, command);
}

static enum step_outcome start_send(struct connection *connection)
{
    struct command *command = step_subject(connection);
    if (connection_is_inherited(connection))
        link_use_note(&connection->use);
    if (command->kind == COMMAND_SYNC)
        send_sync(connection);
    else if (command->kind == COMMAND_FUNCTION_CALL)
        step_skip_statement(connection);
    else if (command->request)
        send_statement(connection, command);
    else
        refuse(connection, connection->batch.size > REQUEST_COPY_LIMIT ? REASON_STATEMENT_TOO_LARGE
                                                                       : REASON_INTERRUPTED);
    return STEP_DIVERTED;
}

const struct step send_step = {.start = start_send};

static enum step_outcome start_split_commit(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (batch->run.hold != HOLD_SPLIT || batch->run.failed)
        return STEP_PASSED;
    batch->run.commit = COMMIT_SENT;
    connection->commit_sent_at = history_now();
    return step_send_text(connection, text_split_commit(batch));
}

static void take_split_commit(struct connection *connection, struct command *command,
                              PGresult *result)
{
    (void)command;
    answers_take(connection, connection->batch.statement, result);
}

const struct step split_commit_step = {start_split_commit, take_split_commit,
                                       .has_programs_notices = true};

static enum step_outcome start_record(struct connection *connection)
{
    const struct command *statement = connection->batch.statement;
    if (!statement)
        record_answered(connection);
    else if (statement->kind == COMMAND_STATEMENT)
        record_statement(connection, connection_status(connection));
    return STEP_PASSED;
}

const struct step record_step = {.start = start_record};
