/* The data of a COPY, by the present functions and the old ones. */
#include "api/route.h"

#include <string.h>

int PQputCopyData(PGconn *conn, const char *buffer, int nbytes)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_put_copy_data(route.connection, buffer, nbytes),
             REAL(int, route.pq, PQputCopyData, route.conn, buffer, nbytes));
}

int PQputCopyEnd(PGconn *conn, const char *errormsg)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_put_copy_end(route.connection, errormsg),
             REAL(int, route.pq, PQputCopyEnd, route.conn, errormsg));
}

int PQgetCopyData(PGconn *conn, char **buffer, int async)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_get_copy_data(route.connection, buffer, !async),
             REAL(int, route.pq, PQgetCopyData, route.conn, buffer, async));
}

int PQputnbytes(PGconn *conn, const char *buffer, int nbytes)
{
    DISPATCH(conn, ROUTE_STATEMENT,
             engine_put_copy_data(route.connection, buffer, nbytes) > 0 ? 0 : EOF,
             REAL(int, route.pq, PQputnbytes, route.conn, buffer, nbytes));
}

int PQputline(PGconn *conn, const char *string)
{
    DISPATCH(conn, ROUTE_STATEMENT,
             engine_put_copy_data(route.connection, string, (int)strlen(string)) > 0 ? 0 : EOF,
             REAL(int, route.pq, PQputline, route.conn, string));
}

int PQendcopy(PGconn *conn)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_end_copy(route.connection),
             REAL(int, route.pq, PQendcopy, route.conn));
}

#define READ_LINE(name)                                                                            \
    int name(PGconn *conn, char *buffer, int size)                                                 \
    {                                                                                              \
        struct route route = engine_route(conn, CALLER, ROUTE_STATEMENT);                          \
        if (route.connection)                                                                      \
            engine_lose_track_of_copy(route.connection);                                           \
        return REAL(int, route.pq, name, route.conn, buffer, size);                                \
    }
READ_LINE(PQgetline)
READ_LINE(PQgetlineAsync)
