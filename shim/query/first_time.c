#include "query/first_time.h"

#include "query/insert_text.h"
#include "query/read_proof.h"
#include "query/time_readers.h"
#include "sql/moment.h"
#include "sql/span.h"

#include <stdlib.h>
#include <string.h>

#define QUERY_WORDS "select insert update delete merge with values table ("

/* These run nothing but what their text names. */
#define TRANSPARENT_WORDS                                                                          \
    QUERY_WORDS " call copy truncate declare execute explain prepare set notify lock"

#define IDLE_WORDS                                                                                 \
    "begin start commit end rollback abort savepoint release show reset deallocate fetch move "    \
    "close listen unlisten"

static bool leaves_to_default(const struct sql_insert *insert, size_t place)
{
    struct sql_lexer rows = insert->rows, values, value;
    if (place >= insert->width)
        return true;
    while (insert->source == SQL_INSERT_VALUES && sql_insert_next_row(insert, &rows, &values))
        for (size_t i = 0; i <= place && sql_next_item(&values, &value); i++)
            if (i == place && sql_is_default(value))
                return true;
    return false;
}

/* Adds the INSERT with its defaults written out, or nothing if it has none that read the time. */
static bool write_out_defaults(const struct first_time *first, const char *start,
                               const struct sql_insert *insert, struct buffer *sql)
{
    char table[SQL_NAME_SIZE] = "", schema[SQL_NAME_SIZE] = "";
    struct buffer supplies = {0};
    struct time_default found;
    bool can_write = true;
    struct sql_cursor at = sql_cursor_at(insert->table);
    for (; at.symbol != SYM_END_OF_TEXT; sql_move(&at))
        if (at.symbol == SYM_DOT)
            memcpy(schema, table, sizeof schema);
        else
            sql_name_of(at.token, at.lexer.dialect, table);
    for (size_t offset = 0; time_readers_next_default(first, &offset, &found);) {
        if (strcmp(found.table, table) != 0)
            continue;
        can_write &= !*found.schema || *schema || !first->is_path_unsure;
        if (*found.schema && (*schema ? strcmp(found.schema, schema) != 0 : !found.is_visible))
            continue;
        struct supply supply = {
            .column = found.column,
            .place = sql_insert_place(insert, found.column, strtoul(found.ordinal, NULL, 10)),
            .expression = found.expression};
        if (!leaves_to_default(insert, supply.place))
            continue;
        can_write &= sql_insert_has_room(insert, supply.place) &&
                     !(found.has_column_grants && first->is_path_unsure);
        buffer_append(&supplies, &supply, sizeof supply);
    }
    if (supplies.length)
        insert_text_add(sql, start, insert, BUFFER_ITEMS(&supplies, struct supply),
                        BUFFER_COUNT(&supplies, struct supply));
    bool is_written = can_write && !supplies.failed && !sql->failed;
    buffer_free(&supplies);
    return is_written;
}

static void add_end_of_cast(const struct sql_time_reading *reading, struct buffer *sql)
{
    buffer_format(sql, " AS pg_catalog.%s", reading->type);
    if (sql_span_length(reading->precision))
        buffer_format(sql, "(%.*s)", (int)sql_span_length(reading->precision),
                      reading->precision.at);
    buffer_add(sql, ")");
}

/* Adds the text with constants for the time. False if there is a reading that none can stand for.
 * A CASE takes its column's name from the ELSE, and a CAST may stand in FROM as a function does. */
static bool add_with_constants(const char *time, struct sql_lexer text, struct buffer *sql)
{
    struct sql_lexer rest = text;
    struct sql_time_reading reading;
    for (; sql_next_time_reading(&rest, &reading); text = rest) {
        if (!reading.type || !*time)
            return false;
        buffer_append(sql, text.at, (size_t)(reading.span.at - text.at));
        buffer_format(sql, " CAST(CASE WHEN true THEN CAST('%s'::pg_catalog.timestamptz", time);
        add_end_of_cast(&reading, sql);
        buffer_format(sql, " ELSE %.*s END", (int)sql_span_length(reading.span), reading.span.at);
        add_end_of_cast(&reading, sql);
    }
    buffer_append(sql, text.at, sql_span_length(text));
    return true;
}

static bool add_statement(const struct first_time *first, struct sql_lexer text, struct buffer *sql)
{
    struct sql_cursor verb = sql_cursor_at(text);
    struct sql_insert insert;
    if (sql_at(&verb, IDLE_WORDS))
        return buffer_append(sql, text.at, sql_span_length(text));
    bool is_insert = sql_read_insert(text, &insert) && !sql_has_word(insert.tail, "default");
    unsigned uses = time_uses_in(text) & ~(is_insert ? (unsigned)TIME_USE_DEFAULT : 0);
    if (!sql_at(&verb, TRANSPARENT_WORDS) || time_readers_are_named(first, text, uses) ||
        (sql_at(&verb, "copy") && !sql_has_word(text, "stdin to")))
        return false;

    struct buffer written = {0};
    bool is_ready = !is_insert || write_out_defaults(first, text.at, &insert, &written);
    if (written.length)
        text = (struct sql_lexer){written.data, written.data + written.length, text.dialect};
    bool is_added =
        is_ready && add_with_constants(sql_at(&verb, QUERY_WORDS) ? first->text : "", text, sql);
    buffer_free(&written);
    return is_added;
}

static struct sql_lexer body_of(const struct prepared *prepared, struct sql_dialect dialect)
{
    return (struct sql_lexer){prepared->body, prepared->body + strlen(prepared->body),
                              prepared->dialect ? prepared->dialect->lexing : dialect};
}

/* What SQL's EXECUTE runs can be neither told in a longer string, nor changed. */
static bool may_execute(const struct first_time *first, const struct prepared *prepared,
                        struct sql_dialect dialect)
{
    struct buffer sql = {0};
    if (!prepared || !prepared->body)
        return false;
    bool is_unchanged = add_statement(first, body_of(prepared, dialect), &sql) &&
                        strcmp(buffer_text(&sql), prepared->body) == 0;
    buffer_free(&sql);
    return is_unchanged;
}

static bool add_string(struct first_time *first, struct sql_lexer text,
                       const struct prepared *executed, struct buffer *sql)
{
    struct sql_lexer rest = text;
    struct sql_statement statement;
    while (sql_next_statement(&rest, &(struct sql_visitor){0}, &statement)) {
        struct sql_lexer one = {statement.start, statement.start + statement.length, text.dialect};
        buffer_append(sql, text.at, (size_t)(one.at - text.at));
        if ((statement.traits & SQL_RUNS_PREPARED && !may_execute(first, executed, text.dialect)) ||
            !add_statement(first, one, sql))
            return false;
        text.at = one.end;
        executed = NULL;
        first->is_path_unsure |=
            KIND(statement.kind) & (KIND(SQL_SET) | KIND(SQL_RESET_ALL)) && rest.at != rest.end;
        /* The rest of the string belongs to another transaction. */
        if (KIND(statement.kind) & KINDS_ENDING)
            break;
    }
    buffer_append(sql, text.at, sql_span_length(text));
    return !sql->failed;
}

/* Whether it runs SQL that is not at hand. */
static bool is_unreadable(const struct request *request, const struct prepared *prepared)
{
    return !request || (request->kind == REQUEST_EXECUTE && prepared);
}

bool first_time_may_be_copied(const struct copied *copied)
{
    return copied && (copied->is_too_large || copied->data.failed ||
                      sql_data_says_now(buffer_text(&copied->data), copied->data.length));
}

bool first_time_write(struct session *session, PGconn *conn, struct timed_request timed,
                      struct request **substitute)
{
    struct first_time *first = &session->journal.first_time;
    struct source source;
    struct buffer sql = {0};
    *substitute = NULL;
    if (!source_find(&source, session->pq, conn, timed.request, timed.prepared))
        return !is_unreadable(timed.request, timed.prepared);
    /* In such an encoding, the server and pgheal would find other words in a name. */
    bool can_run = source.text.dialect.encoding == SQL_ENCODING_ASCII_SAFE &&
                   !request_passes_now(timed.request) && !first_time_may_be_copied(timed.copied) &&
                   add_string(first, source.text, source.prepared ? NULL : timed.prepared, &sql);
    if (can_run && strcmp(buffer_text(&sql), source.text.at) != 0)
        can_run = source_can_be_sent(&source, session, conn) &&
                  (*substitute = source_with_text(&source, sql.data));
    buffer_free(&sql);
    return can_run;
}
