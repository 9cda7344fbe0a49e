#include "engine/commit.h"

#include "engine/parsing.h"
#include "engine/situation.h"
#include "engine/steps.h"
#include "engine/text.h"
#include "query/guards.h"
#include "query/probe.h"
#include "query/volatility.h"
#include "session/result.h"

enum {
    BOUND_MICROSECONDS = 1000000 /* as in COMMIT_BOUND */
};

static bool may_hold(const struct connection *connection)
{
    return connection->policy->retry == RETRY_EXACT && connection->backend.identity.can_probe &&
           !connection->batch.wrapping && !connection->session.given_up &&
           !parsing_must_spare_unnamed(connection);
}

static enum hold hold_for_commit(const struct connection *connection)
{
    const struct outline *outline = &connection->batch.plan.outline;
    bool in_block = connection->session.transaction.in_block;
    if (!outline_commits_last(outline) || outline->kinds & KIND(SQL_COPY))
        return HOLD_NONE;
    if (outline->statements == 1)
        return in_block ? HOLD_COMMIT : HOLD_NONE;
    return connection->batch.statement && (in_block || outline->kinds & KIND(SQL_BEGIN))
               ? HOLD_SPLIT
               : HOLD_NONE;
}

static enum hold hold_for_write(const struct connection *connection, bool replays)
{
    const struct batch *batch = &connection->batch;
    const struct outline *outline = &batch->plan.outline;
    const struct command *statement = batch->statement;
    if (replays && outline_is_single(outline, SQL_COPIES_IN))
        return HOLD_GUARDED;
    if (outline->kinds & (KINDS_CONTROL | KIND(SQL_COPY) | KIND(SQL_DISCARD_ALL)) ||
        outline->traits & SQL_DECLARES || !plan_may_write(&batch->plan) ||
        plan_may_commit_midway(&batch->plan))
        return HOLD_NONE;
    if (statement->lock)
        return HOLD_GUARDED;
    if (statement->request_kind == REQUEST_QUERY)
        return outline->traits & SQL_READS_OWN_TEXT ? HOLD_GUARDED : HOLD_APPENDED;
    /* A procedure needs its BEGIN first, which would destroy an unnamed statement. */
    bool is_unnamed_call = outline->first_kind == SQL_CALL &&
                           statement->request_kind == REQUEST_EXECUTE && !*statement->request->name;
    return connection->pq->PQenterPipelineMode && !is_unnamed_call ? HOLD_PIPELINED : HOLD_GUARDED;
}

static bool program_may_stay_away(const struct batch *batch)
{
    return batch->face == FACE_ASYNC || batch->plan.outline.kinds & KIND(SQL_COPY);
}

bool commit_needs_bound(struct connection *connection)
{
    return program_may_stay_away(&connection->batch) && situation_would_heal(connection, false) &&
           !situation_needs_currval(connection, step_subject(connection)->request);
}

bool commit_has_expired(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return batch->run.commit == COMMIT_HELD && !batch->seen &&
           history_now() - connection->commit_sent_at >= BOUND_MICROSECONDS &&
           connection_has_ended(connection);
}

enum hold commit_possible_hold(const struct connection *connection, bool replays)
{
    const struct batch *batch = &connection->batch;
    if (batch->plan.outline.traits & (SQL_MALFORMED | SQL_IRREVOCABLE))
        return HOLD_NONE;
    if (decision_class(&batch->plan.outline) == CLASS_COMMIT)
        return hold_for_commit(connection);
    return batch->statement && !connection->session.transaction.in_block
               ? hold_for_write(connection, replays)
               : HOLD_NONE;
}

void commit_choose_hold(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct run *run = &batch->run;
    if (!may_hold(connection) || step_subject(connection)->rerun == RERUN_READ ||
        situation_knows_currval(connection))
        return;
    run->hold = commit_possible_hold(connection, connection->policy->replay_transactions);
    if (run->hold == HOLD_NONE || run->hold == HOLD_COMMIT)
        return;
    /* With no bound, its locks could hang a program that first waits for something else. */
    run->is_bounded = commit_needs_bound(connection);
    if (program_may_stay_away(batch) && !run->is_bounded) {
        run->hold = HOLD_NONE;
        batch->wrapping = WRAPPING_RULED_OUT;
        return;
    }
    run->commit = COMMIT_HELD;
    run->guard = run->hold == HOLD_SPLIT ? GUARD_NONE : GUARD_BLOCK;
}

/* The result of a statement that is not going to commit gives way to the error. */
static void fail_held_statement(struct connection *connection, struct command *command)
{
    if (connection->batch.statement && result_is_error(connection->pq, command->answer))
        connection->pq->PQclear(results_take_last_held(&connection->results));
    step_pass_on_error(connection, command);
}

void commit_take_probe(struct connection *connection, const PGresult *result)
{
    struct run *run = &connection->batch.run;
    enum probe_answer answer =
        probe_take(&run->probe, &connection->backend.identity, connection->pq, result);
    run->is_probed |= answer == PROBE_TAKEN || answer == PROBE_ON_STANDBY;
}

static void finish_probe(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    if (!result_is_error(connection->pq, command->answer)) {
        commit_take_probe(connection, command->answer);
        return;
    }
    connection->backend.identity.can_probe = step_was_cancelled(connection, command);
    if (batch->run.hold == HOLD_COMMIT) {
        /* The program takes the error for its COMMIT's, after which no transaction is left. */
        batch->run.hold = HOLD_NONE;
        batch->run.guard = GUARD_BLOCK;
    }
    fail_held_statement(connection, command);
}

static const struct step along_step = {.finish = fail_held_statement};
static const struct step probe_along_step = {.finish = finish_probe};

static void send_text_along(struct connection *connection, const struct step *step, const char *sql)
{
    step_send_along(connection, step, &(struct request){REQUEST_PARAMS, .sql = sql});
}

static struct command *send_probe(struct connection *connection, const struct step *step)
{
    struct request probe = {connection->pipeline.mode ? REQUEST_PARAMS : REQUEST_QUERY,
                            .sql = probe_query(&connection->backend.identity)};
    return step_send_along(connection, step, &probe);
}

static enum step_outcome await_probe(struct connection *connection)
{
    return step_await(connection, send_probe(connection, connection->batch.run.step));
}

static bool begins_first(const struct batch *batch)
{
    return batch->statement && batch->plan.outline.first_kind == SQL_CALL;
}

void commit_send_before(struct connection *connection)
{
    static const struct step begin_step = {0};
    if (connection->batch.run.hold == HOLD_PIPELINED && begins_first(&connection->batch))
        send_text_along(connection, &begin_step, "BEGIN");
}

/* A BEGIN behind the work takes it into the block. */
void commit_send_probe_along(struct connection *connection)
{
    if (!begins_first(&connection->batch))
        send_text_along(connection, &along_step, "BEGIN");
    if (connection->batch.run.is_bounded)
        send_text_along(connection, &along_step, COMMIT_BOUND);
    send_probe(connection, &probe_along_step);
}

/* By now the COMMIT may have left, and more requests behind it, which nothing could resolve. */
static void finish_early_probe(struct connection *connection, struct command *command)
{
    struct run *run = &connection->batch.run;
    const struct command *commit = queue_next_to_answer(&connection->queue);
    bool failed = result_is_error(connection->pq, command->answer);
    bool is_of_use = connection->session.transaction.in_block &&
                     (!commit || (commit == connection->queue.newest_sent && !failed));
    if (is_of_use) {
        run->hold = HOLD_COMMIT;
        run->commit = commit ? COMMIT_SENT : COMMIT_UNWATCHED;
    }
    if (is_of_use || failed)
        finish_probe(connection, command);
}

static const struct step early_probe_step = {.finish = finish_early_probe};

static bool has_written(const struct connection *connection)
{
    COMMAND_EACH(command, &connection->queue.sent)
    {
        if (command->may_write)
            return true;
    }
    return connection->session.journal.may_write;
}

void commit_send_early_probe(struct connection *connection)
{
    const struct outline *outline = &connection->batch.plan.outline;
    /* In a transaction that an earlier batch has aborted, the probe would fail. */
    if (!may_hold(connection) || outline->statements != 1 || outline->kinds != KIND(SQL_COMMIT) ||
        outline->traits & SQL_MALFORMED ||
        request_uses_unnamed(step_subject(connection)->request) || connection->batch.run.hold ||
        connection->queue.sent_syncs || connection->session.transaction.aborted ||
        !has_written(connection))
        return;
    connection->batch.run.early_probe = send_probe(connection, &early_probe_step);
}

static bool batch_needs_currval(const struct connection *connection)
{
    COMMAND_EACH(command, &connection->queue.sent)
    {
        if (situation_needs_currval(connection, command->request))
            return true;
    }
    return false;
}

bool commit_hold_pipeline(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    const struct transaction *transaction = &connection->session.transaction;
    /* Once the program has some of its results, it could not be done again after the bound. */
    if (!may_hold(connection) || connection->pipeline.open != OPEN_WRITES || run->guard ||
        transaction->in_block || transaction->worked || connection->queue.sent_syncs ||
        connection->batch.seen || !situation_would_heal(connection, false) ||
        batch_needs_currval(connection))
        return false;
    run->hold = HOLD_PIPELINED;
    run->guard = GUARD_BLOCK;
    run->commit = COMMIT_HELD;
    run->is_bounded = true;
    return true;
}

static void note_commit_sent(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    run->commit = run->commit ? COMMIT_SENT : COMMIT_UNWATCHED;
    connection->commit_sent_at = history_now();
}

static enum step_outcome start_commit_probe(struct connection *connection)
{
    const struct session *session = &connection->session;
    if (connection->batch.run.hold != HOLD_COMMIT || !session->journal.may_write ||
        session->transaction.aborted || connection->batch.run.is_probed)
        return STEP_PASSED;
    return await_probe(connection);
}

const struct step commit_probe_step = {.start = start_commit_probe, .finish = finish_probe};

static enum step_outcome start_write_probe(struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    return run->hold == HOLD_GUARDED && !run->failed ? await_probe(connection) : STEP_PASSED;
}

const struct step write_probe_step = {.start = start_write_probe, .finish = finish_probe};

static enum step_outcome start_close(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    if (run->failed && run->commit == COMMIT_HELD)
        run->commit = COMMIT_ABANDONED;
    if (run->guard == GUARD_SAVEPOINT && !run->failed)
        return step_send_text(connection, READ_ONLY_RELEASE);
    if (connection_status(connection) == PQTRANS_INERROR &&
        (run->guard == GUARD_SAVEPOINT ||
         (connection->batch.statement && text_guards_reads(connection))))
        return step_send_text(connection, READ_ONLY_ABORT);
    if (run->guard != GUARD_BLOCK || connection_status(connection) == PQTRANS_IDLE) {
        run->commit = run->guard && run->commit == COMMIT_HELD ? COMMIT_UNWATCHED : run->commit;
        return STEP_PASSED;
    }
    if (run->failed)
        return step_send_text(connection, "ROLLBACK");
    note_commit_sent(connection);
    return step_send_text(connection, "COMMIT");
}

static void finish_close(struct connection *connection, struct command *command)
{
    const struct command *statement = connection->batch.statement;
    if (connection->batch.run.failed)
        return;
    /* The extended protocol gives the statement's result before the error of its commit. */
    if ((statement && statement->request_kind == REQUEST_QUERY) ||
        step_was_cancelled(connection, command))
        fail_held_statement(connection, command);
    else
        step_pass_on_error(connection, command);
}

const struct step close_step = {start_close, NULL, finish_close, .insists = true,
                                .has_programs_notices = true};

void commit_let_go(struct connection *connection)
{
    static const struct step commit_along_step = {.finish = finish_close};
    const struct run *run = &connection->batch.run;
    if (run->commit != COMMIT_HELD || run->hold != HOLD_PIPELINED || !run->is_bounded ||
        run->phase != PHASE_RUNNING || !connection->queue.sent.first)
        return;
    note_commit_sent(connection);
    send_text_along(connection, &commit_along_step, "COMMIT");
    step_send_sync(connection);
}
