/* Reads a literal or a parameter in the parentheses and casts that drivers put around it. */
#pragma once

#include "sql/cursor.h"

enum sql_cast {
    SQL_CAST_TEXT = 1 << 0, /* text, or varchar without a length */
    SQL_CAST_BOOLEAN = 1 << 1,
    SQL_CAST_OTHER = 1 << 2,
};

struct sql_constant {
    struct sql_token token; /* a string, number, parameter, TRUE, FALSE or NULL; else END */
    bool negative;
    unsigned casts; /* enum sql_cast */
};

/* Moves past the constant, or stays in place if none starts here. */
bool sql_read_constant(struct sql_cursor *cursor, struct sql_constant *constant);
