/* Polling a connect, resetting and closing. */
#include "api/route.h"

#define POLL(name)                                                                                 \
    PostgresPollingStatusType name(PGconn *conn)                                                   \
    {                                                                                              \
        DISPATCH(conn, ROUTE_HANDLE, engine_connect_poll(route.connection),                        \
                 REAL(PostgresPollingStatusType, route.pq, name, route.conn));                     \
    }
POLL(PQconnectPoll)
POLL(PQresetPoll)

void PQreset(PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_HANDLE);
    if (!route.connection) {
        REAL(void, route.pq, PQreset, conn);
        return;
    }
    KEEP_ERRNO;
    engine_reset(route.connection);
}

int PQresetStart(PGconn *conn)
{
    DISPATCH(conn, ROUTE_HANDLE, engine_reset_start(route.connection),
             REAL(int, route.pq, PQresetStart, conn));
}

void PQfinish(PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_LIVE);
    if (!route.connection) {
        libpq_enter(route.pq);
        REAL(void, route.pq, PQfinish, conn);
        return;
    }
    KEEP_ERRNO;
    engine_finish(route.connection);
}
