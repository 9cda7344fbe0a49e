#include "query/terminate.h"

#include "query/columns.h"
#include "session/result.h"

#include <arpa/inet.h>
#include <inttypes.h>

enum column {
    IS_ENDED,
    TRANSACTION_START,
    HAS_WRITTEN,
    IS_FROM_SAME_MACHINE,
};

/* Under another role than the login's, a backend of the login is neither shown nor ours to end. */
#define AS_THE_LOGIN TO_THE_PRIMARY "SET LOCAL ROLE NONE; SET LOCAL search_path = pg_catalog; "

static uint32_t pid_of(const struct termination *termination)
{
    return termination->probe ? termination->probe->pid : termination->lost->pid;
}

static const struct server_state *server_of(const struct termination *termination)
{
    return termination->probe ? &termination->probe->server : &termination->lost->server;
}

void termination_start(struct termination *termination, const struct identity *lost,
                       const union local_address *address, const struct probe *probe,
                       const struct identity *found)
{
    *termination = (struct termination){TERMINATION_LOOK, lost, probe, address,
                                        .is_same_address = lost->address == found->address};
    if (!pid_of(termination) || (lost->pooled && !probe) ||
        !server_is_same_postmaster(server_of(termination), &found->server))
        termination->step = TERMINATION_OVER;
}

static void add_old_backend(const struct termination *termination, struct buffer *sql)
{
    const struct server_state *server = server_of(termination);
    buffer_format(sql,
                  " FROM pg_stat_get_activity(%" PRIu32 ") WHERE pid <> pg_backend_pid() "
                  "AND timestamptz_send(backend_start) <= int8send(%" PRId64 ") "
                  "AND timestamptz_send(pg_postmaster_start_time()) = int8send(%" PRId64 ")",
                  pid_of(termination), server->clock, server->started_at);
    if (termination->probe)
        buffer_format(sql, " AND backend_xid = '%" PRIu32 "'", (uint32_t)termination->probe->xid);
}

static void add_is_our_socket(const union local_address *address, struct buffer *sql)
{
    bool is_v4 = address->any.sa_family == AF_INET;
    const void *host = is_v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr;
    char text[INET6_ADDRSTRLEN];
    if ((is_v4 || address->any.sa_family == AF_INET6) &&
        inet_ntop(address->any.sa_family, host, text, sizeof text))
        buffer_format(sql, "client_addr = '%s' AND client_port = %u", text,
                      ntohs(is_v4 ? address->v4.sin_port : address->v6.sin6_port));
    else
        buffer_add(sql, "false");
}

void termination_ask(const struct termination *termination, struct buffer *sql)
{
    switch (termination->step) {
    case TERMINATION_LOOK:
        buffer_add(sql, AS_THE_LOGIN "SELECT CASE WHEN ");
        add_is_our_socket(termination->local_address, sql);
        buffer_add(sql, " THEN pg_terminate_backend(pid) END, timestamptz_send(xact_start), "
                        "backend_xid IS NOT NULL, client_addr IS NOT DISTINCT FROM (SELECT "
                        "client_addr FROM pg_stat_get_activity(pg_backend_pid()))");
        add_old_backend(termination, sql);
        break;
    case TERMINATION_ASK_FOR_PGPOOL:
        buffer_add(sql, "SHOW pool_version");
        break;
    case TERMINATION_END:
        buffer_add(sql, AS_THE_LOGIN "SELECT pg_terminate_backend(pid)");
        add_old_backend(termination, sql);
        break;
    case TERMINATION_PGPOOL_BEGIN:
        buffer_add(sql, "BEGIN");
        break;
    case TERMINATION_PGPOOL_DROP_ROLE:
        buffer_add(sql, "SET LOCAL ROLE NONE");
        break;
    case TERMINATION_PGPOOL_END:
        buffer_format(sql, "SELECT pg_catalog.pg_terminate_backend(%" PRIu32 ")",
                      pid_of(termination));
        break;
    case TERMINATION_PGPOOL_FINISH:
        buffer_add(sql, "ROLLBACK");
        break;
    case TERMINATION_OVER:
        break;
    }
}

/* The transaction that was open when the server last answered us is ours. */
static bool holds_our_transaction(const struct termination *termination, int64_t start)
{
    const struct history *history = &termination->lost->history;
    return termination->probe || (start && history->in_block_at &&
                                  start <= history_clock_at_least(history, history->in_block_at));
}

/* Something lies between us and the backend. What it is shows only on the same way in. */
static enum termination_step after_look(struct termination *termination, const struct libpq *pq,
                                        const PGresult *answer)
{
    if (!result_has_row(pq, answer) || !pq->PQgetisnull(answer, 0, IS_ENDED) ||
        !termination->is_same_address)
        return TERMINATION_OVER;
    /* Only the instance that holds the backend can excuse its end. It counts this as a write, which
     * is no news to it about a session whose transaction wrote. */
    termination->may_end_through_pgpool =
        result_is_true(pq, answer, 0, IS_FROM_SAME_MACHINE) &&
        result_is_true(pq, answer, 0, HAS_WRITTEN) &&
        holds_our_transaction(termination, column_time(pq, answer, TRANSACTION_START));
    return TERMINATION_ASK_FOR_PGPOOL;
}

static enum termination_step after_asking(const struct termination *termination,
                                          const struct libpq *pq, const PGresult *answer)
{
    if (result_has_sqlstate(pq, answer, "42704")) /* the server got it, and has no such setting */
        return TERMINATION_END;
    return result_has_row(pq, answer) && termination->may_end_through_pgpool
               ? TERMINATION_PGPOOL_BEGIN
               : TERMINATION_OVER;
}

void termination_take(struct termination *termination, const struct libpq *pq,
                      const PGresult *answer)
{
    if (termination->step == TERMINATION_LOOK)
        termination->step = after_look(termination, pq, answer);
    else if (termination->step == TERMINATION_ASK_FOR_PGPOOL)
        termination->step = after_asking(termination, pq, answer);
    else if (termination->step == TERMINATION_END)
        termination->step = TERMINATION_OVER;
    else
        termination->step++;
}
