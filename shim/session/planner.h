/* The state of plan_build, shared by its files. */
#pragma once

#include "session/session.h"

struct planner {
    struct plan *plan;
    struct session *session;
    PGconn *conn;
    const struct request *values; /* what $n stands for, or NULL */
    struct sql_dialect lexing;
    const struct prepared *executed; /* which gives the values their types, or NULL */
    size_t first_effect;             /* of the statement being read */
    unsigned acquires;               /* found here rather than by the classifier */
    unsigned traits;
    bool calls_users_routine;   /* the statement being read */
    bool may_not_run;           /* it is only being explained */
    const char *encoding;       /* of the text being read, once it was needed */
    unsigned kinds_before_text; /* of the effects that the request has whatever its text */
    bool outgrows_shape;        /* it has a backslash or SQL in a literal, or it drops names */
    bool is_value_telling;      /* other literals or parameters may give it other effects */
};

static inline void planner_add(struct planner *planner, struct effect effect)
{
    plan_add(planner->plan, effect);
}

/* Returns the offset of a copy among the plan's strings. */
static inline size_t planner_keep(struct planner *planner, const char *text, size_t length)
{
    size_t offset = planner->plan->strings.length;
    buffer_append(&planner->plan->strings, text, length);
    buffer_append(&planner->plan->strings, "", 1);
    return offset;
}
