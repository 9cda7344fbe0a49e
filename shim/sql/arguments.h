/* Reads those arguments of a call that are constants. */
#pragma once

#include "sql/constant.h"

enum {
    SQL_ARGUMENTS_READ = 3
};

enum sql_truth {
    SQL_TRUTH_UNKNOWN,
    SQL_TRUTH_FALSE,
    SQL_TRUTH_TRUE,
};

/* The first arguments of a call. One that is not a constant has no token. */
struct sql_arguments {
    struct sql_constant values[SQL_ARGUMENTS_READ];
    size_t count;
    bool closed;
    bool named;
};

/* The cursor is on the opening parenthesis. */
struct sql_arguments sql_read_arguments(struct sql_cursor *cursor);

/* False, and no token, unless the constant is the whole argument. */
bool sql_read_constant_argument(struct sql_cursor *cursor, struct sql_constant *value);

/* Whether the server receives just the characters of this string. N'' would lose its spaces. */
bool sql_is_text(struct sql_constant value);

enum sql_truth sql_truth_of(struct sql_constant value, struct sql_dialect dialect);
