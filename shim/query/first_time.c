#include "query/first_time.h"

#include "query/insert_text.h"
#include "query/read_proof.h"
#include "query/time_readers.h"
#include "sql/moment.h"
#include "sql/span.h"

#include <stdlib.h>
#include <string.h>

#define QUERY_WORDS "select insert update delete merge with values table ("

#define RETURNING_WORDS "select with values table ( call declare"

/* These run nothing but what their text names. */
#define TRANSPARENT_WORDS                                                                          \
    QUERY_WORDS " call copy truncate declare execute explain prepare set notify lock"

#define IDLE_WORDS                                                                                 \
    "begin start commit end rollback abort savepoint release show reset deallocate fetch move "    \
    "close listen unlisten"

static unsigned uses_in(struct sql_lexer text)
{
    static const struct {
        const char *words;
        unsigned uses;
    } verbs[] = {
        {"insert copy merge default", TIME_USE_INSERT | TIME_USE_DEFAULT},
        {"delete merge", TIME_USE_DELETE},
        {"update merge", TIME_USE_UPDATE},
        {"truncate", TIME_USE_TRUNCATE},
    };
    unsigned uses = TIME_USE_MENTION;
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (sql_has_word(text, verbs[i].words))
            uses |= verbs[i].uses;
    return uses;
}

static bool names_reader(const struct first_time *first, struct sql_lexer text, unsigned uses)
{
    char name[SQL_NAME_SIZE];
    if (time_readers_uses(first, TIME_READER_UNNAMED))
        return true;
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT; sql_move(&at))
        if (at.symbol >= SYM_WORD &&
            (!sql_name_of(at.token, text.dialect, name) || time_readers_uses(first, name) & uses))
            return true;
    return false;
}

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
        can_write &= sql_insert_has_room(insert, supply.place);
        buffer_append(&supplies, &supply, sizeof supply);
    }
    if (supplies.length)
        insert_text_add(sql, start, insert, BUFFER_ITEMS(&supplies, struct supply),
                        BUFFER_COUNT(&supplies, struct supply));
    bool is_written = can_write && !supplies.failed && !sql->failed;
    buffer_free(&supplies);
    return is_written;
}

/* Adds the text with constants for the time. False if there is a reading that none can stand for.
 */
static bool add_with_constants(const char *time, struct sql_lexer text, struct buffer *sql)
{
    struct sql_time_scan scan = {.rest = text};
    struct sql_time_reading reading;
    for (; sql_next_time_reading(&scan, &reading); text.at = reading.span.end) {
        if (!reading.type || !*time)
            return false;
        buffer_append(sql, text.at, (size_t)(reading.span.at - text.at));
        buffer_format(sql, " CAST('%s'::pg_catalog.timestamptz AS pg_catalog.%s", time,
                      reading.type);
        if (sql_span_length(reading.precision))
            buffer_format(sql, "(%.*s)", (int)sql_span_length(reading.precision),
                          reading.precision.at);
        buffer_add(sql, ")");
    }
    buffer_append(sql, text.at, sql_span_length(text));
    return true;
}

static bool has_name(struct sql_lexer text, const char *wanted)
{
    char name[SQL_NAME_SIZE];
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT; sql_move(&at))
        if (at.symbol >= SYM_WORD && sql_name_of(at.token, text.dialect, name) &&
            strcmp(name, wanted) == 0)
            return true;
    return false;
}

static bool returns_default(const struct first_time *first, struct sql_lexer text)
{
    struct time_default found;
    struct sql_cursor at = sql_cursor_at(text);
    while (at.symbol != SYM_END_OF_TEXT && !sql_at(&at, "returning"))
        sql_move(&at);
    if (at.symbol == SYM_END_OF_TEXT || !(uses_in(text) & TIME_USE_DEFAULT))
        return false;
    bool returns_all = false;
    for (struct sql_cursor item = at; item.symbol != SYM_END_OF_TEXT; sql_move(&item))
        returns_all |= sql_at(&item, "*");
    for (size_t offset = 0; time_readers_next_default(first, &offset, &found);)
        if ((returns_all || has_name(at.lexer, found.column)) && has_name(text, found.table))
            return true;
    return false;
}

static bool may_return_time(const struct first_time *first, struct sql_lexer text)
{
    struct sql_cursor verb = sql_cursor_at(text);
    struct sql_time_reading reading;
    if (!sql_at(&verb, RETURNING_WORDS) && !sql_has_word(text, "returning stdout"))
        return false;
    return sql_next_time_reading(&(struct sql_time_scan){.rest = text}, &reading) ||
           names_reader(first, text, TIME_USE_MENTION) || returns_default(first, text);
}

static bool add_statement(const struct first_time *first, struct sql_lexer text, struct buffer *sql)
{
    struct sql_cursor verb = sql_cursor_at(text);
    struct sql_insert insert;
    if (sql_at(&verb, IDLE_WORDS))
        return buffer_append(sql, text.at, sql_span_length(text));
    if (first->rule == FIRST_TIME_HIDDEN)
        return !may_return_time(first, text) && buffer_append(sql, text.at, sql_span_length(text));
    bool is_insert = sql_read_insert(text, &insert) && !sql_has_word(insert.tail, "default");
    unsigned uses = uses_in(text) & ~(is_insert ? (unsigned)TIME_USE_DEFAULT : 0);
    if (!sql_at(&verb, TRANSPARENT_WORDS) || names_reader(first, text, uses))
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

/* What SQL's EXECUTE runs can be neither told in a longer string, nor changed. */
static bool may_execute(const struct first_time *first, const struct prepared *prepared,
                        struct sql_dialect dialect)
{
    struct buffer sql = {0};
    if (!prepared || !prepared->body)
        return false;
    struct sql_lexer body = {prepared->body, prepared->body + strlen(prepared->body),
                             prepared->dialect ? prepared->dialect->lexing : dialect};
    bool is_unchanged =
        add_statement(first, body, &sql) && strcmp(buffer_text(&sql), prepared->body) == 0;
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

enum reason first_time_adapt(struct session *session, PGconn *conn, const struct request *request,
                             const struct prepared *prepared, struct request **substitute)
{
    struct first_time *first = &session->journal.first_time;
    struct source source;
    struct buffer sql = {0};
    *substitute = NULL;
    if (!source_find(&source, session->pq, conn, request, prepared))
        return !request || (request->kind == REQUEST_EXECUTE && prepared) ? REASON_GENERATED_VALUE
                                                                          : REASON_NONE;
    /* In such an encoding, the server and pgheal would find other words in a name. */
    bool is_clear =
        source.text.dialect.encoding == SQL_ENCODING_ASCII_SAFE && !request_passes_now(request);
    bool can_run = (is_clear || first->rule == FIRST_TIME_HIDDEN) &&
                   add_string(first, source.text, source.prepared ? NULL : prepared, &sql);
    if (can_run && strcmp(buffer_text(&sql), source.text.at) != 0)
        can_run = source_can_be_sent(&source, session, conn) &&
                  (*substitute = source_with_text(&source, sql.data));
    buffer_free(&sql);
    return can_run ? REASON_NONE : REASON_GENERATED_VALUE;
}

enum reason first_time_admit(struct session *session, PGconn *conn, const struct request *request,
                             const struct plan *plan, struct request **substitute)
{
    *substitute = NULL;
    /* An aborted transaction runs nothing until it is rolled back. */
    if (session->transaction.aborted && plan->outline.statements == 1)
        return REASON_NONE;
    return first_time_adapt(session, conn, request, plan_prepared(plan, EFFECT_USE), substitute);
}
