#include "sql/span.h"

static int depth_change(const struct sql_cursor *cursor)
{
    if (cursor->token.kind != SQL_TOKEN_PUNCTUATION)
        return 0;
    char mark = *cursor->token.start;
    return (mark == '(' || mark == '[') - (mark == ')' || mark == ']');
}

const char *sql_move_over_term(struct sql_cursor *cursor)
{
    const char *end;
    ptrdiff_t depth = 0;
    do {
        if (cursor->symbol == SYM_END_OF_TEXT || cursor->symbol == SYM_UNTERMINATED)
            return NULL;
        depth += depth_change(cursor);
        end = cursor->token.start + cursor->token.length;
        sql_move(cursor);
    } while (depth > 0);
    return end;
}

bool sql_move_over_parentheses(struct sql_cursor *cursor, struct sql_lexer *inside)
{
    const char *start = cursor->token.start;
    const char *end = cursor->symbol == SYM_OPEN ? sql_move_over_term(cursor) : NULL;
    if (end)
        *inside = sql_span(cursor, start + 1, end - 1);
    return end != NULL;
}

bool sql_next_item(struct sql_lexer *list, struct sql_lexer *item)
{
    struct sql_cursor cursor = sql_cursor_at(*list);
    const char *start = cursor.token.start, *end = NULL;
    while (cursor.symbol != SYM_COMMA && cursor.symbol != SYM_END_OF_TEXT)
        if (!(end = sql_move_over_term(&cursor)))
            return false;
    if (!end)
        return false;
    *item = sql_span(&cursor, start, end);
    *list = cursor.lexer;
    return true;
}

size_t sql_count_items(struct sql_lexer list)
{
    size_t count = 0;
    for (struct sql_lexer item; sql_next_item(&list, &item);)
        count++;
    return count;
}

bool sql_has_word(struct sql_lexer text, const char *words)
{
    for (struct sql_cursor cursor = sql_cursor_at(text); cursor.symbol != SYM_END_OF_TEXT;
         sql_move(&cursor))
        if (cursor.token.kind == SQL_TOKEN_WORD && sql_at(&cursor, words))
            return true;
    return false;
}

bool sql_seems_whole(struct sql_lexer text)
{
    bool can_end = false, takes_star = false;
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT;) {
        can_end = sql_at_name(&at) || at.symbol == SYM_OPEN || at.symbol == SYM_STRING ||
                  at.symbol == SYM_NUMBER || at.symbol == SYM_SEMICOLON ||
                  (takes_star && sql_at(&at, "*"));
        can_end &=
            !sql_at(&at, "conflict set by values update insert delete overriding escape between");
        takes_star = sql_at(&at, "returning") || at.symbol == SYM_DOT || at.symbol == SYM_COMMA;
        if (!sql_move_over_term(&at))
            return false;
    }
    return can_end;
}
