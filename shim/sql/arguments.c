#include "sql/arguments.h"

#include "sql/characters.h"
#include "sql/decode.h"

#include <string.h>

enum {
    BOOLEAN_SIZE = 8
};

/* Gives up at a call whose own arguments will be read, so that nesting takes linear time. */
static bool move_over_argument(struct sql_cursor *cursor, struct sql_arguments *arguments)
{
    for (size_t depth = 0; !sql_at_terminator(cursor); sql_move(cursor)) {
        enum sql_symbol symbol = cursor->symbol;
        if (symbol == SYM_SET_CONFIG || symbol == SYM_REPLICATION_SLOT || symbol == SYM_RUNS_SQL ||
            symbol == SYM_TS_REWRITE)
            return false;
        if (depth == 0 && (symbol == SYM_COMMA || symbol == SYM_CLOSE))
            return true;
        if (symbol == SYM_OPEN || sql_at(cursor, "["))
            depth++;
        else if (depth > 0 && (symbol == SYM_CLOSE || sql_at(cursor, "]")))
            depth--;
        else if (depth == 0 && sql_at(cursor, "=> :="))
            arguments->named = true;
    }
    return false;
}

bool sql_read_constant_argument(struct sql_cursor *cursor, struct sql_constant *value)
{
    if (sql_read_constant(cursor, value) &&
        (cursor->symbol == SYM_COMMA || cursor->symbol == SYM_CLOSE))
        return true;
    *value = (struct sql_constant){0};
    return false;
}

struct sql_arguments sql_read_arguments(struct sql_cursor *cursor)
{
    struct sql_arguments arguments = {0};
    do {
        sql_move(cursor);
        if (!sql_read_constant_argument(cursor, &arguments.values[arguments.count++]) &&
            !move_over_argument(cursor, &arguments))
            return arguments;
    } while (cursor->symbol == SYM_COMMA && arguments.count < SQL_ARGUMENTS_READ);
    arguments.closed = sql_move_over(cursor, SYM_CLOSE);
    return arguments;
}

bool sql_is_text(struct sql_constant value)
{
    return value.token.kind == SQL_TOKEN_STRING && (value.casts & ~SQL_CAST_TEXT) == 0 &&
           !strchr("bnx", sql_lower(*value.token.start));
}

enum sql_truth sql_truth_of(struct sql_constant value, struct sql_dialect dialect)
{
    char text[BOOLEAN_SIZE];
    struct sql_cursor word = {.token = value.token};
    if (value.casts & SQL_CAST_OTHER)
        return SQL_TRUTH_UNKNOWN;
    if (sql_string_of(value.token, dialect, text, sizeof text))
        word.token = (struct sql_token){SQL_TOKEN_WORD, text, strlen(text)};
    if (memchr(word.token.start ? word.token.start : "", ' ', word.token.length))
        return SQL_TRUTH_UNKNOWN;
    if (sql_at(&word, "true t yes y on 1"))
        return SQL_TRUTH_TRUE;
    return sql_at(&word, "false f no n off 0") ? SQL_TRUTH_FALSE : SQL_TRUTH_UNKNOWN;
}
