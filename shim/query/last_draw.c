#include "query/last_draw.h"

#include "session/result.h"
#include "session/source.h"
#include "sql/generated.h"
#include "sql/insert.h"
#include "sql/span.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#define EQUALS " OPERATOR(pg_catalog.=) "
#define SQLSTATE "PH001"

/* INFO reaches the client whatever client_min_messages is. */
#define TELL "RAISE INFO USING ERRCODE = '" SQLSTATE "', MESSAGE = pg_catalog.lastval()"

/* clang-format off */
/* The table's own sequence, if its currval is that number. The table's name follows in hex. */
#define OWN_SEQUENCE \
    ", DETAIL = (SELECT CASE WHEN pg_catalog.currval(objid)" EQUALS "pg_catalog.lastval() THEN " \
    "objid END FROM pg_catalog.pg_depend JOIN pg_catalog.pg_sequence ON seqrelid" EQUALS "objid " \
    "WHERE classid" EQUALS "'1259' AND refclassid" EQUALS "'1259' AND refobjid" EQUALS \
    "pg_catalog.to_regclass(pg_catalog.convert_from(pg_catalog.decode('"
#define END_OF_NAME "', 'hex'), pg_catalog.pg_client_encoding())) LIMIT 1)"

/* A deferred trigger runs after the number was read, and may have drawn another. */
#define NOTHING_IS_DEFERRED \
    "NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgdeferrable AND " \
    "tgfoid OPERATOR(pg_catalog.>=) '16384')"
/* clang-format on */

enum {
    /* INSERTs that are watched. A new worker has shown no habit, and its first may meet a loss. */
    FIRST_CREDIT = 8,
    CREDIT_PER_READ = 1000,
    /* A rollback draws nothing either, but may take away the sequence, or the role that reads it.
     */
    KINDS_KEEPING_NUMBER = KINDS_PREPARING | KIND(SQL_BEGIN) | KIND(SQL_SAVEPOINT) |
                           KIND(SQL_RELEASE) | KIND(SQL_COMMIT) | KIND(SQL_SHOW),
};

static atomic_int credit = FIRST_CREDIT;
static atomic_bool has_habit; /* the process has asked for such a number */

struct number_read {
    struct source source;
    enum sql_sequence_call call;
    struct sql_lexer text;
    struct sql_lexer sequence;
};

static bool find_statement(struct planned_request planned, struct source *source,
                           struct sql_lexer *text)
{
    struct sql_statement statement;
    if (planned.plan->outline.statements != 1 ||
        !source_find(source, planned.session->pq, planned.conn, planned.request,
                     plan_prepared(planned.plan, EFFECT_USE)))
        return false;
    *text = source->text;
    if (!sql_next_statement(text, &(struct sql_visitor){0}, &statement))
        return false;
    *text = (struct sql_lexer){statement.start, statement.start + statement.length, text->dialect};
    return true;
}

static bool find_read(struct planned_request planned, struct number_read *read)
{
    if (planned.plan->outline.kinds != KIND(SQL_READ) ||
        !observation_calls_sequence(planned.plan) ||
        !find_statement(planned, &read->source, &read->text))
        return false;
    read->call = sql_read_sequence_select(read->text, &read->sequence);
    return read->call == SQL_SEQUENCE_CURRVAL || read->call == SQL_SEQUENCE_LASTVAL;
}

/* A commit ends a local role. */
static bool keeps_number(struct planned_request planned)
{
    const struct session *session = planned.session;
    unsigned kinds = planned.plan->outline.kinds;
    return !(kinds & ~KINDS_KEEPING_NUMBER) &&
           !(kinds & KIND(SQL_COMMIT) && session->journal.may_have_set);
}

void last_draw_note(struct planned_request planned, bool is_pipelined)
{
    struct number_read read;
    bool is_read = find_read(planned, &read);
    if (is_read) {
        credit = CREDIT_PER_READ;
        has_habit = true;
    }
    /* In a pipeline the plan may not know what a prepared statement does. */
    if (is_pipelined || (!is_read && !keeps_number(planned)))
        planned.session->last_draw = (struct last_draw){0};
}

bool last_draw_ask(struct planned_request planned, struct buffer *sql)
{
    struct source source;
    struct sql_lexer text;
    struct sql_insert insert;
    /* The query of a held cursor runs at the commit. */
    if (credit <= 0 || (!has_habit && planned.session->transaction.in_block) ||
        planned.session->acquired & SQL_STATE_CURSOR ||
        !outline_is_single(&planned.plan->outline, SQL_PLAIN_WRITE) ||
        !find_statement(planned, &source, &text) || !sql_read_insert(text, &insert) ||
        sql_has_word(insert.tail, "returning"))
        return false;
    credit--;
    buffer_add(sql, "DO $$BEGIN " TELL "; " TELL OWN_SEQUENCE);
    for (const char *at = insert.table.at; at < insert.table.end; at++)
        buffer_format(sql, "%02x", (unsigned char)*at);
    buffer_add(sql, END_OF_NAME "; EXCEPTION WHEN OTHERS THEN END$$");
    return !sql->failed;
}

bool last_draw_take(struct last_draw *draw, const struct libpq *pq, const PGresult *notice)
{
    const char *value = pq->PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    const char *sequence = pq->PQresultErrorField(notice, PG_DIAG_MESSAGE_DETAIL);
    if (!value || !result_has_sqlstate(pq, notice, SQLSTATE))
        return false;
    *draw = (struct last_draw){.value = strtoll(value, NULL, 10),
                               .sequence = sequence ? (Oid)strtoul(sequence, NULL, 10) : 0,
                               .is_known = true};
    return true;
}

/* A number of an unknown sequence will not do: that may since have been dropped or revoked. */
bool last_draw_covers(struct planned_request planned)
{
    struct number_read read;
    const struct last_draw *draw = &planned.session->last_draw;
    return draw->is_known && draw->sequence && find_read(planned, &read);
}

/* Where the number is in doubt, the program's own call runs, and its failure is the loss. A CASE
 * takes its column's name from the ELSE. */
struct request *last_draw_answer(struct planned_request planned)
{
    const struct last_draw *draw = &planned.session->last_draw;
    struct number_read read;
    struct buffer sql = {0};
    if (!find_read(planned, &read) ||
        !source_can_be_sent(&read.source, planned.session, planned.conn))
        return NULL;
    const char *call = sql_cursor_at(read.text).lexer.at, *call_end = read.sequence.end + 1;
    buffer_append(&sql, read.source.text.at, (size_t)(call - read.source.text.at));
    buffer_format(&sql,
                  " (CASE WHEN " NOTHING_IS_DEFERRED
                  " AND pg_catalog.has_sequence_privilege('%u'::pg_catalog.oid, 'USAGE, SELECT')",
                  draw->sequence);
    if (read.call == SQL_SEQUENCE_CURRVAL)
        buffer_format(&sql, " AND (%.*s\n)::pg_catalog.regclass" EQUALS "'%u'::pg_catalog.oid",
                      (int)sql_span_length(read.sequence), read.sequence.at, draw->sequence);
    buffer_format(&sql, " THEN '%" PRId64 "' ELSE %.*s END)%s", draw->value, (int)(call_end - call),
                  call, call_end);
    struct request *request = sql.failed ? NULL : source_with_text(&read.source, sql.data);
    buffer_free(&sql);
    return request;
}
