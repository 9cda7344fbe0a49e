/* Cancel handles. Each is libpq's own object, since some drivers read it. */
#include "api/route.h"

static const struct libpq *libpq_of(const struct ticket *ticket, const void *caller)
{
    const struct libpq *pq = ticket ? ticket_libpq(ticket) : libpq_for_caller(caller);
    libpq_enter(pq);
    return pq;
}

/* Also for a connection that pgheal leaves alone, so that PQcancel never has to ask the loader. */
static struct canceller *canceller_of(struct route route, const void *caller)
{
    return route.connection && !libpq_is_calling(route.pq, caller)
               ? engine_canceller(route.connection)
               : NULL;
}

PGcancel *PQgetCancel(PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_LIVE);
    struct canceller *canceller = canceller_of(route, CALLER);
    return canceller ? cancel_create(canceller, route.conn)
                     : REAL(PGcancel *, route.pq, PQgetCancel, route.conn);
}

int PQcancel(PGcancel *cancel, char *errbuf, int errbufsize)
{
    struct ticket *ticket = ticket_find(cancel);
    if (ticket)
        return cancel_send(ticket, errbuf, errbufsize);
    const struct libpq *pq = libpq_last_entered ? libpq_last_entered : libpq_at_index(0);
    return REAL(int, pq, PQcancel, cancel, errbuf, errbufsize);
}

void PQfreeCancel(PGcancel *cancel)
{
    struct ticket *ticket = ticket_find(cancel);
    const struct libpq *pq = libpq_of(ticket, CALLER);
    if (ticket)
        cancel_free(ticket);
    else
        REAL(void, pq, PQfreeCancel, cancel);
}

int PQrequestCancel(PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_HANDLE);
    if (route.connection && !canceller_note_request(engine_canceller(route.connection)))
        return 1;
    return REAL(int, route.pq, PQrequestCancel, route.conn);
}

PGcancelConn *PQcancelCreate(PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_LIVE);
    struct canceller *canceller = canceller_of(route, CALLER);
    return canceller && route.pq->PQcancelCreate
               ? cancel_conn_create(canceller, route.conn)
               : REAL(PGcancelConn *, route.pq, PQcancelCreate, route.conn);
}

/* if_done is the answer for a cancel that had only a wait to end. */
#define ON_CANCEL_CONN(type, name, qualifier, choose, if_done)                                     \
    type name(qualifier PGcancelConn *cancel_conn)                                                 \
    {                                                                                              \
        struct ticket *ticket = ticket_find(cancel_conn);                                          \
        const struct libpq *pq = libpq_of(ticket, CALLER);                                         \
        if (ticket && !libpq_is_calling(pq, CALLER) && !(cancel_conn = choose(ticket)))            \
            return if_done;                                                                        \
        return REAL(type, pq, name, cancel_conn);                                                  \
    }
ON_CANCEL_CONN(int, PQcancelStart, , cancel_conn_start, 1)
ON_CANCEL_CONN(int, PQcancelBlocking, , cancel_conn_start, 1)
ON_CANCEL_CONN(PostgresPollingStatusType, PQcancelPoll, , cancel_conn_in_use, PGRES_POLLING_OK)
ON_CANCEL_CONN(ConnStatusType, PQcancelStatus, const, cancel_conn_in_use, CONNECTION_OK)
ON_CANCEL_CONN(int, PQcancelSocket, const, cancel_conn_in_use, cancel_conn_idle_socket(ticket))
ON_CANCEL_CONN(char *, PQcancelErrorMessage, const, cancel_conn_in_use, (char *)"")

void PQcancelReset(PGcancelConn *cancel_conn)
{
    struct ticket *ticket = ticket_find(cancel_conn);
    const struct libpq *pq = libpq_of(ticket, CALLER);
    if (ticket)
        cancel_conn_reset(ticket);
    else
        REAL(void, pq, PQcancelReset, cancel_conn);
}

void PQcancelFinish(PGcancelConn *cancel_conn)
{
    struct ticket *ticket = ticket_find(cancel_conn);
    const struct libpq *pq = libpq_of(ticket, CALLER);
    if (ticket)
        cancel_conn_finish(ticket);
    else
        REAL(void, pq, PQcancelFinish, cancel_conn);
}
