/* Connecting, resetting and closing. */
#include "reconnect/connect.h"
#include "api/route.h"
#include "base/clock.h"
#include "heal/reset.h"

enum {
    FINISH_PATIENCE = 2000 /* ms */
};

/* The connect may have finished. */
static void follow_connect(struct link *link)
{
    KEEP_ERRNO;
    link_notice_connected(link);
}

static PostgresPollingStatusType poll_with(struct route route,
                                           PostgresPollingStatusType (*real)(PGconn *))
{
    if (route.link && route.link->state != LINK_CONNECTING) {
        KEEP_ERRNO;
        return reset_poll(route.link);
    }
    PostgresPollingStatusType status =
        route.link ? connect_poll(route.pq, route.conn) : real(route.conn);
    if (route.link)
        follow_connect(route.link);
    return status;
}

PostgresPollingStatusType PQconnectPoll(PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    return route.pq ? poll_with(route, route.pq->PQconnectPoll) : PGRES_POLLING_FAILED;
}

PostgresPollingStatusType PQresetPoll(PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    return route.pq ? poll_with(route, route.pq->PQresetPoll) : PGRES_POLLING_FAILED;
}

static bool holds_statement_back(const struct link *link)
{
    const struct attempt *attempt = &link->call.attempt;
    bool awaits_commit = attempt->guard == GUARD_BLOCK || attempt->hold != HOLD_NONE;
    return link->state == LINK_UP && !call_is_cancelled(link) &&
           (!attempt->is_sent || (awaits_commit && !attempt->is_committing));
}

/* Without pgheal, a statement that was sent and never waited for would have run. */
static void let_statement_go(struct link *link)
{
    if (!link->call.is_active || !holds_statement_back(link) || link_is_inherited(link) ||
        link->call.request != link->call.copy)
        return;
    link->loss.is_deliberate = link->is_muted = link->call.is_blocking = true;
    call_drop_results(link);
    call_advance(link, PACE_INPUT);
    call_advance_while(link, holds_statement_back, FINISH_PATIENCE);
}

void PQreset(PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    if (route.link && route.link->state != LINK_CONNECTING) {
        KEEP_ERRNO;
        let_statement_go(route.link);
        reset_now(route.link);
    } else if (route.pq) {
        int64_t started_at = clock_now();
        if (route.link)
            connect_reset(route.pq, conn);
        else
            route.pq->PQreset(conn);
        if (route.link) {
            route.link->heard_at = started_at;
            follow_connect(route.link);
        }
    }
}

int PQresetStart(PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    if (route.link && route.link->state != LINK_CONNECTING) {
        KEEP_ERRNO;
        let_statement_go(route.link);
        return reset_start(route.link);
    }
    int started =
        route.link ? connect_reset_start(route.pq, conn) : REAL(int, route.pq, PQresetStart, conn);
    if (route.link) {
        route.link->heard_at = clock_now();
        follow_connect(route.link);
    }
    return started;
}

void PQfinish(PGconn *conn)
{
    struct link *link = link_find(conn);
    const struct libpq *pq = link ? link->pq : libpq_for_caller(CALLER);
    if (!pq)
        return;
    libpq_enter(pq);
    connect_forget(pq, conn);
    if (link) {
        KEEP_ERRNO;
        let_statement_go(link);
        link_destroy(link);
    } else {
        pq->PQfinish(conn);
    }
}
