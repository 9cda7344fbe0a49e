/* Where the parts of an INSERT lie, so that values can be put into it. */
#pragma once

#include "sql/lexer.h"

enum sql_insert_source {
    SQL_INSERT_DEFAULT_VALUES,
    SQL_INSERT_VALUES,
    SQL_INSERT_SELECT, /* one SELECT, with no DISTINCT or set operation */
};

struct sql_insert {
    struct sql_lexer table;   /* its name, perhaps qualified */
    const char *head_end;     /* after that and its alias */
    struct sql_lexer columns; /* plain names; empty if there is no list */
    enum sql_insert_source source;
    struct sql_lexer rows; /* after VALUES, the rows in their parentheses; or the select list */
    struct sql_lexer tail; /* all that follows */
    size_t row_count;      /* 0 for a SELECT */
    size_t width;          /* values in each row */
    bool overrides;        /* OVERRIDING SYSTEM VALUE */
    bool has_star;         /* the select list's items do not line up with the columns */
    bool has_on_conflict;
};

/* False for any other statement or form. The text is one statement, without its semicolon. */
bool sql_read_insert(struct sql_lexer text, struct sql_insert *insert);

/* Which value of a row goes to a column that is ordinal in its table. Both count from 0. The width
 * or more means that none does. */
size_t sql_insert_place(const struct sql_insert *insert, const char *column, size_t ordinal);

/* Whether a value can be put there. A SELECT has no DEFAULT to pad a row with. */
bool sql_insert_has_room(const struct sql_insert *insert, size_t place);

/* Takes the next row's values off a copy of insert->rows. A select list is one row. */
bool sql_insert_next_row(const struct sql_insert *insert, struct sql_lexer *rows,
                         struct sql_lexer *values);

/* Whether the value is the word DEFAULT. */
bool sql_is_default(struct sql_lexer value);

/* Whether any statement of the text is an INSERT with RETURNING, or such an UPDATE in a text that
 * reads the transaction's time. The text is terminated. */
bool sql_returns_generated(struct sql_lexer text);
