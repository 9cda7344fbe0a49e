#include "sql/portal.h"

#include "sql/cursor.h"

static bool read_name(struct sql_token token, struct sql_dialect dialect, char name[SQL_NAME_SIZE])
{
    return (token.kind == SQL_TOKEN_WORD || token.kind == SQL_TOKEN_QUOTED_NAME) &&
           sql_name_of(token, dialect, name);
}

static enum sql_portal_verb read_declaration(struct sql_cursor *cursor, char name[SQL_NAME_SIZE])
{
    if (!read_name(cursor->token, cursor->lexer.dialect, name))
        return SQL_PORTAL_NONE;
    do
        sql_move(cursor);
    while (sql_at(cursor, "binary asensitive insensitive no scroll"));
    if (!sql_move_over_word(cursor, "cursor"))
        return SQL_PORTAL_NONE;
    return sql_at(cursor, "with") ? SQL_PORTAL_DECLARE_HELD : SQL_PORTAL_DECLARE;
}

enum sql_portal_verb sql_read_portal_statement(struct sql_lexer text, char name[SQL_NAME_SIZE])
{
    struct sql_cursor cursor = sql_cursor_at(text);
    name[0] = '\0';
    if (sql_move_over_word(&cursor, "declare"))
        return read_declaration(&cursor, name);
    bool closes = sql_at(&cursor, "close");
    if (!sql_move_over_word(&cursor, "close fetch move"))
        return SQL_PORTAL_NONE;
    if (closes && sql_at(&cursor, "all"))
        return SQL_PORTAL_CLOSE_ALL;
    struct sql_token last = cursor.token;
    for (; !sql_at_terminator(&cursor); sql_move(&cursor))
        last = cursor.token;
    if (!read_name(last, text.dialect, name))
        return SQL_PORTAL_NONE;
    return closes ? SQL_PORTAL_CLOSE : SQL_PORTAL_FETCH;
}
