/* Works out what a statement sets, as far as its text and parameters tell. */
#pragma once

#include "session/planner.h"

/* For a struct sql_visitor whose context is the planner. */
void planner_on_setting(void *context, const struct sql_setting *setting);

/* The statement's extent is known only after its settings were reported. */
void planner_keep_setting_text(struct planner *planner, const struct sql_statement *statement);
