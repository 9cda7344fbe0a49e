/* The wrappers that the lists of functions are enough to write. */
#include "api/route.h"

#define UNPACK(...) __VA_ARGS__

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        struct route route = engine_route(conn, CALLER, ROUTE_LIVE);                               \
        conn = route.conn;                                                                         \
        return REAL(type, route.pq, name, UNPACK arguments);                                       \
    }
LIBPQ_FORWARDED_FUNCTIONS(X)
#undef X

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        const struct libpq *pq = engine_route(conn, CALLER, ROUTE_LIVE).pq;                        \
        return REAL(type, pq, name, UNPACK arguments);                                             \
    }
LIBPQ_FIXED_FUNCTIONS(X)
#undef X

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        struct route route = engine_route(conn, CALLER, ROUTE_HANDLE);                             \
        const char *text = REAL(type, route.pq, name, route.conn);                                 \
        return (type)(route.connection ? engine_keep_text(route.connection, text) : text);         \
    }
LIBPQ_ADDRESS_FUNCTIONS(X)
#undef X

static bool begin_function_call(struct route *route)
{
    KEEP_ERRNO;
    return route->connection && engine_begin_function_call(route->connection, &route->conn);
}

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        struct route route = engine_route(conn, CALLER, ROUTE_STATEMENT);                          \
        bool is_followed = begin_function_call(&route);                                            \
        conn = route.conn;                                                                         \
        type answer = REAL(type, route.pq, name, UNPACK arguments);                                \
        KEEP_ERRNO;                                                                                \
        if (is_followed)                                                                           \
            engine_end_function_call(route.connection);                                            \
        return answer;                                                                             \
    }
LIBPQ_SERVER_CALL_FUNCTIONS(X)
#undef X

PGresult *PQfn(PGconn *conn, int fnid, int *result_buf, int *result_len, int result_is_int,
               const PQArgBlock *args, int nargs)
{
    struct route route = engine_route(conn, CALLER, ROUTE_STATEMENT);
    bool is_followed = begin_function_call(&route);
    if (is_followed)
        engine_note_function(route.connection, (Oid)fnid);
    PGresult *result = REAL(PGresult *, route.pq, PQfn, route.conn, fnid, result_buf, result_len,
                            result_is_int, args, nargs);
    KEEP_ERRNO;
    if (is_followed)
        engine_end_function_call(route.connection);
    return result;
}
