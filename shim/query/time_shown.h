/* Whether a statement may show the program the transaction's time, and not merely store it. */
#pragma once

#include "session/journal.h"

/* is_passed tells that a parameter is 'now' or the like. */
bool time_may_be_shown(const struct first_time *first, struct sql_lexer statement, bool is_passed);
