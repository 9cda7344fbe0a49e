/* The statements that open, move and close a cursor. */
#pragma once

#include "sql/lexer.h"

enum sql_portal_verb {
    SQL_PORTAL_NONE, /* another statement, or a name that cannot be told */
    SQL_PORTAL_DECLARE,
    SQL_PORTAL_DECLARE_HELD,
    SQL_PORTAL_FETCH, /* or MOVE */
    SQL_PORTAL_CLOSE,
    SQL_PORTAL_CLOSE_ALL,
};

/* Reads the first statement of the text, which the server has accepted or will refuse. */
enum sql_portal_verb sql_read_portal_statement(struct sql_lexer text, char name[SQL_NAME_SIZE]);
