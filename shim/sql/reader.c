#include "sql/reader.h"

#include <string.h>

enum {
    SEARCH_PATH_SIZE = 512
};

void sql_begin_statement(struct sql_reader *reader, struct sql_statement *statement)
{
    *statement = (struct sql_statement){.kind = SQL_OTHER, .start = reader->cursor.token.start};
    reader->statement = statement;
    reader->read_to = statement->start;
    reader->place = (struct sql_place){0};
    reader->clues = (struct sql_clues){0};
    reader->depth = 0;
}

bool sql_has_hole(const struct sql_reader *reader, struct sql_token token)
{
    return sql_in_body(reader) && memmem(token.start, token.length, SQL_HOLE, strlen(SQL_HOLE));
}

__attribute__((noinline)) static bool value_names_pg_temp(const struct sql_cursor *cursor)
{
    static const char schema[] = "pg_temp";
    char value[SEARCH_PATH_SIZE];
    if (!sql_string_of(cursor->token, cursor->lexer.dialect, value, sizeof value))
        return memmem(cursor->token.start, cursor->token.length, schema, strlen(schema)) != NULL;
    return strcasestr(value, schema) != NULL;
}

/* A routine's SET search_path names pg_temp too, but puts nothing there. */
static void note_pg_temp(struct sql_reader *reader)
{
    struct sql_clues *clues = &reader->clues;
    bool qualifies = sql_peek(&reader->cursor).symbol == SYM_DOT;
    if ((clues->creates && qualifies) || (clues->defines && reader->place.previous == SYM_SCHEMA))
        clues->temporary = true;
    if (!clues->stored || clues->temporary)
        reader->statement->traits |= SQL_NAMES_PG_TEMP;
}

/* What counts in stored text too. */
static void note_token(struct sql_reader *reader)
{
    switch (reader->cursor.symbol) {
    case SYM_OPEN:
        reader->depth++;
        reader->clues.after_group = true;
        break;
    case SYM_CLOSE:
        reader->depth -= reader->depth > 0;
        break;
    case SYM_UNTERMINATED:
        reader->statement->traits |= SQL_MALFORMED;
        break;
    case SYM_STRING:
        if ((reader->clues.setting_values || sql_in_body(reader)) &&
            value_names_pg_temp(&reader->cursor))
            reader->statement->traits |= SQL_NAMES_PG_TEMP;
        break;
    case SYM_PG_TEMP:
        note_pg_temp(reader);
        break;
    case SYM_CONCURRENTLY:
        if (reader->clues.defines)
            reader->statement->kind = SQL_OTHER;
        break;
    default:
        break;
    }
}

/* Whether a name after this token is still the one that the lead introduces. */
static bool keeps_lead(const struct sql_place *place, enum sql_symbol passed)
{
    return passed == SYM_DOT || passed == SYM_ONLY ||
           (passed == SYM_OPEN && place->previous == SYM_ONLY) ||
           (passed == SYM_RECURSIVE && place->previous == SYM_WITH);
}

void sql_advance(struct sql_reader *reader)
{
    struct sql_cursor *cursor = &reader->cursor;
    struct sql_place *place = &reader->place;
    if (sql_at_end(reader))
        return;
    if (reader->clues.stored ? reader->clues.names_are == SQL_MENTION_REDEFINED
                             : !reader->clues.reaches_nothing)
        sql_note_mention(reader);
    else if (reader->clues.stored && reader->clues.stores_calls)
        sql_note_stored_call(reader);
    note_token(reader);

    enum sql_symbol passed = cursor->symbol;
    place->previous_roles = cursor->roles;
    reader->read_to = cursor->lexer.at;
    sql_move(cursor);
    if (cursor->symbol == SYM_DOT)
        place->qualifier = passed;
    else if (!keeps_lead(place, passed))
        place->lead = passed;
    place->previous = passed;
}

bool sql_accept(struct sql_reader *reader, const char *list)
{
    bool found = sql_at(&reader->cursor, list);
    if (found)
        sql_advance(reader);
    return found;
}

bool sql_accept_phrase(struct sql_reader *reader, const char *first, const char *second)
{
    if (!sql_at(&reader->cursor, first))
        return false;
    struct sql_cursor next = sql_peek(&reader->cursor);
    return sql_at(&next, second) && sql_accept(reader, first) && sql_accept(reader, second);
}

bool sql_accept_name(struct sql_reader *reader)
{
    if (!sql_at_name(&reader->cursor))
        return false;
    reader->statement->name = reader->cursor.token;
    sql_advance(reader);
    return true;
}

bool sql_skip_qualified_name(struct sql_reader *reader)
{
    bool qualified = false;
    while (sql_at_name(&reader->cursor)) {
        sql_advance(reader);
        if (!sql_accept(reader, "."))
            break;
        qualified = true;
    }
    return qualified;
}

void sql_skip_group(struct sql_reader *reader)
{
    size_t outside = reader->depth;
    if (!sql_accept(reader, "("))
        return;
    while (reader->depth > outside && !sql_at_end(reader))
        sql_advance(reader);
}

void sql_skip_rest(struct sql_reader *reader)
{
    while (!sql_at_end(reader))
        sql_advance(reader);
}
