/* Reads CREATE, ALTER and DROP. Few of them run the expressions that they hold. */
#include "sql/reader.h"

#include <string.h>

/* Some statements on these cannot run in a transaction block. */
static const char unblockable[] = "database tablespace subscription system";

/* Objects that belong to no schema, or to that of their table. */
static const char schemaless[] = "access cast constraint database event group language policy "
                                 "procedural publication role rule schema server subscription "
                                 "tablespace transform trigger trusted user";

static void begin_definition(struct sql_reader *reader)
{
    sql_mention(reader, SQL_MENTION_EVENT, "");
    sql_advance(reader);
    reader->clues.defines = true;
    reader->clues.names_are = SQL_MENTION_DEFINED;
    reader->statement->kind = sql_at(&reader->cursor, unblockable) ? SQL_OTHER : SQL_WRITE;
}

static void skip_if_not_exists(struct sql_reader *reader)
{
    if (sql_accept_phrase(reader, "if", "not"))
        sql_accept(reader, "exists");
}

/* The holes in a word that starts otherwise, as in tenant_%s, cannot make it pg_temp. */
__attribute__((noinline)) static bool has_computed_schema(const struct sql_reader *reader)
{
    struct sql_cursor ahead = reader->cursor;
    for (; sql_at_name(&ahead) && sql_peek(&ahead).symbol == SYM_DOT; sql_move(&ahead)) {
        const char *word = ahead.token.start + (*ahead.token.start == '"');
        if (sql_has_hole(reader, ahead.token) && strchr("_pP", *word))
            return true;
        sql_move(&ahead);
    }
    return false;
}

/* Returns whether its schema is computed, and so may be pg_temp. */
static bool read_new_name(struct sql_reader *reader)
{
    skip_if_not_exists(reader);
    bool may_be_temporary = sql_in_body(reader) && has_computed_schema(reader);
    bool is_computed = sql_has_hole(reader, reader->cursor.token);
    if ((!sql_skip_qualified_name(reader) || is_computed) && !reader->clues.temporary)
        reader->statement->traits |= SQL_CREATES;
    return may_be_temporary;
}

static void read_table(struct sql_reader *reader)
{
    /* A partition is temporary only if its parent is. */
    if (read_new_name(reader) && !sql_at(&reader->cursor, "partition"))
        reader->clues.temporary = true;
    if (sql_accept_phrase(reader, "partition", "of") || sql_accept(reader, "of"))
        sql_skip_qualified_name(reader);
    reader->clues.stored = reader->clues.stores_calls = true;
    sql_skip_group(reader);
    reader->clues.stored = false;
    sql_scan_rest(reader);
}

static void read_index(struct sql_reader *reader)
{
    /* An index goes where its table is, and lasts no longer. */
    reader->clues.creates = false;
    while (!sql_at_end(reader) && reader->cursor.symbol != SYM_OPEN)
        sql_advance(reader);
    sql_scan_rest(reader);
}

/* Each statement of the body ends in a semicolon, so the END of a CASE never stands first. */
static void skip_atomic_body(struct sql_reader *reader)
{
    bool first = true;
    while (reader->cursor.symbol != SYM_END_OF_TEXT &&
           !(first && reader->cursor.symbol == SYM_END)) {
        first = reader->cursor.symbol == SYM_SEMICOLON;
        reader->depth = 1;
        sql_advance(reader);
    }
    reader->depth = 0;
}

static void skip_routine(struct sql_reader *reader)
{
    while (!sql_at_end(reader)) {
        if (reader->depth == 0 && sql_accept_phrase(reader, "begin", "atomic"))
            skip_atomic_body(reader);
        else
            sql_advance(reader);
    }
}

static void read_modifiers(struct sql_reader *reader)
{
    sql_accept_phrase(reader, "or", "replace");
    sql_accept(reader, "global local");
    if (sql_has_hole(reader, reader->cursor.token) || sql_at(&reader->cursor, "temp temporary")) {
        reader->clues.temporary = true;
        sql_advance(reader);
    }
    sql_accept(reader, "unlogged unique");
    sql_accept(reader, "recursive");
}

/* Of what holds code, and may be gone again before a survey sees it. */
__attribute__((noinline)) static void mention_own_code(struct sql_reader *reader)
{
    struct sql_cursor ahead = reader->cursor;
    char name[SQL_NAME_SIZE];
    sql_move_over_word(&ahead, "constraint");
    bool is_view = sql_at(&ahead, "view");
    if (!is_view && !sql_at(&ahead, "trigger rule policy"))
        return;
    sql_move(&ahead);
    while (sql_peek(&ahead).symbol == SYM_DOT) {
        sql_move(&ahead);
        sql_move(&ahead);
    }
    if (sql_at_name(&ahead) && sql_name_of(ahead.token, ahead.lexer.dialect, name))
        sql_mention(reader, is_view ? SQL_MENTION_VIEW : SQL_MENTION_ATTACHED, name);
}

void sql_read_create(struct sql_reader *reader)
{
    begin_definition(reader);
    reader->clues.creates = true;
    read_modifiers(reader);
    if (sql_accept(reader, "table") || sql_accept_phrase(reader, "materialized", "view")) {
        read_table(reader);
        return;
    }
    if (sql_accept(reader, "index")) {
        read_index(reader);
        return;
    }
    reader->clues.stored = true;
    reader->clues.defines_operator = reader->cursor.symbol == SYM_OPERATOR_WORD;
    reader->clues.stores_calls =
        sql_at(&reader->cursor, "cast constraint domain event operator policy rule trigger");
    if (!sql_in_body(reader))
        mention_own_code(reader);
    if (sql_at(&reader->cursor, schemaless))
        return;
    bool routine = sql_at(&reader->cursor, "function procedure");
    sql_accept(reader, "foreign");
    sql_advance(reader);
    if (routine)
        reader->clues.names_are = SQL_MENTION_REDEFINED;
    if (read_new_name(reader))
        reader->clues.temporary = true;
    reader->clues.names_are = SQL_MENTION_DEFINED;
    if (routine)
        skip_routine(reader);
}

static void store_rest(struct sql_reader *reader)
{
    reader->clues.stored = true;
    if (sql_accept(reader, "function procedure routine aggregate"))
        reader->clues.names_are = SQL_MENTION_REDEFINED;
}

void sql_read_alter(struct sql_reader *reader)
{
    begin_definition(reader);
    if (sql_accept(reader, "table domain")) {
        sql_scan_rest(reader);
        return;
    }
    store_rest(reader);
    if (sql_accept(reader, "type")) {
        sql_skip_qualified_name(reader);
        /* Not allowed in a block before PostgreSQL 12. */
        if (sql_accept_phrase(reader, "add", "value"))
            reader->statement->kind = SQL_OTHER;
    }
}

void sql_read_drop(struct sql_reader *reader)
{
    begin_definition(reader);
    store_rest(reader);
    reader->statement->releases |= SQL_STATE_TEMP;
}
