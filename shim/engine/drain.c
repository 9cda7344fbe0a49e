/* In a pipeline, a request is planned before the server has answered the earlier ones. Where a step
 * depends on what those did, the request waits for their answers and is planned again. */
#include "engine/drain.h"

#include "engine/commit.h"
#include "engine/flow.h"
#include "engine/steps.h"
#include "engine/wire.h"
#include "query/first_time.h"
#include "query/volatility.h"
#include "session/plan_build.h"

enum {
    SOCKET_ROOM = 64 << 10
};

static enum step_outcome start_plan(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    const struct command *command = step_subject(connection);
    plan_clear(&batch->plan);
    batch->size = command->request ? request_size(command->request) : 0;
    batch->run.preparing.next_use = 0;
    if (command->request)
        plan_build(&batch->plan, &connection->session, connection->live, command->request);
    return STEP_PASSED;
}

const struct step plan_step = {.start = start_plan};

static bool exact_needs_answers(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    if (batch->run.commit == COMMIT_SENT)
        return true;
    return connection->policy->retry == RETRY_EXACT && !batch->wrapping &&
           (batch->plan.outline.kinds & KIND(SQL_COMMIT) ||
            (connection->queue.sent_syncs && plan_may_write(&batch->plan)) ||
            step_plan_may_be_stale(connection));
}

/* The program takes all for flushed, and waits only for input. So a request that was held back
 * must fit in the socket, or find a server that has nothing to do but read it. */
static bool may_overfill_socket(const struct connection *connection)
{
    return connection->client.nonblocking &&
           (connection->pace == PACE_CONSUME || connection->pace == PACE_INPUT) &&
           connection->queue.sent.first &&
           connection->queue.sent_size + connection->batch.size > SOCKET_ROOM;
}

static bool may_need_preparing(const struct connection *connection, const struct command *command)
{
    bool uses_unnamed = request_uses_unnamed(command->request);
    if (uses_unnamed && connection_batch_defines_unnamed(connection))
        return false;
    return (uses_unnamed && connection->unnamed == UNNAMED_OURS) ||
           plan_first_absent(&connection->batch.plan, &connection->session.prepared);
}

static bool needs_answers(const struct connection *connection, const struct command *command)
{
    const struct policy *policy = connection->policy;
    if (may_need_preparing(connection, command) || first_time_applies(&connection->session) ||
        connection->session.journal.owes_discard || may_overfill_socket(connection))
        return true;
    if (connection->session.transaction.snapshot == SNAPSHOT_IN_DOUBT &&
        (plan_sets_characteristics(&connection->batch.plan) || step_plan_may_be_stale(connection)))
        return true;
    if (policy->serialize &&
        (request_uses_unnamed(command->request) || step_plan_may_be_stale(connection)))
        return true;
    /* If an earlier batch ends in a refusal, this one must not have run. */
    return connection->queue.sent_syncs &&
           (command->rerun == RERUN_READ || connection->batch.run.may_be_refused);
}

static bool has_reason_to_wait(const struct connection *connection, const struct command *command)
{
    return command->request &&
           (needs_answers(connection, command) || exact_needs_answers(connection));
}

bool drain_is_only_for_exact(const struct connection *connection)
{
    const struct command *command = step_subject(connection);
    return connection->state == LINK_UP && !connection->recovery.phase &&
           connection->batch.run.is_draining && exact_needs_answers(connection) &&
           !needs_answers(connection, command);
}

static enum step_outcome start_drain(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    const struct queue *queue = &connection->queue;
    const struct command *command = step_subject(connection);
    /* The hold that it waited for was given up. Answers that came meanwhile outdate the plan. */
    if (run->is_draining && connection->batch.wrapping &&
        !has_reason_to_wait(connection, command)) {
        run->is_draining = false;
        batch_enter_phase(&connection->batch, PHASE_PLANNING);
        return STEP_DIVERTED;
    }
    if (!run->is_draining) {
        if ((!queue->sent.first && !queue->answered.first) ||
            !has_reason_to_wait(connection, command))
            return STEP_PASSED;
        run->is_draining = true;
        /* What the plan takes for a COMMIT may have been prepared anew as something else. */
        if (queue->sent.first && !step_plan_may_be_stale(connection))
            commit_send_early_probe(connection);
        if (queue->sent.first)
            wire_ask_for_answers(connection);
    }
    if (queue->sent.first)
        return STEP_BLOCKED;
    run->is_draining = run->may_be_refused = false;
    flow_release(connection);
    batch_enter_phase(&connection->batch, PHASE_PLANNING);
    return STEP_DIVERTED;
}

const struct step drain_step = {.start = start_drain};
