#include "query/probe.h"

#include "query/columns.h"
#include "session/result.h"

#include <string.h>

enum column {
    EARLIER_XID,
    XID,
    FLUSHED,
    INSERTED,
    CLOCK,
    PID,
    SYNCHRONOUS_COMMIT,
    SHORT_COLUMNS,
    STARTED_AT = SHORT_COLUMNS,
    REPLAYED,
    TIMELINE,
    LONG_COLUMNS,
};

/* The order matters: the id, then the positions, then the time. */
/* clang-format off */
#define OF_THE_TRANSACTION \
    NO_LOAD_BALANCE "SELECT pg_catalog.txid_current_if_assigned(), pg_catalog.txid_current(), " \
    "pg_catalog.pg_current_wal_flush_lsn(), pg_catalog.pg_current_wal_insert_lsn(), " \
    TIME_OF("pg_catalog.clock_timestamp()") ", pg_catalog.pg_backend_pid(), " \
    "pg_catalog.current_setting('synchronous_commit')"
#define OF_THE_SERVER \
    ", " TIME_OF("pg_catalog.pg_postmaster_start_time()") ", pg_catalog.pg_last_wal_replay_lsn(), " \
    "pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_flush_lsn()) " \
    "WHERE NOT pg_catalog.pg_is_in_recovery()"
/* clang-format on */

/* A backend of a primary cannot outlive a restart or a recovery, so its server is known. */
const char *probe_query(const struct identity *identity)
{
    return identity->pooled || identity->server.in_recovery ? OF_THE_TRANSACTION OF_THE_SERVER
                                                            : OF_THE_TRANSACTION;
}

static const char *waiting_level(const char *synchronous_commit)
{
    static const char *const levels[] = {"on", "remote_write", "remote_apply"};
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++)
        if (strcmp(synchronous_commit, levels[i]) == 0)
            return levels[i];
    return NULL;
}

static struct server_state server_of(const struct identity *identity, const struct libpq *pq,
                                     const PGresult *result)
{
    struct server_state server = identity->server;
    if (pq->PQnfields(result) == LONG_COLUMNS)
        server = (struct server_state){.started_at = column_time(pq, result, STARTED_AT),
                                       .tells_replayed = true,
                                       .replayed = column_position(pq, result, REPLAYED),
                                       .timeline = column_timeline(pq, result, TIMELINE)};
    server.flushed = column_position(pq, result, FLUSHED);
    server.inserted = column_position(pq, result, INSERTED);
    server.clock = column_time(pq, result, CLOCK);
    return server;
}

enum probe_answer probe_take(struct probe *probe, struct identity *identity, const struct libpq *pq,
                             const PGresult *result)
{
    int columns = pq->PQnfields(result);
    if (columns != SHORT_COLUMNS && columns != LONG_COLUMNS)
        return PROBE_OTHER_RESULT;
    *probe = (struct probe){0};
    if (!result_has_row(pq, result))
        return identity->server.in_recovery && !identity->pooled ? PROBE_ON_STANDBY
                                                                 : PROBE_NO_EVIDENCE;
    uint32_t pid = (uint32_t)column_number(pq, result, PID);
    if (columns == SHORT_COLUMNS && pid != identity->pid) {
        identity->pooled = true;
        return PROBE_NO_EVIDENCE;
    }
    const char *synchronous_commit = pq->PQgetvalue(result, 0, SYNCHRONOUS_COMMIT);
    *probe =
        (struct probe){column_number(pq, result, XID), !pq->PQgetisnull(result, 0, EARLIER_XID),
                       pid, server_of(identity, pq, result), waiting_level(synchronous_commit)};
    identity->primary = true;
    struct history *history = &identity->history;
    history->may_skip_flush |= strcmp(synchronous_commit, "off") == 0;
    if (server_comeback(&history->primary, &probe->server) == COMEBACK_SAME_SERVER)
        history_note_positions(history, &probe->server);
    return PROBE_TAKEN;
}
