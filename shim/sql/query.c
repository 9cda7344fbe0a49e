/* Reads queries and expressions: the clauses that make a query more than a read. */
#include "sql/reader.h"

static void note_write(struct sql_reader *reader)
{
    if (reader->statement->kind == SQL_READ)
        reader->statement->kind = SQL_WRITE;
}

static void note_into(struct sql_reader *reader)
{
    note_write(reader);
    if (reader->scope.procedural)
        return;
    enum sql_symbol verb = reader->place.previous;
    bool fills_table = verb == SYM_INSERT || verb == SYM_MERGE;
    struct sql_cursor target = sql_peek(&reader->cursor);
    sql_move_over_word(&target, "local global");
    /* Alone, temp is the name of a table. */
    if (sql_move_over_word(&target, "temp temporary") &&
        (target.symbol == SYM_TABLE || (sql_at_name(&target) && !fills_table))) {
        sql_mention(reader, SQL_MENTION_EVENT, "");
        reader->clues.temporary = true;
    } else if (!fills_table) {
        sql_mention(reader, SQL_MENTION_EVENT, "");
        sql_move_over_word(&target, "unlogged");
        sql_move_over(&target, SYM_TABLE);
        bool qualified = false;
        while (!sql_at_terminator(&target)) {
            reader->clues.temporary |= target.symbol == SYM_PG_TEMP;
            sql_move(&target);
            if (!sql_move_over(&target, SYM_DOT))
                break;
            qualified = true;
        }
        if (!qualified)
            reader->statement->traits |= SQL_CREATES;
    }
}

static void note_for(struct sql_reader *reader)
{
    struct sql_cursor next = sql_peek(&reader->cursor);
    if (sql_at(&next, "update share no key"))
        note_write(reader);
}

static void note_with(struct sql_reader *reader)
{
    struct sql_cursor next = sql_peek(&reader->cursor);
    reader->clues.after_with = true;
    if (sql_move_over_word(&next, "hold") && next.symbol == SYM_FOR)
        reader->statement->acquires |= SQL_STATE_CURSOR;
    else if (sql_move_over(&next, SYM_OPEN) && sql_at(&next, "old new")) /* after RETURNING */
        reader->clues.prefix_group = true;
}

static void note_on(struct sql_reader *reader)
{
    struct sql_clues *clues = &reader->clues;
    if (reader->place.previous == SYM_DISTINCT) {
        clues->prefix_group = true;
        return;
    }
    struct sql_cursor next = sql_peek(&reader->cursor);
    if (clues->open_joins > 0)
        clues->open_joins--;
    else if (next.symbol == SYM_CONFLICT)
        sql_advance(reader);
    else if (sql_move_over(&next, SYM_COMMIT) && next.symbol == SYM_DROP)
        clues->transient = true;
}

/* UPDATE and DELETE may also name a column, but no column stands in these places. */
static void note_verb(struct sql_reader *reader)
{
    const struct sql_place *place = &reader->place;
    if (reader->clues.after_with && reader->clues.after_group &&
        (place->previous == SYM_OPEN || place->previous == SYM_CLOSE ||
         (place->previous_roles & SQL_ROLE_NAME)))
        note_write(reader);
}

static void note_execute(struct sql_reader *reader)
{
    if (!reader->clues.creates || reader->place.previous != SYM_AS || reader->depth > 0)
        return;
    struct sql_cursor name = sql_peek(&reader->cursor);
    if (sql_at_name(&name)) {
        reader->statement->traits |= SQL_RUNS_PREPARED;
        reader->statement->name = name.token;
        sql_advance(reader);
    }
}

/* Returns whether the word in hand can still be a call. */
static bool note_word(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    const char *word = reader->cursor.token.start;
    switch (reader->cursor.symbol) {
    case SYM_INTO:
        note_into(reader);
        break;
    case SYM_FOR:
        note_for(reader);
        break;
    case SYM_WITH:
        note_with(reader);
        break;
    case SYM_ON:
        note_on(reader);
        break;
    case SYM_UPDATE:
    case SYM_DELETE:
        note_verb(reader);
        break;
    case SYM_EXECUTE:
        note_execute(reader);
        break;
    case SYM_JOIN:
        reader->clues.open_joins++;
        break;
    case SYM_OPERATOR_WORD:
        reader->clues.prefix_group = true;
        break;
    case SYM_PG_PREPARED_STATEMENTS:
        statement->traits |= SQL_READS_PREPARED;
        break;
    case SYM_PG_SETTINGS:
        statement->traits |= SQL_READS_READ_ONLY;
        if (reader->place.lead == SYM_UPDATE)
            sql_note_settings_update(reader);
        break;
    default:
        break;
    }
    return reader->cursor.token.start == word && (reader->cursor.roles & SQL_ROLE_ROUTINE);
}

void sql_scan_token(struct sql_reader *reader)
{
    if (reader->cursor.symbol < SYM_WORD || !note_word(reader)) {
        sql_advance(reader);
        return;
    }
    struct sql_cursor name = reader->cursor;
    struct sql_place place = reader->place;
    sql_advance(reader);
    if (reader->cursor.symbol == SYM_OPEN)
        sql_note_call(reader, &name, place);
    else if (place.previous == SYM_DOT &&
             name.symbol == SYM_ADVISORY_LOCK) /* whatever it follows */
        reader->statement->acquires |= SQL_STATE_LOCK;
}

void sql_scan_group(struct sql_reader *reader)
{
    size_t outside = reader->depth;
    if (!sql_accept(reader, "("))
        return;
    while (reader->depth > outside && !sql_at_end(reader))
        sql_scan_token(reader);
}

void sql_scan_rest(struct sql_reader *reader)
{
    while (!sql_at_end(reader))
        sql_scan_token(reader);
}

/* Keeps names with lists of columns from being taken for calls. */
static void read_common_tables(struct sql_reader *reader)
{
    sql_scan_token(reader);
    sql_accept(reader, "recursive");
    do {
        if (!sql_at_name(&reader->cursor))
            return;
        sql_advance(reader);
        sql_skip_group(reader);
        if (!sql_accept(reader, "as"))
            return;
        sql_accept(reader, "not");
        sql_accept(reader, "materialized");
        sql_scan_group(reader);
    } while (sql_accept(reader, ","));
}

void sql_read_query(struct sql_reader *reader)
{
    reader->statement->kind = SQL_READ;
    if (reader->cursor.symbol == SYM_WITH) {
        reader->statement->traits |= SQL_STARTS_WITH_WITH;
        read_common_tables(reader);
        if (sql_at(&reader->cursor, "insert update delete merge"))
            reader->statement->traits |= SQL_PLAIN_WRITE;
    } else if (reader->cursor.symbol == SYM_SELECT) {
        bool whole_statement = reader->read_to == reader->statement->start && !sql_in_body(reader);
        sql_advance(reader);
        enum sql_symbol first = reader->cursor.symbol;
        if (whole_statement && (first == SYM_SET_CONFIG || first == SYM_PG_CATALOG) &&
            sql_only_sets_plain_values(reader->cursor)) {
            reader->statement->kind = SQL_SET;
            reader->clues.plain_settings = true;
        }
    }
    sql_scan_rest(reader);
}
