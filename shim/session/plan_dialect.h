/* What a text means where the settings that it is read by have changed. */
#pragma once

#include "session/planner.h"

/* That of the text being read. Static text. */
const char *planner_encoding(struct planner *planner);

/* Takes the name of a setting, savepoint or prepared statement, and its encoding if that is not the
 * text's. The record finds those by their bytes, so it is given up if they come in two. */
void planner_note_own_name(struct planner *planner, const char *name, const char *encoding);

/* The server reports settings only after a whole string, so these two look at its earlier
 * statements. Whether a PREPARE has dates or times that those may have given another meaning. */
bool planner_may_misdate(const struct planner *planner, const char *sql);

/* Whether it is a DO block that the server may read in another string style than the string. */
bool planner_may_misread(const struct planner *planner, const struct sql_statement *statement);
