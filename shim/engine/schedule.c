#include "engine/schedule.h"

#include "base/hot.h"
#include "engine/flow.h"
#include "engine/record.h"
#include "engine/statement.h"
#include "engine/steps.h"
#include "query/readback.h"
#include "session/plan_build.h"

enum {
    /* Microseconds. A loss is less likely to come within this than while the statement runs, so
     * looking for one is not worth a system call. */
    MOMENT = 5
};

#define STEPS(...) ((const struct step *const[]){__VA_ARGS__, NULL})

static const struct step *const *const steps[] = {
    [PHASE_PLANNING] = STEPS(&plan_step, &drain_step),
    [PHASE_FITTING] =
        STEPS(&deallocate_step, &rewind_step, &rerun_check_step, &standby_step, &identity_step,
              &readback_step, &ping_step, &replay_step, &drop_unnamed_step),
    /* Preparing comes late, as the others destroy an unnamed statement. */
    [PHASE_LEADING] = STEPS(&volatility_step, &recheck_step, &guard_step, &first_time_step,
                            &lock_step, &commit_probe_step, &prepare_step, &cancel_step),
    [PHASE_SENDING] = STEPS(&send_step),
    [PHASE_CLOSING] = STEPS(&write_probe_step, &close_step, &split_commit_step, &retry_step),
    [PHASE_FINAL] =
        STEPS(&record_step, &describe_step, &identity_step, &readback_step, &wakeup_step),
};

static bool is_phase_due(const struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    switch (run->phase) {
    case PHASE_FITTING: /* its queries can only go between batches */
        return !connection->pipeline.open && !connection->queue.sent_syncs;
    case PHASE_LEADING: /* after an error, the server skips the rest of a batch */
        return step_subject(connection)->kind == COMMAND_STATEMENT &&
               !connection->pipeline.own_error &&
               (connection->batch.statement || connection->queue.sent.first ||
                !connection->pipeline.is_aborted);
    case PHASE_CLOSING:
        return run->failed || run->guard || run->hold;
    default:
        return true;
    }
}

HOT bool schedule_advance(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    struct run *run = &batch->run;
    bool has_moved = false;
    while (!run->awaited && run->phase != PHASE_RUNNING &&
           (run->phase != PHASE_PLANNING || connection->queue.waiting.first)) {
        run->step = is_phase_due(connection) ? steps[run->phase][run->next_step] : NULL;
        if (!run->step && run->phase == PHASE_FINAL) {
            flow_end(connection);
            return true;
        }
        if (!run->step) {
            batch_enter_phase(batch, run->phase + 1);
            continue;
        }
        enum step_outcome outcome = run->step->start(connection);
        if (outcome == STEP_BLOCKED)
            return has_moved;
        if (outcome == STEP_DIVERTED)
            return true;
        has_moved = true;
        run->next_step += outcome == STEP_PASSED;
    }
    return has_moved;
}

static bool may_need_preparing(const struct connection *connection, const struct request *request)
{
    const struct prepared_set *set = &connection->session.prepared;
    if (request->kind == REQUEST_PREPARE ||
        connection->session.transaction.snapshot == SNAPSHOT_IN_DOUBT ||
        (request_uses_unnamed(request) &&
         (connection->unnamed || (set->unnamed && prepared_is_absent(set, set->unnamed)))))
        return true;
    if (set->backend == 1 || !set->named.count)
        return false;
    /* Since a heal. Any text may hold an EXECUTE. */
    const struct prepared *prepared =
        request->kind == REQUEST_EXECUTE ? prepared_find(set, request->name) : NULL;
    return !prepared || !prepared->outlined || prepared_is_absent(set, prepared);
}

/* This is told without reading the statement. */
static bool needs_nothing_before(const struct connection *connection)
{
    const struct policy *policy = connection->policy;
    const struct batch *batch = &connection->batch;
    if (record_keeps_journal(policy) || policy->serialize || policy->conflict_retries ||
        batch->size > LARGE_REQUEST)
        return false;
    if (connection->state != LINK_UP || connection->recovery.phase ||
        !connection->backend.identity.known || connection->standby_until ||
        connection->owes_replay || readback_is_due(&connection->session) ||
        may_need_preparing(connection, batch->statement->request))
        return false;
    int64_t idle_for = history_now() - connection->ready_at;
    return (policy->ping_after == POLICY_OFF || idle_for < policy->ping_after * 1000) &&
           (idle_for < MOMENT || !connection_is_readable(connection));
}

HOT void schedule_statement(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    bool goes_at_once = needs_nothing_before(connection);
    if (goes_at_once) {
        statement_put_on_wire(connection, batch->statement->request);
        connection->has_unflushed = false; /* the program knows of this output */
    }
    plan_build(&batch->plan, &connection->session, connection->live, batch->statement->request,
               NULL);
    if (goes_at_once)
        statement_note_sent(connection, batch->statement);
    else
        batch_enter_phase(batch, PHASE_FITTING);
}
