#include "query/outcome.h"

#include "query/columns.h"
#include "session/result.h"

#include <inttypes.h>
#include <string.h>

/* Bytes of WAL that each of these takes at least. */
enum {
    CHECKPOINT_RECORD = 104,
    COMMIT_RECORD = 32,
    BLOCK_REFERENCE = 8,
};

enum {
    PREFETCH_STATISTICS_SINCE = 150000
};

/* Each question begins with whether synchronous standbys are named. */
enum column {
    HAS_STANDBYS,
    STATUS,
    KEPT_THE_ID = STATUS,
    WAS_THE_FIRST,
};

#define QUESTION                                                                                   \
    TO_THE_PRIMARY "SET LOCAL search_path = pg_catalog; "                                          \
                   "SELECT current_setting('synchronous_standby_names') <> '', "

/* A pooler may give each statement to another server. There is then no row, and no error. */
static void add_server_condition(struct buffer *sql, const struct server_state *server)
{
    buffer_format(sql,
                  " WHERE NOT pg_is_in_recovery() AND timestamptz_send(pg_postmaster_start_time()) "
                  "= int8send(%" PRId64
                  ") AND coalesce(pg_last_wal_replay_lsn() - '0/0'::pg_lsn, 0) "
                  "= %" PRIu64,
                  server->started_at, server->replayed);
}

bool outcome_is_known_to(const struct probe *probe, const struct server_state *server)
{
    enum comeback comeback = server_comeback(&probe->server, server);
    bool was_second_primary = comeback == COMEBACK_PROMOTION && server->primary_since &&
                              server->primary_since < probe->server.clock;
    return comeback != COMEBACK_UNKNOWN && !was_second_primary && server->started_at &&
           server->tells_replayed;
}

void outcome_add_question(struct buffer *sql, const struct probe *probe,
                          const struct server_state *server)
{
    buffer_format(sql, QUESTION "txid_status(%" PRIu64 ")", probe->xid);
    add_server_condition(sql, server);
}

static enum outcome committed(const struct probe *probe, const struct libpq *pq,
                              const PGresult *answer)
{
    return probe->synchronous_commit && result_is_true(pq, answer, 0, HAS_STANDBYS)
               ? OUTCOME_UNREPLICATED
               : OUTCOME_COMMITTED;
}

/* The standby has replayed beyond the probe, so it saw the id, and will not give it out again. But
 * the old primary could have, had it crashed first and lost the id. It cannot have lost what it had
 * flushed, and its recovery and another's commit would have taken room in the WAL. */
static bool promotion_kept_the_id(const struct probe *probe, const struct server_state *server)
{
    const struct server_state *old = &probe->server;
    return probe->had_xid && server_replayed_from(old, server) &&
           (old->flushed >= old->inserted ||
            server->replayed - old->flushed < CHECKPOINT_RECORD + COMMIT_RECORD);
}

enum outcome outcome_judge(const struct probe *probe, const struct server_state *server,
                           const struct libpq *pq, const PGresult *answer)
{
    if (result_has_sqlstate(pq, answer, "22023")) /* an id that it has yet to give out */
        return OUTCOME_ABSENT;
    if (!result_has_row(pq, answer))
        return OUTCOME_UNKNOWN;

    const char *status = pq->PQgetvalue(answer, 0, STATUS);
    bool has_recovered = server->replayed && server->replayed != probe->server.replayed;
    if (strcmp(status, "aborted") == 0 ||
        (has_recovered && server->replayed <= probe->server.inserted))
        return OUTCOME_ABSENT;
    if (strcmp(status, "in progress") == 0)
        return OUTCOME_PENDING;
    if (strcmp(status, "committed") != 0)
        return OUTCOME_UNKNOWN;
    switch (server_comeback(&probe->server, server)) {
    case COMEBACK_SAME_SERVER:
    case COMEBACK_CLEAN_RESTART:
        return committed(probe, pq, answer);
    case COMEBACK_CRASH:
        return has_recovered ? OUTCOME_CRASHED : OUTCOME_UNKNOWN;
    case COMEBACK_PROMOTION:
        return promotion_kept_the_id(probe, server) ? committed(probe, pq, answer)
                                                    : OUTCOME_UNKNOWN;
    default:
        return OUTCOME_UNKNOWN;
    }
}

/* An earlier recovery would have ended in a checkpoint beyond what was flushed at the probe. All
 * that the last one replayed would then fit between there and its end, with that checkpoint and a
 * commit. There is no row once a later checkpoint has replaced the one that ended the last. */
void outcome_add_crash_question(struct buffer *sql, const struct probe *probe,
                                const struct server_state *server, int server_version)
{
    const char *blocks_replayed = server_version < PREFETCH_STATISTICS_SINCE
                                      ? "0"
                                      : "(SELECT prefetch + hit + skip_init + skip_new + skip_fpw "
                                        "+ skip_rep FROM pg_stat_recovery_prefetch)";
    buffer_format(sql,
                  QUESTION "(split_part(next_xid, ':', 1)::int8 << 32) + "
                           "split_part(next_xid, ':', 2)::int8 > %" PRIu64 ", %" PRIu64
                           " < %d + %d * %s FROM pg_control_checkpoint()",
                  probe->xid, server->replayed - probe->server.flushed,
                  CHECKPOINT_RECORD + COMMIT_RECORD, BLOCK_REFERENCE, blocks_replayed);
    add_server_condition(sql, server);
    buffer_format(sql, " AND redo_lsn - pg_last_wal_replay_lsn() BETWEEN 0 AND %d",
                  CHECKPOINT_RECORD - 1);
}

enum outcome outcome_judge_crash(const struct probe *probe, const struct libpq *pq,
                                 const PGresult *answer)
{
    if (!result_has_row(pq, answer))
        return OUTCOME_UNKNOWN;
    if (!result_is_true(pq, answer, 0, KEPT_THE_ID))
        return OUTCOME_ABSENT;
    return result_is_true(pq, answer, 0, WAS_THE_FIRST) ? committed(probe, pq, answer)
                                                        : OUTCOME_UNKNOWN;
}

/* The string commits before its last result is complete. */
void outcome_add_barrier(struct buffer *sql, const struct probe *probe,
                         const struct server_state *server)
{
    buffer_format(sql,
                  "SET TRANSACTION READ WRITE; SET LOCAL synchronous_commit = %s; "
                  "SET LOCAL search_path = pg_catalog; SELECT lo_unlink(lo_create(0))",
                  probe->synchronous_commit);
    add_server_condition(sql, server);
}

enum outcome outcome_judge_barrier(const struct libpq *pq, const PGresult *answer)
{
    return result_has_row(pq, answer) ? OUTCOME_COMMITTED : OUTCOME_UNKNOWN;
}
