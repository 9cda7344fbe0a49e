/* The asynchronous functions, outward. */
#include "api/route.h"
#include "base/hot.h"

HOT static int send_request(PGconn *conn, const void *caller, struct request request)
{
    struct route route = engine_route(conn, caller, ROUTE_STATEMENT);
    if (!route.connection)
        return route.pq && request_send(route.pq, route.conn, &request);
    KEEP_ERRNO;
    return engine_send(route.connection, &request);
}

HOT int PQsendQuery(PGconn *conn, const char *query)
{
    return send_request(conn, CALLER, (struct request){REQUEST_QUERY, .sql = query});
}

HOT int PQsendQueryParams(PGconn *conn, const char *command, int n_params, const Oid *param_types,
                          const char *const *param_values, const int *param_lengths,
                          const int *param_formats, int result_format)
{
    return send_request(conn, CALLER,
                        (struct request){REQUEST_PARAMS, n_params, result_format, NULL, command,
                                         param_types, param_values, param_lengths, param_formats});
}

int PQsendPrepare(PGconn *conn, const char *stmt_name, const char *query, int n_params,
                  const Oid *param_types)
{
    return send_request(conn, CALLER,
                        (struct request){REQUEST_PREPARE, n_params, .name = stmt_name, .sql = query,
                                         .types = param_types});
}

HOT int PQsendQueryPrepared(PGconn *conn, const char *stmt_name, int n_params,
                            const char *const *param_values, const int *param_lengths,
                            const int *param_formats, int result_format)
{
    return send_request(conn, CALLER,
                        (struct request){REQUEST_EXECUTE, n_params, result_format, stmt_name, NULL,
                                         NULL, param_values, param_lengths, param_formats});
}

#define BY_NAME(function, kind)                                                                    \
    int function(PGconn *conn, const char *name)                                                   \
    {                                                                                              \
        return send_request(conn, CALLER, (struct request){kind, .name = name ? name : ""});       \
    }
BY_NAME(PQsendDescribePrepared, REQUEST_DESCRIBE)
BY_NAME(PQsendDescribePortal, REQUEST_DESCRIBE_PORTAL)
BY_NAME(PQsendClosePrepared, REQUEST_CLOSE)
BY_NAME(PQsendClosePortal, REQUEST_CLOSE_PORTAL)

int PQsetSingleRowMode(PGconn *conn)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_set_row_mode(route.connection, ROWS_SINGLY),
             REAL(int, route.pq, PQsetSingleRowMode, route.conn));
}

int PQsetChunkedRowsMode(PGconn *conn, int chunk_size)
{
    DISPATCH(conn, ROUTE_STATEMENT,
             route.pq->PQsetChunkedRowsMode && chunk_size > 0 &&
                 engine_set_row_mode(route.connection, chunk_size),
             REAL(int, route.pq, PQsetChunkedRowsMode, route.conn, chunk_size));
}

HOT int PQflush(PGconn *conn)
{
    DISPATCH(conn, ROUTE_STATEMENT, engine_flush(route.connection),
             route.pq ? route.pq->PQflush(route.conn) : -1);
}
