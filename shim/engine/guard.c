/* The steps that put something around a request: read-only mode, a turn to wait for, or a hold. */
#include "engine/commit.h"
#include "engine/refusal.h"
#include "engine/steps.h"
#include "engine/text.h"
#include "query/guards.h"
#include "query/serialize.h"
#include "query/volatility.h"
#include "session/plan_build.h"

static bool volatility_could_matter(const struct connection *connection)
{
    const struct session *session = &connection->session;
    const struct outline *outline = &connection->batch.plan.outline;
    bool is_exact = connection->policy->retry == RETRY_EXACT;
    if (outline->first_kind == SQL_CALL)
        return (is_exact || connection->policy->conflict_retries) && !session->transaction.in_block;
    return is_exact && decision_class(outline) == CLASS_READ && outline->kinds & KIND(SQL_READ) &&
           !(outline->kinds & (KIND(SQL_SET_TRANSACTION) | KIND(SQL_SET)) &&
             session->transaction.in_block) &&
           !session->journal.may_write && !session->transaction.aborted;
}

static enum step_outcome start_volatility(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct buffer sql = {0};
    return batch->statement && volatility_could_matter(connection) && !step_must_not_defer(batch) &&
                   volatility_ask(&batch->plan, &sql)
               ? step_send_buffer(connection, &sql)
               : STEP_PASSED;
}

static void finish_volatility(struct connection *connection, struct command *command)
{
    if (connection->session.transaction.in_block ? !step_pass_on_error(connection, command)
                                                 : !step_was_cancelled(connection, command))
        volatility_take(&connection->batch.plan, connection->pq, command->answer);
}

const struct step volatility_step = {.start = start_volatility, .finish = finish_volatility};

static enum step_outcome open_guard(struct connection *connection, enum guard guard,
                                    const char *sql)
{
    connection->batch.run.guard = guard;
    return step_send_text(connection, sql);
}

/* It is planned again, since its first plan may have been that of an older statement of its name. A
 * statement that it prepares counts too, since a later request may run that. */
static bool minds_read_only_block(struct connection *connection, const struct request *request)
{
    bool prepares = request->kind == REQUEST_PREPARE;
    struct outline outline = plan_outline_of(&connection->session, connection->live, request);
    return outline.kinds & (prepares ? KINDS_SESSION : ~KINDS_READING) ||
           outline.traits & SQL_READS_READ_ONLY;
}

/* A block would change the meaning of requests that are yet to come, or that open one. */
static bool is_whole_batch_of_reads(struct connection *connection)
{
    if (connection->pipeline.open || connection->session.transaction.in_block)
        return false;
    COMMAND_EACH(command, &connection->queue.waiting)
    {
        if (command->rerun != RERUN_READ ||
            (command->kind != COMMAND_SYNC &&
             (!command->request || minds_read_only_block(connection, command->request))))
            return false;
        if (command->kind == COMMAND_SYNC)
            return true;
    }
    return false;
}

static enum step_outcome guard_statement(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct run *run = &batch->run;
    bool in_block = connection->session.transaction.in_block;
    if (!text_compose(connection)) {
        refuse(connection, REASON_OUT_OF_MEMORY);
        return STEP_DIVERTED;
    }
    if (text_needs_read_only(batch) && !text_guards_reads(connection))
        return in_block ? open_guard(connection, GUARD_SAVEPOINT, READ_ONLY_SAVEPOINT)
                        : open_guard(connection, GUARD_BLOCK, "BEGIN READ ONLY");
    if (run->hold != HOLD_GUARDED && (!batch->statement->lock || in_block || batch->wrapping ||
                                      batch->plan.outline.statements != 1))
        return STEP_PASSED;
    run->is_bounded = commit_needs_bound(connection);
    run->commit = COMMIT_HELD;
    return open_guard(connection, GUARD_BLOCK, run->is_bounded ? "BEGIN;" COMMIT_BOUND : "BEGIN");
}

/* The server's complaint must not give way to an error of the lock's. */
static bool has_wrong_count(const struct request *request, const struct plan *plan)
{
    const struct prepared *prepared = plan_prepared(plan, EFFECT_USE);
    return request->kind == REQUEST_EXECUTE && prepared && prepared->types &&
           prepared->type_count != request->count;
}

static enum step_outcome start_guard(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct command *command = step_subject(connection);
    const struct serializer serializer = {connection->policy->serialize, &connection->session,
                                          connection->live};
    if (!command->request)
        return STEP_PASSED;
    if (serializer.rules && !command->lock && !has_wrong_count(command->request, &batch->plan) &&
        !(batch->statement && connection->session.transaction.aborted))
        command->lock = serialize_lock_for(&serializer, command->request, &batch->plan,
                                           plan_prepared(&batch->plan, EFFECT_USE));
    commit_choose_hold(connection);
    if (batch->statement)
        return guard_statement(connection);
    return is_whole_batch_of_reads(connection)
               ? open_guard(connection, GUARD_BLOCK, "BEGIN READ ONLY")
               : STEP_PASSED;
}

static void pass_on_error(struct connection *connection, struct command *command)
{
    step_pass_on_error(connection, command);
}

const struct step guard_step = {.start = start_guard, .finish = pass_on_error};

static enum step_outcome start_lock(struct connection *connection)
{
    const struct request *lock = step_subject(connection)->lock;
    if (lock && connection->batch.statement)
        return step_send(connection, lock);
    if (lock)
        step_send_along(connection, &lock_step, lock);
    return STEP_PASSED;
}

const struct step lock_step = {.start = start_lock, .finish = pass_on_error};
