/* The functions that wait for their result. */
#include "api/route.h"
#include "base/hot.h"

#include <stdio.h>
#include <string.h>

HOT static PGresult *execute(PGconn *conn, const void *caller, struct request request)
{
    struct route route = engine_route(conn, caller, ROUTE_STATEMENT);
    if (!route.connection)
        return route.pq ? request_execute(route.pq, route.conn, &request) : NULL;
    KEEP_ERRNO;
    return engine_execute(route.connection, &request);
}

HOT PGresult *PQexec(PGconn *conn, const char *query)
{
    return execute(conn, CALLER, (struct request){REQUEST_QUERY, .sql = query});
}

HOT PGresult *PQexecParams(PGconn *conn, const char *command, int n_params, const Oid *param_types,
                           const char *const *param_values, const int *param_lengths,
                           const int *param_formats, int result_format)
{
    return execute(conn, CALLER,
                   (struct request){REQUEST_PARAMS, n_params, result_format, NULL, command,
                                    param_types, param_values, param_lengths, param_formats});
}

PGresult *PQprepare(PGconn *conn, const char *stmt_name, const char *query, int n_params,
                    const Oid *param_types)
{
    return execute(conn, CALLER,
                   (struct request){REQUEST_PREPARE, n_params, .name = stmt_name, .sql = query,
                                    .types = param_types});
}

HOT PGresult *PQexecPrepared(PGconn *conn, const char *stmt_name, int n_params,
                             const char *const *param_values, const int *param_lengths,
                             const int *param_formats, int result_format)
{
    return execute(conn, CALLER,
                   (struct request){REQUEST_EXECUTE, n_params, result_format, stmt_name, NULL, NULL,
                                    param_values, param_lengths, param_formats});
}

#define BY_NAME(function, kind)                                                                    \
    PGresult *function(PGconn *conn, const char *name)                                             \
    {                                                                                              \
        return execute(conn, CALLER, (struct request){kind, .name = name ? name : ""});            \
    }
BY_NAME(PQdescribePrepared, REQUEST_DESCRIBE)
BY_NAME(PQdescribePortal, REQUEST_DESCRIBE_PORTAL)
BY_NAME(PQclosePrepared, REQUEST_CLOSE)
BY_NAME(PQclosePortal, REQUEST_CLOSE_PORTAL)

/* libpq would send this very statement, unseen. */
int PQsetClientEncoding(PGconn *conn, const char *encoding)
{
    const void *caller = CALLER;
    struct route route = engine_route(conn, caller, ROUTE_STATEMENT);
    const struct libpq *pq = route.pq;
    char sql[128];
    if (!route.connection || !encoding)
        return pq ? pq->PQsetClientEncoding(route.conn, encoding) : -1;
    if (strcmp(encoding, "auto") == 0) {
        /* Only libpq knows which that is. */
        PGresult *answer = execute(conn, caller, (struct request){REQUEST_QUERY, .sql = ""});
        pq->PQclear(answer);
        PGconn *live = engine_route(conn, caller, ROUTE_LIVE).conn;
        if (!answer || pq->PQsetClientEncoding(live, encoding) != 0)
            return -1;
        encoding = pq->pg_encoding_to_char(pq->PQclientEncoding(live));
    }
    if (snprintf(sql, sizeof sql, "set client_encoding to '%s'", encoding) >= (int)sizeof sql)
        return -1;
    PGresult *result = execute(conn, caller, (struct request){REQUEST_QUERY, .sql = sql});
    bool is_set = pq->PQresultStatus(result) == PGRES_COMMAND_OK;
    pq->PQclear(result);
    return is_set ? 0 : -1;
}
