/* Notes the routines that a statement calls and the names that it mentions. */
#pragma once

#include "session/planner.h"

/* For a struct sql_visitor whose context is the planner. */
void planner_on_routine(void *context, const char *name);
void planner_on_mention(void *context, enum sql_mention kind, const char *name);

/* Says, of a text that has been read whole, what a later one of its shape may skip. */
void planner_judge_shape(struct planner *planner);

/* For a statement that calls a routine, which may be told to make something in pg_temp. */
void planner_note_arguments(struct planner *planner, const struct sql_statement *statement);
