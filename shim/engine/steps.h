/* Every step, by the file that has it. schedule.c puts them in order. */
#pragma once

#include "engine/step.h"

/* drain.c */
extern const struct step plan_step, drain_step;

/* upkeep.c */
extern const struct step identity_step, readback_step, ping_step, drop_unnamed_step, standby_step,
    wakeup_step;

/* replay.c */
extern const struct step replay_step, discard_step, first_time_step, last_draw_step;

/* prepare.c */
extern const struct step early_prepare_step, prepare_step, describe_step;

/* guard.c */
extern const struct step volatility_step, guard_step, lock_step;

/* commit.c */
extern const struct step commit_probe_step, write_probe_step, close_step;

/* statement.c */
extern const struct step cancel_step, send_step, split_commit_step, record_step;

/* conflict.c */
extern const struct step deallocate_step, rewind_step, rerun_check_step, recheck_step;

/* retry.c */
extern const struct step retry_step;
