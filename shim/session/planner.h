/* The state of plan_build, shared by its two files. */
#pragma once

#include "session/plan.h"

struct planner {
    struct plan *plan;
    struct session *session;
    PGconn *conn;
    const struct request *values; /* what $n stands for, or NULL */
    struct sql_dialect lexing;
    size_t first_effect; /* of the statement being read */
    unsigned acquires;   /* found here rather than by the classifier */
    unsigned traits;
    bool may_not_run; /* it is only being explained */
};

void planner_add(struct planner *planner, struct effect effect);

/* Returns the offset of a copy among the plan's strings. */
size_t planner_keep(struct planner *planner, const char *text, size_t length);

/* plan_settings.c */
void planner_on_setting(void *context, const struct sql_setting *setting);

/* The statement's extent is known only after its settings were reported. */
void planner_keep_setting_text(struct planner *planner, const struct sql_statement *statement);
