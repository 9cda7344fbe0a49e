#include "query/identity.h"

#include "base/hash.h"
#include "session/literal.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>

enum column {
    DATABASE,
    ROLE,
    IN_RECOVERY,
    SEARCH_PATH,
    CLUSTER,
    PID,
    CLOCK,
    SERVER_START,
    STATISTICS_RESET,
    CAN_PROBE,
};

/* clang-format off */
#define BASICS \
    "SELECT pg_catalog.current_database(), session_user, pg_catalog.pg_is_in_recovery(), " \
    "pg_catalog.current_setting('search_path'), "
#define SYSTEM_IDENTIFIER "(pg_catalog.pg_control_system()).system_identifier"

/* A probe that fails would abort the program's transaction, so its functions are tried here, and
 * must be open to whichever role the session takes on. */
#define BACKEND \
    ", " HEX_OF("int4", "pg_catalog.pg_backend_pid()") \
    ", " HEX_OF_TIME("pg_catalog.clock_timestamp()") \
    ", " HEX_OF_TIME("pg_catalog.pg_postmaster_start_time()") \
    ", " HEX_OF_TIME("pg_catalog.pg_stat_get_bgwriter_stat_reset_time()") \
    ", (SELECT pg_catalog.bool_and(pg_catalog.has_function_privilege('public', oid, 'EXECUTE')) " \
    "FROM pg_catalog.pg_proc WHERE proname OPERATOR(pg_catalog.=) ANY ('{txid_current," \
    "pg_current_wal_flush_lsn,pg_current_wal_insert_lsn,pg_last_wal_replay_lsn,pg_walfile_name," \
    "pg_backend_pid,pg_postmaster_start_time,pg_is_in_recovery,clock_timestamp,current_setting}'))" \
    ", pg_catalog.pg_last_wal_replay_lsn(), CASE WHEN NOT pg_catalog.pg_is_in_recovery() " \
    "THEN pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_insert_lsn()) END"
/* clang-format on */

void identity_init(struct identity *identity, const struct libpq *pq, PGconn *conn, bool backend)
{
    const char *standby = pq->PQparameterStatus(conn, "in_hot_standby");
    const char *version = pq->PQparameterStatus(conn, "server_version");
    /* PgBouncer's console hangs up on a long query that it does not know. */
    backend &= !version || !strstr(version, "/bouncer");
    *identity = (struct identity){.detail = IDENTITY_CLUSTER | (backend ? IDENTITY_BACKEND : 0),
                                  .primary = standby && strcmp(standby, "off") == 0};
}

const char *identity_query(const struct identity *identity)
{
    switch (identity->detail) {
    case IDENTITY_CLUSTER | IDENTITY_BACKEND:
        return BASICS SYSTEM_IDENTIFIER BACKEND;
    case IDENTITY_BACKEND:
        return BASICS "NULL" BACKEND;
    case IDENTITY_CLUSTER:
        return BASICS SYSTEM_IDENTIFIER;
    default:
        return BASICS "NULL";
    }
}

static void take_backend(struct identity *identity, const struct libpq *pq, PGconn *conn,
                         const PGresult *result)
{
    identity->backend = (struct backend_process){result_hex_number(pq, result, PID),
                                                 result_hex_number(pq, result, CLOCK),
                                                 result_hex_number(pq, result, SERVER_START)};
    identity->statistics_reset = result_hex_number(pq, result, STATISTICS_RESET);
    identity->can_probe = result_is_true(pq, result, 0, CAN_PROBE);
    identity->pooled = identity->backend.pid != (uint64_t)pq->PQbackendPID(conn);
}

void identity_take(struct identity *identity, const struct libpq *pq, PGconn *conn,
                   const PGresult *result)
{
    int last_column = identity->detail & IDENTITY_BACKEND ? CAN_PROBE : CLUSTER;
    if (result_is_cancellation(pq, result))
        return;
    if (!result_has_row(pq, result) || pq->PQnfields(result) <= last_column) {
        identity->known = --identity->detail == IDENTITY_NOTHING;
        return;
    }
    identity->known = true;
    identity->login = hash_text(hash_text(HASH_START, pq->PQgetvalue(result, 0, DATABASE)),
                                pq->PQgetvalue(result, 0, ROLE));
    identity->primary = !result_is_true(pq, result, 0, IN_RECOVERY);
    identity->search_path = strdup(pq->PQgetvalue(result, 0, SEARCH_PATH));
    identity->cluster = (uint64_t)strtoll(pq->PQgetvalue(result, 0, CLUSTER), NULL, 10);
    if (identity->detail & IDENTITY_BACKEND)
        take_backend(identity, pq, conn, result);
}

enum reason identity_compare(const struct identity *expected, const struct identity *found,
                             bool any_cluster)
{
    if (expected->login && expected->login != found->login)
        return found->login ? REASON_OTHER_DATABASE : REASON_UNIDENTIFIED;
    if (expected->cluster && expected->cluster != found->cluster && !any_cluster)
        return REASON_OTHER_CLUSTER;
    return REASON_NONE;
}

void identity_free(struct identity *identity)
{
    free(identity->search_path);
    identity->search_path = NULL;
}
