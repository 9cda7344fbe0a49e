/* What the program is told about its connection. */
#include "api/route.h"
#include "base/hot.h"

#include <stdlib.h>

HOT ConnStatusType PQstatus(const PGconn *conn)
{
    DISPATCH(conn, ROUTE_HANDLE, engine_status(route.connection),
             route.pq ? route.pq->PQstatus(route.conn) : CONNECTION_BAD);
}

HOT PGTransactionStatusType PQtransactionStatus(const PGconn *conn)
{
    DISPATCH(conn, ROUTE_HANDLE, engine_transaction_status(route.connection),
             route.pq ? route.pq->PQtransactionStatus(route.conn) : PQTRANS_UNKNOWN);
}

char *PQerrorMessage(const PGconn *conn)
{
    static char none[] = "";
    DISPATCH(conn, ROUTE_HANDLE, engine_message(route.connection),
             route.pq ? route.pq->PQerrorMessage(route.conn) : none);
}

HOT int PQsocket(const PGconn *conn)
{
    DISPATCH(conn, ROUTE_HANDLE, engine_socket(route.connection),
             route.pq ? route.pq->PQsocket(route.conn) : -1);
}

int PQbackendPID(const PGconn *conn)
{
    DISPATCH(conn, ROUTE_LIVE, engine_backend_pid(route.connection),
             REAL(int, route.pq, PQbackendPID, route.conn));
}

int PQclientEncoding(const PGconn *conn)
{
    DISPATCH(conn, ROUTE_LIVE, engine_client_encoding(route.connection),
             REAL(int, route.pq, PQclientEncoding, route.conn));
}

/* libpq gives no version once the link has closed, but the program may not know of that. */
static bool seems_good(struct route route)
{
    return route.connection && engine_status(route.connection) == CONNECTION_OK;
}

int PQprotocolVersion(const PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_LIVE);
    int version = REAL(int, route.pq, PQprotocolVersion, route.conn);
    return version == 0 && seems_good(route) ? 3 : version;
}

int PQserverVersion(const PGconn *conn)
{
    struct route route = engine_route(conn, CALLER, ROUTE_LIVE);
    int version = REAL(int, route.pq, PQserverVersion, route.conn);
    if (version != 0 || !seems_good(route))
        return version;
    KEEP_ERRNO;
    const char *text = route.pq->PQparameterStatus(route.conn, "server_version");
    char *rest;
    long major = strtol(text ? text : "", &rest, 10);
    return (int)(major * 10000 + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0));
}

const char *PQparameterStatus(const PGconn *conn, const char *param_name)
{
    struct route route = engine_route(conn, CALLER, ROUTE_HANDLE);
    const char *value = REAL(const char *, route.pq, PQparameterStatus, route.conn, param_name);
    return route.connection ? engine_keep_text(route.connection, value) : value;
}
