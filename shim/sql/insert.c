#include "sql/insert.h"

#include "sql/moment.h"
#include "sql/span.h"

#include <stdint.h>
#include <string.h>

static bool at_name(const struct sql_cursor *cursor)
{
    char name[SQL_NAME_SIZE];
    return (cursor->token.kind == SQL_TOKEN_WORD || cursor->token.kind == SQL_TOKEN_QUOTED_NAME) &&
           sql_name_of(cursor->token, cursor->lexer.dialect, name);
}

static bool read_target(struct sql_cursor *cursor, struct sql_insert *insert)
{
    const char *start = cursor->token.start;
    do {
        if (!at_name(cursor))
            return false;
        insert->head_end = sql_move_over_term(cursor);
    } while (sql_move_over(cursor, SYM_DOT));
    insert->table = sql_span(cursor, start, insert->head_end);
    if (sql_move_over_word(cursor, "as"))
        insert->head_end = at_name(cursor) ? sql_move_over_term(cursor) : NULL;
    return insert->head_end != NULL;
}

static bool read_columns(struct sql_cursor *cursor, struct sql_insert *insert)
{
    insert->columns = sql_span(cursor, insert->head_end, insert->head_end);
    if (cursor->symbol != SYM_OPEN)
        return true;
    if (!sql_move_over_parentheses(cursor, &insert->columns))
        return false;
    struct sql_cursor list = sql_cursor_at(insert->columns);
    do {
        if (!at_name(&list) || sql_at(&list, "select table"))
            return false;
        sql_move(&list);
    } while (sql_move_over(&list, SYM_COMMA));
    return list.symbol == SYM_END_OF_TEXT;
}

static bool is_star(struct sql_lexer item)
{
    /* In parentheses too, a star is expanded. */
    struct sql_cursor cursor = sql_cursor_at(item);
    bool may_start = true;
    for (; cursor.symbol != SYM_END_OF_TEXT; sql_move(&cursor)) {
        if (may_start && sql_at(&cursor, "*"))
            return true;
        may_start = cursor.symbol == SYM_DOT;
    }
    return false;
}

static size_t measure_row(struct sql_insert *insert, struct sql_lexer values)
{
    size_t width = 0;
    for (struct sql_lexer item; sql_next_item(&values, &item); width++)
        insert->has_star |= is_star(item);
    return width;
}

static bool read_values(struct sql_cursor *cursor, struct sql_insert *insert)
{
    const char *start = cursor->token.start;
    struct sql_lexer values;
    do {
        if (!sql_move_over_parentheses(cursor, &values))
            return false;
        size_t width = measure_row(insert, values);
        if (!width || (insert->row_count++ && width != insert->width))
            return false;
        insert->width = width;
    } while (sql_move_over(cursor, SYM_COMMA));
    insert->rows = sql_span(cursor, start, values.end + 1);
    return !insert->has_star;
}

static bool read_select_list(struct sql_cursor *cursor, struct sql_insert *insert)
{
    const char *start = cursor->token.start, *end = NULL;
    bool is_clause = true; /* a keyword here would start one */
    if (sql_at(cursor, "distinct all"))
        return false;
    while (cursor->symbol != SYM_END_OF_TEXT &&
           !(is_clause && sql_at(cursor, "from where group having window order limit offset fetch "
                                         "for union intersect except on returning"))) {
        is_clause = cursor->symbol != SYM_DOT && !sql_at(cursor, "as distinct within collation");
        if (!(end = sql_move_over_term(cursor)))
            return false;
    }
    if (!end)
        return false;
    insert->rows = sql_span(cursor, start, end);
    insert->width = measure_row(insert, insert->rows);
    return true;
}

static bool read_source(struct sql_cursor *cursor, struct sql_insert *insert)
{
    if (sql_move_over_word(cursor, "values")) {
        insert->source = SQL_INSERT_VALUES;
        return read_values(cursor, insert);
    }
    if (sql_move_over_word(cursor, "select")) {
        insert->source = SQL_INSERT_SELECT;
        return read_select_list(cursor, insert);
    }
    if (!sql_move_over_word(cursor, "default") || !sql_at(cursor, "values"))
        return false;
    const char *end = sql_move_over_term(cursor);
    insert->source = SQL_INSERT_DEFAULT_VALUES;
    insert->rows = sql_span(cursor, end, end);
    insert->row_count = 1;
    return true;
}

static bool read_tail(struct sql_cursor *cursor, struct sql_insert *insert)
{
    insert->tail = sql_span(cursor, insert->rows.end, cursor->lexer.end);
    /* VALUES may be sorted and limited, as a SELECT is. */
    if (insert->source != SQL_INSERT_SELECT && cursor->symbol != SYM_END_OF_TEXT &&
        !sql_at(cursor, "on returning"))
        return false;
    while (cursor->symbol != SYM_END_OF_TEXT) {
        if (sql_at(cursor, "union intersect except ;"))
            return false;
        bool is_on = sql_at(cursor, "on");
        if (!sql_move_over_term(cursor))
            return false;
        insert->has_on_conflict |= is_on && sql_at(cursor, "conflict");
    }
    return true;
}

bool sql_read_insert(struct sql_lexer text, struct sql_insert *insert)
{
    struct sql_cursor cursor = sql_cursor_at(text);
    *insert = (struct sql_insert){0};
    if (!sql_move_over_word(&cursor, "insert") || !sql_move_over_word(&cursor, "into") ||
        !read_target(&cursor, insert) || !read_columns(&cursor, insert))
        return false;
    insert->overrides = sql_move_over_word(&cursor, "overriding");
    if (insert->overrides &&
        !(sql_move_over_word(&cursor, "system") && sql_move_over_word(&cursor, "value")))
        return false;
    if (!read_source(&cursor, insert) || !read_tail(&cursor, insert))
        return false;
    size_t column_count = sql_count_items(insert->columns);
    if (insert->has_star)
        insert->width = column_count;
    return !column_count || column_count == insert->width;
}

size_t sql_insert_place(const struct sql_insert *insert, const char *column, size_t ordinal)
{
    struct sql_lexer list = insert->columns, item;
    char name[SQL_NAME_SIZE];
    if (list.at == list.end)
        return insert->source == SQL_INSERT_DEFAULT_VALUES ? SIZE_MAX : ordinal;
    for (size_t place = 0; sql_next_item(&list, &item); place++)
        if (sql_name_of(sql_next_token(&item), list.dialect, name) && strcmp(name, column) == 0)
            return place;
    return SIZE_MAX;
}

bool sql_insert_has_room(const struct sql_insert *insert, size_t place)
{
    return insert->source != SQL_INSERT_SELECT || sql_span_length(insert->columns) ||
           place < insert->width;
}

bool sql_insert_next_row(const struct sql_insert *insert, struct sql_lexer *rows,
                         struct sql_lexer *values)
{
    if (insert->source != SQL_INSERT_VALUES) {
        bool is_first = rows->at != NULL;
        *values = insert->rows;
        *rows = (struct sql_lexer){0};
        return is_first;
    }
    if (!sql_next_item(rows, values))
        return false;
    values->at++;
    values->end--;
    return true;
}

bool sql_is_default(struct sql_lexer value)
{
    struct sql_cursor cursor = sql_cursor_at(value);
    while (cursor.symbol == SYM_OPEN)
        sql_move(&cursor);
    return sql_at(&cursor, "default");
}

bool sql_returns_generated(struct sql_lexer text)
{
    if (!strcasestr(text.at, "returning"))
        return false;
    struct sql_time_reading reading;
    enum sql_symbol verb = SYM_SEMICOLON;
    bool returns_updated = false;
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT; sql_move(&at)) {
        if (verb == SYM_SEMICOLON || at.symbol == SYM_SEMICOLON)
            verb = at.symbol;
        else if (verb == SYM_INSERT && sql_at(&at, "returning"))
            return true;
        else if (verb == SYM_UPDATE && sql_at(&at, "returning"))
            returns_updated = true;
    }
    return returns_updated && sql_next_time_reading(&text, &reading);
}
