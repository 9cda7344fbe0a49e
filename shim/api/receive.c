/* The asynchronous functions, inward. */
#include "api/route.h"
#include "base/hot.h"

HOT int PQconsumeInput(PGconn *conn)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_consume(route.connection),
             REAL(int, route.pq, PQconsumeInput, route.conn));
}

HOT int PQisBusy(PGconn *conn)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_is_busy(route.connection),
             REAL(int, route.pq, PQisBusy, route.conn));
}

HOT PGresult *PQgetResult(PGconn *conn)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_result(route.connection),
             REAL(PGresult *, route.pq, PQgetResult, route.conn));
}

HOT PGnotify *PQnotifies(PGconn *conn)
{
    DISPATCH(conn, ROUTE_HANDLE, engine_notification(route.connection),
             REAL(PGnotify *, route.pq, PQnotifies, route.conn));
}
