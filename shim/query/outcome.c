#include "query/outcome.h"

#include "session/literal.h"
#include "session/result.h"

#include <inttypes.h>
#include <string.h>

/* Microseconds. No server crashes, recovers and commits again in less. */
enum {
    FASTEST_RECOVERY = 10000
};

/* Bytes of WAL that each of these takes at least. */
enum {
    CHECKPOINT_RECORD = 104,
    COMMIT_RECORD = 32,
    BLOCK_REFERENCE = 8,
};

enum {
    PREFETCH_STATISTICS_SINCE = 150000
};

enum column {
    REPLAY_POSITION,
    TIMELINE,
    /* of the probe */
    XID,
    FLUSH_POSITION,
    INSERT_POSITION,
    CLOCK,
    PID,
    SERVER_START,
    SYNCHRONOUS_COMMIT,
    /* of the question */
    STATUS = XID,
    LAST_REPLAYED_COMMIT,
    /* of the question about a crash */
    KEPT_THE_ID = 0,
    WAS_THE_FIRST,
};

/* clang-format off */
#define HISTORY \
    "SELECT " HEX_OF("pg_lsn_", "pg_catalog.pg_last_wal_replay_lsn()") \
    ", pg_catalog.left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_insert_lsn()), 8)"

/* The order matters: the id, then the position, then the time. */
const char probe_query[] =
    HISTORY
    ", " HEX_OF("int8", "pg_catalog.txid_current()")
    ", " HEX_OF("pg_lsn_", "pg_catalog.pg_current_wal_flush_lsn()")
    ", " HEX_OF("pg_lsn_", "pg_catalog.pg_current_wal_insert_lsn()")
    ", " HEX_OF_TIME("pg_catalog.clock_timestamp()")
    ", " HEX_OF("int4", "pg_catalog.pg_backend_pid()")
    ", " HEX_OF_TIME("pg_catalog.pg_postmaster_start_time()")
    ", pg_catalog.current_setting('synchronous_commit') WHERE NOT pg_catalog.pg_is_in_recovery()";
/* clang-format on */

bool probe_take(struct probe *probe, const struct libpq *pq, const PGresult *result)
{
    static const char *const waiting_levels[] = {"on", "remote_write", "remote_apply"};
    if (pq->PQnfields(result) != SYNCHRONOUS_COMMIT + 1)
        return false;
    if (!pq->PQntuples(result))
        return true;
    *probe = (struct probe){
        .xid = result_hex_number(pq, result, XID),
        .flush_position = result_hex_number(pq, result, FLUSH_POSITION),
        .insert_position = result_hex_number(pq, result, INSERT_POSITION),
        .replay_position = result_hex_number(pq, result, REPLAY_POSITION),
        .timeline = result_hex_number(pq, result, TIMELINE),
        .backend = {result_hex_number(pq, result, PID), result_hex_number(pq, result, CLOCK),
                    result_hex_number(pq, result, SERVER_START)},
    };
    for (size_t i = 0; i < sizeof waiting_levels / sizeof *waiting_levels; i++)
        if (strcmp(pq->PQgetvalue(result, 0, SYNCHRONOUS_COMMIT), waiting_levels[i]) == 0)
            probe->synchronous_commit = waiting_levels[i];
    return true;
}

void outcome_add_dismissal(struct buffer *sql, const struct identity *old,
                           const struct probe *probe)
{
    bool has_xid = probe && probe->xid;
    const struct backend_process *backend = has_xid ? &probe->backend : &old->backend;
    if (!backend->pid || (old->pooled && !has_xid))
        return;
    buffer_format(sql,
                  "SET LOCAL search_path = pg_catalog; SELECT pg_terminate_backend(pid) "
                  "FROM pg_stat_get_activity(%" PRIu64 ") WHERE pid <> pg_backend_pid() "
                  "AND timestamptz_send(backend_start) <= int8send(%" PRIu64 ") "
                  "AND timestamptz_send(pg_postmaster_start_time()) = int8send(%" PRIu64 ")",
                  backend->pid, backend->alive_at, backend->server_start);
    if (old->pooled)
        buffer_format(sql, " AND backend_xid = '%" PRIu32 "'", (uint32_t)probe->xid);
}

#define ANY_SYNCHRONOUS_STANDBY                                                                    \
    "pg_catalog.textne(pg_catalog.current_setting('synchronous_standby_names'), '')"

void outcome_add_question(struct buffer *sql, const struct probe *probe)
{
    buffer_format(sql, HISTORY ", pg_catalog.txid_status(%" PRIu64 "), ", probe->xid);
    buffer_add(sql, HEX_OF_TIME("pg_catalog.pg_last_xact_replay_timestamp()"));
    buffer_add(sql, ", " ANY_SYNCHRONOUS_STANDBY);
}

/* Both questions end in that column. */
static enum outcome committed(const struct probe *probe, const struct libpq *pq,
                              const PGresult *answer)
{
    bool has_standbys = result_is_true(pq, answer, 0, pq->PQnfields(answer) - 1);
    return probe->synchronous_commit && has_standbys ? OUTCOME_UNREPLICATED : OUTCOME_COMMITTED;
}

struct history {
    uint64_t replay_position;
    uint64_t timeline;
    uint64_t last_replayed_commit;
};

/* A recovery that lost all trace of the transaction gives its id to another. */
static bool id_is_still_ours(const struct probe *probe, const struct identity *old,
                             const struct identity *new, struct history history)
{
    bool same_timeline = history.timeline == probe->timeline;
    if (history.replay_position == probe->replay_position && same_timeline &&
        new->backend.server_start == probe->backend.server_start)
        return true;
    if (!history.replay_position)
        return same_timeline && old->statistics_reset &&
               new->statistics_reset == old->statistics_reset;

    uint64_t probed_at = probe->backend.alive_at;
    bool promoted_once = history.timeline == probe->timeline + 1 &&
                         (new->statistics_reset < probed_at ||
                          (!new->statistics_reset &&new->backend.server_start < probed_at));
    return promoted_once && history.last_replayed_commit >= probed_at &&
           history.last_replayed_commit <= probed_at + FASTEST_RECOVERY;
}

enum outcome outcome_judge(const struct probe *probe, const struct identity *old,
                           const struct identity *new, const struct libpq *pq,
                           const PGresult *answer)
{
    if (!identity_shares_cluster(old, new) &&
        new->backend.server_start != probe->backend.server_start)
        return OUTCOME_UNKNOWN;
    if (result_has_sqlstate(pq, answer, "22023")) /* an id that it has yet to give out */
        return OUTCOME_ABSENT;
    if (!result_has_row(pq, answer) || !new->backend.pid)
        return OUTCOME_UNKNOWN;

    const char *status = pq->PQgetvalue(answer, 0, STATUS);
    struct history history = {result_hex_number(pq, answer, REPLAY_POSITION),
                              result_hex_number(pq, answer, TIMELINE),
                              result_hex_number(pq, answer, LAST_REPLAYED_COMMIT)};
    bool recovered = history.replay_position && history.replay_position != probe->replay_position;
    if (strcmp(status, "aborted") == 0 ||
        (recovered && history.replay_position <= probe->insert_position))
        return OUTCOME_ABSENT;
    if (strcmp(status, "in progress") == 0)
        return OUTCOME_PENDING;
    if (strcmp(status, "committed") != 0)
        return OUTCOME_UNKNOWN;
    if (recovered && history.timeline == probe->timeline)
        return OUTCOME_CRASHED;
    return id_is_still_ours(probe, old, new, history) ? committed(probe, pq, answer)
                                                      : OUTCOME_UNKNOWN;
}

/* An earlier recovery would have ended in a checkpoint beyond what was flushed at the probe. All
 * that the last one replayed would then fit between there and its end, with that checkpoint and a
 * commit. There is no row once a later checkpoint has replaced the one that ended the last. */
void outcome_add_crash_question(struct buffer *sql, const struct probe *probe, int server_version)
{
    const char *blocks_replayed = server_version < PREFETCH_STATISTICS_SINCE
                                      ? "0"
                                      : "(SELECT prefetch + hit + skip_init + skip_new + skip_fpw "
                                        "+ skip_rep FROM pg_stat_recovery_prefetch)";
    buffer_format(sql,
                  "SET LOCAL search_path = pg_catalog; SELECT (split_part(next_xid, ':', 1)::int8 "
                  "<< 32) + split_part(next_xid, ':', 2)::int8 > %" PRIu64 ", "
                  "recovery_end - '0/0'::pg_lsn - %" PRIu64
                  " < %d + %d * %s, " ANY_SYNCHRONOUS_STANDBY
                  " FROM pg_control_checkpoint(), pg_last_wal_replay_lsn() recovery_end "
                  "WHERE redo_lsn - recovery_end BETWEEN 0 AND %d",
                  probe->xid, probe->flush_position, CHECKPOINT_RECORD + COMMIT_RECORD,
                  BLOCK_REFERENCE, blocks_replayed, CHECKPOINT_RECORD - 1);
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

void outcome_add_barrier(struct buffer *sql, const struct probe *probe)
{
    buffer_format(sql,
                  "BEGIN READ WRITE; SET LOCAL synchronous_commit = %s; "
                  "SELECT pg_catalog.lo_unlink(pg_catalog.lo_create(0)); COMMIT",
                  probe->synchronous_commit);
}
