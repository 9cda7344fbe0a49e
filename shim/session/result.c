#include "session/result.h"

#include "base/digest.h"

#include <stdlib.h>
#include <string.h>

bool result_is_error(const struct libpq *pq, const PGresult *result)
{
    ExecStatusType status = pq->PQresultStatus(result);
    return result && (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE);
}

bool result_field_is(const struct libpq *pq, const PGresult *result, int field, const char *value)
{
    const char *found = pq->PQresultErrorField(result, field);
    return found && strcmp(found, value) == 0;
}

bool result_is_fatal(const struct libpq *pq, const PGresult *result)
{
    /* PgBouncer sends only the field that a server would translate. */
    int field = pq->PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED)
                    ? PG_DIAG_SEVERITY_NONLOCALIZED
                    : PG_DIAG_SEVERITY;
    return result_field_is(pq, result, field, "FATAL") ||
           result_field_is(pq, result, field, "PANIC");
}

bool result_starts_copy(const struct libpq *pq, const PGresult *result)
{
    ExecStatusType status = pq->PQresultStatus(result);
    return status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
}

bool result_is_partial(const struct libpq *pq, const PGresult *result)
{
    int status = (int)pq->PQresultStatus(result);
    return status == PGRES_SINGLE_TUPLE || status == RESULT_TUPLES_CHUNK;
}

bool result_has_row(const struct libpq *pq, const PGresult *result)
{
    return pq->PQntuples(result) > 0;
}

bool result_has_sqlstate(const struct libpq *pq, const PGresult *result, const char *sqlstate)
{
    return result_field_is(pq, result, PG_DIAG_SQLSTATE, sqlstate);
}

bool result_is_cancellation(const struct libpq *pq, const PGresult *result)
{
    return result_has_sqlstate(pq, result, "57014");
}

bool result_is_true(const struct libpq *pq, const PGresult *result, int row, int column)
{
    const char *value = pq->PQgetvalue(result, row, column);
    return value && *value == 't';
}

uint64_t result_hex_number(const struct libpq *pq, const PGresult *result, int column)
{
    const char *value = pq->PQgetvalue(result, 0, column);
    return value ? strtoull(value, NULL, 16) : 0;
}

void result_keep_telling(const struct libpq *pq, PGresult **kept, PGresult *next)
{
    bool keeps_old = result_is_error(pq, *kept);
    pq->PQclear(keeps_old ? next : *kept);
    if (!keeps_old)
        *kept = next;
}

static uint64_t digest_message(const struct libpq *pq, const PGresult *result, uint64_t digest)
{
    static const int fields[] = {PG_DIAG_SQLSTATE, PG_DIAG_MESSAGE_PRIMARY, PG_DIAG_MESSAGE_DETAIL,
                                 PG_DIAG_MESSAGE_HINT};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        digest = digest_text(digest, pq->PQresultErrorField(result, fields[i]));
    return digest;
}

uint64_t result_notice_digest(const struct libpq *pq, const PGresult *notice)
{
    bool is_raised = pq->PQresultErrorField(notice, PG_DIAG_CONTEXT) &&
                     !result_field_is(pq, notice, PG_DIAG_SEVERITY_NONLOCALIZED, "DEBUG") &&
                     !result_field_is(pq, notice, PG_DIAG_SEVERITY_NONLOCALIZED, "LOG");
    return is_raised ? digest_message(pq, notice, 0) : 0;
}

uint64_t result_digest(const struct libpq *pq, PGresult *result, uint64_t digest)
{
    int rows = pq->PQntuples(result), columns = pq->PQnfields(result);
    digest = digest_number(digest, pq->PQresultStatus(result));
    digest = digest_text(digest, pq->PQcmdStatus(result));
    digest = digest_message(pq, result, digest);
    for (int column = 0; column < columns; column++) {
        digest = digest_text(digest, pq->PQfname(result, column));
        digest = digest_number(digest, pq->PQftype(result, column));
    }
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            int length = pq->PQgetlength(result, row, column);
            digest =
                pq->PQgetisnull(result, row, column)
                    ? digest_text(digest, NULL)
                    : digest_bytes(digest, pq->PQgetvalue(result, row, column), (size_t)length);
        }
    }
    return digest;
}
