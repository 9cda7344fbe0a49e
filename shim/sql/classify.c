/* Splits a string into statements, and hands each to the reader for its first word. */
#include "sql/reader.h"

static bool starts_query(enum sql_symbol symbol)
{
    return symbol == SYM_SELECT || symbol == SYM_WITH || symbol == SYM_VALUES ||
           symbol == SYM_TABLE || symbol == SYM_OPEN;
}

static void skip_explain_options(struct sql_reader *reader)
{
    if (reader->cursor.symbol == SYM_OPEN && !starts_query(sql_peek(&reader->cursor).symbol))
        sql_skip_group(reader);
    sql_accept(reader, "analyze analyse");
    sql_accept(reader, "verbose");
}

static void read_prepare(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    sql_advance(reader);
    reader->clues.stored = true;
    if (sql_at(&reader->cursor, "transaction") && sql_peek(&reader->cursor).symbol == SYM_STRING) {
        statement->kind = SQL_PREPARE_TRANSACTION;
        sql_advance(reader);
        sql_advance(reader);
        if (!sql_at_end(reader))
            statement->traits |= SQL_MALFORMED;
        return;
    }
    if (!sql_accept_name(reader))
        return;
    /* The type of a parameter may be a domain. */
    reader->clues.stored = reader->clues.reaches_nothing = false;
    sql_skip_group(reader);
    reader->clues.stored = true;
    if (sql_accept(reader, "as") && !sql_at_end(reader)) {
        statement->kind = SQL_PREPARE;
        statement->body = reader->cursor.token.start;
    }
}

static void read_execute(struct sql_reader *reader)
{
    sql_advance(reader);
    if (sql_accept_name(reader)) {
        reader->statement->kind = SQL_EXECUTE;
        reader->statement->traits |= SQL_RUNS_PREPARED;
    }
    sql_scan_rest(reader);
}

static void read_deallocate(struct sql_reader *reader)
{
    sql_advance(reader);
    struct sql_cursor next = sql_peek(&reader->cursor);
    if (!sql_at_terminator(&next))
        sql_accept(reader, "prepare");
    if (sql_accept(reader, "all"))
        reader->statement->kind = SQL_DEALLOCATE_ALL;
    else if (sql_accept_name(reader))
        reader->statement->kind = SQL_DEALLOCATE;
}

static void read_discard(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    sql_advance(reader);
    if (sql_accept(reader, "all")) {
        statement->kind = SQL_DISCARD_ALL;
        statement->releases |=
            SQL_STATE_LOCK | SQL_STATE_TEMP | SQL_STATE_CURSOR | SQL_STATE_LISTEN;
    } else if (sql_accept(reader, "temp temporary")) {
        statement->releases |= SQL_STATE_TEMP;
    }
}

static void read_call(struct sql_reader *reader)
{
    reader->statement->kind = SQL_CALL;
    sql_advance(reader);
    while (sql_at_name(&reader->cursor)) {
        reader->statement->name = reader->cursor.token;
        sql_scan_token(reader);
        if (!sql_accept(reader, "."))
            break;
    }
    sql_scan_rest(reader);
}

/* Returns whether what is copied is a table, or a query that only reads. */
static bool read_copy_source(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    bool is_table = reader->cursor.symbol != SYM_OPEN;
    statement->kind =
        is_table || starts_query(sql_peek(&reader->cursor).symbol) ? SQL_READ : SQL_WRITE;
    sql_scan_group(reader);
    struct sql_cursor direction = reader->cursor;
    while (!sql_at_terminator(&direction) && !sql_at(&direction, "to from"))
        sql_move(&direction);
    if (sql_at(&direction, "from"))
        reader->clues.names_are = SQL_MENTION_INSERTED;
    while (!sql_at_end(reader) && !sql_at(&reader->cursor, "to from"))
        sql_advance(reader);
    reader->clues.names_are = SQL_MENTION_NAME;
    return statement->kind == SQL_READ;
}

/* Expressions stand only in the query and after WHERE. */
static void read_copy(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    sql_advance(reader);
    bool reads = read_copy_source(reader);
    statement->kind = SQL_COPY;
    /* The server takes either of these two words for the client, in both directions. */
    if (sql_accept_phrase(reader, "to", "stdout stdin"))
        statement->traits |= reads ? SQL_COPIES_OUT : 0;
    else if (sql_accept_phrase(reader, "from", "stdin stdout"))
        statement->traits |= SQL_COPIES_IN;
    else if (sql_accept(reader, "to") || sql_accept_phrase(reader, "from", "program"))
        statement->traits |= SQL_IRREVOCABLE;
    while (!sql_at_end(reader) && !sql_at(&reader->cursor, "where"))
        sql_advance(reader);
    sql_scan_rest(reader);
}

static void read_plain_write(struct sql_reader *reader)
{
    reader->statement->kind = SQL_WRITE;
    if (!sql_at(&reader->cursor, "notify truncate"))
        sql_mention(reader, SQL_MENTION_EVENT, "");
    if (sql_at(&reader->cursor, "truncate refresh"))
        reader->statement->traits |= SQL_REWRITES_TABLE;
    if (sql_accept(reader, "truncate"))
        reader->clues.names_are = SQL_MENTION_TRUNCATED;
    else if (sql_accept(reader, "refresh"))
        reader->clues.names_are = SQL_MENTION_DEFINED;
    else
        reader->clues.stored = true;
}

static void read_declare(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    statement->kind = SQL_READ;
    sql_scan_rest(reader);
    statement->traits |= SQL_DECLARES | (statement->kind == SQL_READ ? SQL_DECLARES_READ : 0);
    statement->kind = SQL_OTHER;
}

/* Each reader may stop early, where nothing in the rest can run. */
static void read_by_first_word(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    switch (reader->cursor.symbol) {
    case SYM_INSERT:
    case SYM_UPDATE:
    case SYM_DELETE:
    case SYM_MERGE:
        statement->kind = SQL_WRITE;
        statement->traits |= SQL_PLAIN_WRITE;
        sql_scan_rest(reader);
        break;
    case SYM_PLAIN_WRITE:
        read_plain_write(reader);
        break;
    case SYM_MAINTENANCE:
        if (sql_at(&reader->cursor, "reindex"))
            sql_mention(reader, SQL_MENTION_EVENT, "");
        reader->clues.names_are = SQL_MENTION_DEFINED;
        break;
    case SYM_ABORT:
    case SYM_BEGIN:
    case SYM_COMMIT:
    case SYM_END:
    case SYM_RELEASE:
    case SYM_ROLLBACK:
    case SYM_SAVEPOINT:
    case SYM_START:
        sql_read_transaction_control(reader);
        break;
    case SYM_SET:
        sql_read_set(reader);
        break;
    case SYM_RESET:
        sql_read_reset(reader);
        break;
    case SYM_SHOW:
        sql_read_show(reader);
        break;
    case SYM_PREPARE:
        read_prepare(reader);
        break;
    case SYM_EXECUTE:
        read_execute(reader);
        break;
    case SYM_DEALLOCATE:
        read_deallocate(reader);
        break;
    case SYM_DISCARD:
        read_discard(reader);
        break;
    case SYM_CALL:
        read_call(reader);
        break;
    case SYM_COPY:
        read_copy(reader);
        break;
    case SYM_DO:
        sql_read_do(reader);
        break;
    case SYM_CREATE:
        sql_read_create(reader);
        break;
    case SYM_ALTER:
        sql_read_alter(reader);
        break;
    case SYM_DROP:
        sql_read_drop(reader);
        break;
    case SYM_LOCK:
        statement->acquires |= SQL_STATE_TRANSACTION_LOCK;
        break;
    case SYM_LOAD:
        statement->acquires |= SQL_STATE_LIBRARY;
        break;
    case SYM_LISTEN:
        statement->acquires |= SQL_STATE_LISTEN;
        break;
    case SYM_UNLISTEN:
        statement->releases |= SQL_STATE_LISTEN;
        break;
    case SYM_CLOSE_CURSOR:
        statement->traits |= SQL_USES_CURSOR;
        statement->releases |= SQL_STATE_CURSOR;
        break;
    default:
        if (sql_at(&reader->cursor, "declare"))
            read_declare(reader);
        else if (sql_at(&reader->cursor, "fetch move"))
            statement->traits |= SQL_USES_CURSOR;
        else if (sql_at(&reader->cursor, "import"))
            sql_mention(reader, SQL_MENTION_EVENT, "");
        sql_scan_rest(reader);
        break;
    }
}

static bool reaches_nothing(enum sql_symbol first)
{
    switch (first) {
    case SYM_ABORT:
    case SYM_BEGIN:
    case SYM_CLOSE_CURSOR:
    case SYM_COMMIT:
    case SYM_DEALLOCATE:
    case SYM_DISCARD:
    case SYM_END:
    case SYM_LISTEN:
    case SYM_PREPARE:
    case SYM_RELEASE:
    case SYM_RESET:
    case SYM_ROLLBACK:
    case SYM_SAVEPOINT:
    case SYM_SET:
    case SYM_SHOW:
    case SYM_START:
    case SYM_UNLISTEN:
        return true;
    default:
        return false;
    }
}

void sql_read_statement(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    bool explained = reader->cursor.symbol == SYM_EXPLAIN;
    if (explained) {
        sql_advance(reader);
        skip_explain_options(reader);
    }
    if (sql_has_hole(reader, reader->cursor.token))
        statement->traits |= SQL_UNREADABLE;

    reader->clues.reaches_nothing = reaches_nothing(reader->cursor.symbol);
    if (starts_query(reader->cursor.symbol))
        sql_read_query(reader);
    else if (!explained ||
             sql_at(&reader->cursor, "insert update delete merge create refresh execute"))
        read_by_first_word(reader);
    else
        sql_scan_rest(reader);
    sql_skip_rest(reader);

    if (explained)
        statement->traits &= ~(unsigned)SQL_FORM_TRAITS;
    if (explained && statement->kind == SQL_EXECUTE)
        statement->kind = SQL_WRITE;
    if (reader->clues.temporary && !reader->clues.transient)
        statement->acquires |= SQL_STATE_TEMP;
}

bool sql_next_statement(struct sql_lexer *lexer, const struct sql_visitor *visitor,
                        struct sql_statement *statement)
{
    static const struct sql_visitor nobody;
    if (lexer->at == lexer->end)
        return false;
    struct sql_reader reader;
    reader.cursor = sql_cursor_at(*lexer);
    reader.scope = (struct sql_scope){.visitor = visitor ? visitor : &nobody};
    while (reader.cursor.symbol == SYM_SEMICOLON)
        sql_move(&reader.cursor);
    bool found = reader.cursor.symbol != SYM_END_OF_TEXT;
    if (found) {
        sql_begin_statement(&reader, statement);
        sql_read_statement(&reader);
        sql_note_fields(&reader);
        statement->length = (size_t)(reader.read_to - statement->start);
    }
    lexer->at = reader.cursor.lexer.at;
    return found;
}
