/* The settings that decide what the bytes of a statement mean. The server reports each change. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "libpq/copy.h"
#include "sql/lexer.h"

/* Kept once for each connection, so that equal ones are the same pointer. */
struct dialect {
    struct entry entry; /* the key has each value on a line */
    struct sql_dialect lexing;
    const char *encoding;
};

/* NULL without memory. */
const struct dialect *dialect_of(struct table *known, const struct libpq *pq, PGconn *conn);

bool dialects_lex_differently(const struct table *known);

bool dialect_includes(const char *setting);

/* Whether this setting bears on where a token ends. */
bool dialect_lexes_by(const char *setting);

/* Whether it bears on what a date, a time or an interval means. */
bool dialect_dates_by(const char *setting);

bool text_may_hold_date(const char *sql, struct sql_dialect lexing);

/* Static text. */
const char *dialect_encoding(const struct libpq *pq, PGconn *conn);

struct sql_lexer dialect_lexer(const struct libpq *pq, PGconn *conn, const char *sql);

/* Adds one statement that changes to a dialect, and returns a row of what each setting was. */
void dialect_add_visit(struct buffer *sql, const struct dialect *to, bool local);

/* Adds a select list that changes back to the settings of that row. */
void dialect_add_return(struct buffer *sql, const struct libpq *pq, const PGresult *row,
                        bool local);

/* Adds the query that turns one dialect into another, which must differ. */
void dialect_add_change(struct buffer *sql, const struct dialect *from, const struct dialect *to,
                        bool local);
