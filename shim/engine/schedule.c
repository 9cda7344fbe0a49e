#include "engine/schedule.h"

#include "base/hot.h"
#include "engine/flow.h"
#include "engine/steps.h"

#define STEPS(...) ((const struct step *const[]){__VA_ARGS__, NULL})

static const struct step *const *const steps[] = {
    [PHASE_PLANNING] = STEPS(&plan_step, &drain_step),
    [PHASE_FITTING] =
        STEPS(&deallocate_step, &rewind_step, &rerun_check_step, &standby_step, &identity_step,
              &readback_step, &ping_step, &replay_step, &drop_unnamed_step, &early_prepare_step),
    /* Preparing comes late, as the others destroy an unnamed statement. */
    [PHASE_LEADING] =
        STEPS(&volatility_step, &recheck_step, &guard_step, &discard_step, &first_time_step,
              &last_draw_step, &lock_step, &commit_probe_step, &prepare_step, &cancel_step),
    [PHASE_SENDING] = STEPS(&send_step),
    [PHASE_CLOSING] = STEPS(&write_probe_step, &close_step, &split_commit_step, &retry_step),
    [PHASE_RECORDING] = STEPS(&record_step),
    [PHASE_FINAL] = STEPS(&describe_step, &identity_step, &readback_step, &wakeup_step),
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

WARM bool schedule_advance(struct connection *connection)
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
