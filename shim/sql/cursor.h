/* A place in SQL text, with the token there and its meaning. To look ahead, move a copy. */
#pragma once

#include "sql/keywords.h"

struct sql_cursor {
    struct sql_lexer lexer; /* just past the token */
    struct sql_token token;
    enum sql_symbol symbol;
    unsigned roles; /* enum sql_role */
};

struct sql_cursor sql_cursor_at(struct sql_lexer text);
void sql_move(struct sql_cursor *cursor);
struct sql_cursor sql_peek(const struct sql_cursor *cursor);

/* Whether the token is one of these unquoted words or operators, which spaces separate. */
bool sql_at(const struct sql_cursor *cursor, const char *list);

/* Each moves past the token if it is the one given. */
bool sql_move_over(struct sql_cursor *cursor, enum sql_symbol symbol);
bool sql_move_over_word(struct sql_cursor *cursor, const char *list);

/* The same, with or without pg_catalog before it. A false answer may have moved over that. */
bool sql_move_over_built_in(struct sql_cursor *cursor, enum sql_symbol symbol);

static inline bool sql_at_name(const struct sql_cursor *cursor)
{
    return (cursor->roles & SQL_ROLE_NAME) != 0;
}

static inline bool sql_at_terminator(const struct sql_cursor *cursor)
{
    return cursor->symbol == SYM_END_OF_TEXT || cursor->symbol == SYM_SEMICOLON;
}
