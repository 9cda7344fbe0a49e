#include "differential/answer.h"

#include "libpq/compat.h"

#include <inttypes.h>
#include <string.h>

enum {
    BIGINT_OID = 20,
    INTEGER_OID = 23,
};

void answer_add(struct outcome *outcome, const char *text)
{
    size_t used = strlen(outcome->answer);
    for (; *text && used + 1 < sizeof outcome->answer; text++)
        outcome->answer[used++] = *text;
    for (; *text; text++)
        outcome->overflow = outcome->overflow * 31 + (unsigned char)*text;
}

void answer_add_bytes(struct outcome *outcome, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        char shown[8] = {bytes[i]};
        if (byte < ' ' || byte > '~' || byte == '<')
            snprintf(shown, sizeof shown, "\\x%02x", byte);
        answer_add(outcome, shown);
    }
}

static void add_escaped(struct outcome *outcome, const char *text)
{
    if (text)
        answer_add_bytes(outcome, text, strlen(text));
}

struct text cell_text(const PGresult *result, int row, int column)
{
    const char *value = PQgetvalue(result, row, column);
    if (PQgetisnull(result, row, column) || PQfformat(result, column) == 0)
        return text_of("%s", PQgetisnull(result, row, column) ? "NULL" : value);
    struct text hexadecimal = {""};
    uint64_t number = 0;
    for (int i = 0; i < PQgetlength(result, row, column); i++) {
        number = number << 8U | (unsigned char)value[i];
        text_append(&hexadecimal, text_of("%02x", (unsigned char)value[i]).text, 2);
    }
    Oid type = PQftype(result, column);
    return type == BIGINT_OID || type == INTEGER_OID ? text_of("%" PRIu64, number) : hexadecimal;
}

/* These columns hold values that differ from run to run. */
static bool is_generated(const char *column)
{
    static const char *const names[] = {"id", "parent_id", "number", "token", "made", "began"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(column, names[i]) == 0)
            return true;
    return false;
}

static void add_shape(struct outcome *outcome, const PGresult *result)
{
    for (int i = 0; i < PQnparams(result); i++)
        answer_add(outcome, text_of(" $%d:%u", i + 1, PQparamtype(result, i)).text);
    for (int i = 0; i < PQnfields(result); i++)
        add_escaped(outcome, text_of(" %s:%u%s", PQfname(result, i), PQftype(result, i),
                                     PQfformat(result, i) ? "b" : "")
                                 .text);
}

static void add_rows(struct outcome *outcome, const PGresult *result)
{
    for (int row = 0; row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result); column++) {
            bool is_marked = is_generated(PQfname(result, column));
            outcome->has_generated |= is_marked;
            answer_add(outcome, column == 0 ? " (" : ", ");
            answer_add(outcome, is_marked ? "<" : "");
            add_escaped(outcome, cell_text(result, row, column).text);
            answer_add(outcome, is_marked ? ">" : "");
        }
        answer_add(outcome, ")");
    }
}

static void add_error(struct outcome *outcome, const PGresult *result, bool has_position)
{
    static const int fields[] = {PG_DIAG_SQLSTATE, PG_DIAG_MESSAGE_PRIMARY,
                                 PG_DIAG_STATEMENT_POSITION};
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    /* pgheal words the lack of an unnamed statement in its own way. */
    size_t count =
        sqlstate && strcmp(sqlstate, "26000") == 0 ? 1 : COUNT_OF(fields) - !has_position;
    for (size_t i = 0; i < count; i++) {
        const char *field = PQresultErrorField(result, fields[i]);
        answer_add(outcome, field ? " " : "");
        add_escaped(outcome, field);
    }
    if (!sqlstate)
        add_escaped(outcome, PQresultErrorMessage(result));
}

void answer_add_result(struct outcome *outcome, const PGresult *result, bool has_position)
{
    ExecStatusType status = PQresultStatus(result);
    answer_add(outcome, "[");
    answer_add(outcome, PQresStatus(status) + strlen("PGRES_"));
    if (status == PGRES_FATAL_ERROR) {
        add_error(outcome, result, has_position);
    } else {
        const char *tag = PQcmdStatus((PGresult *)result);
        answer_add(outcome, *tag ? " " : "");
        answer_add(outcome, tag);
        add_shape(outcome, result);
        add_rows(outcome, result);
    }
    answer_add(outcome, "]");
    if (status == PGRES_SINGLE_TUPLE || status == RESULT_TUPLES_CHUNK)
        outcome->row_mode = status == PGRES_SINGLE_TUPLE ? MODIFIER_SINGLE : MODIFIER_CHUNKED;
}

void answer_note_session(struct outcome *outcome, const PGconn *conn)
{
    static const char *const states[] = {"idle", "active", "in a block", "aborted", "unknown"};
    if (PQstatus(conn) != CONNECTION_OK)
        return;
    /* Version 12 does not reliably report is_superuser after a rollback. */
    snprintf(outcome->session, sizeof outcome->session,
             "%s, version %d/%d, encoding %d, %s, %s, superuser %s",
             states[PQtransactionStatus(conn)], PQprotocolVersion(conn), PQserverVersion(conn),
             PQclientEncoding(conn), PQparameterStatus(conn, "TimeZone"),
             PQparameterStatus(conn, "DateStyle"),
             PQserverVersion(conn) >= 150000 ? PQparameterStatus(conn, "is_superuser") : "unknown");
}
