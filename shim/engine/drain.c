/* In a pipeline, a request is planned before the server has answered the earlier ones. Where a step
 * depends on what those did, the request waits for their answers and is planned again. */
#include "engine/flow.h"
#include "engine/steps.h"
#include "engine/wire.h"
#include "query/first_time.h"
#include "query/volatility.h"
#include "session/plan_build.h"

static enum step_outcome start_plan(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    const struct command *command = step_subject(connection);
    plan_clear(&batch->plan);
    batch->size = command->request ? request_size(command->request) : 0;
    batch->run.preparing.next_use = 0;
    if (command->request)
        plan_build(&batch->plan, &connection->session, connection->live, command->request, NULL);
    return STEP_PASSED;
}

const struct step plan_step = {.start = start_plan};

static bool exact_needs_answers(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return batch->plan.outline.kinds & KIND(SQL_COMMIT) ||
           (connection->queue.sent_syncs && plan_may_write(&batch->plan));
}

static bool needs_answers(const struct connection *connection, const struct command *command)
{
    const struct policy *policy = connection->policy;
    const struct plan *plan = &connection->batch.plan;
    bool is_exact = policy->retry == RETRY_EXACT && !connection->batch.wrapping;
    if (plan_first_absent(plan, &connection->session.prepared) ||
        first_time_applies(&connection->session))
        return true;
    if (request_uses_unnamed(command->request) && (connection->unnamed || policy->serialize))
        return true;
    bool runs_prepared =
        command->request_kind == REQUEST_EXECUTE || plan->outline.traits & SQL_RUNS_PREPARED;
    if (runs_prepared && connection->queue.sent_prepares && (is_exact || policy->serialize))
        return true;
    return connection->batch.run.commit == COMMIT_SENT ||
           (command->rerun == RERUN_READ && connection->queue.sent_syncs) ||
           (is_exact && exact_needs_answers(connection));
}

static enum step_outcome start_drain(struct connection *connection)
{
    struct run *run = &connection->batch.run;
    const struct queue *queue = &connection->queue;
    const struct command *command = step_subject(connection);
    /* The hold that it waited for may have been given up. */
    if (connection->batch.wrapping && command->request && !needs_answers(connection, command))
        run->is_draining = false;
    if (!run->is_draining) {
        if (!command->request || (!queue->sent.first && !queue->answered.first) ||
            !needs_answers(connection, command))
            return STEP_PASSED;
        run->is_draining = true;
        if (queue->sent.first)
            wire_ask_for_answers(connection);
    }
    if (queue->sent.first)
        return STEP_BLOCKED;
    run->is_draining = false;
    flow_release(connection);
    batch_enter_phase(&connection->batch, PHASE_PLANNING);
    return STEP_DIVERTED;
}

const struct step drain_step = {.start = start_drain};
