/* The functions that make a handle. */
#include "api/route.h"
#include "base/clock.h"
#include "reconnect/connect.h"

#include <string.h>

static void take_up(const struct libpq *pq, PGconn *conn, int64_t started_at, bool is_polled)
{
    KEEP_ERRNO;
    (is_polled ? connect_begin : connect_complete)(pq, conn, started_at);
    if (conn)
        engine_open(pq, conn, started_at);
}

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        const struct libpq *pq = libpq_for_caller(CALLER);                                         \
        if (!HAS(pq, name))                                                                        \
            return NULL;                                                                           \
        int64_t started_at = clock_now();                                                          \
        libpq_enter(pq);                                                                           \
        bool is_programs = !libpq_is_calling(pq, CALLER);                                          \
        if (is_programs)                                                                           \
            connect_prepare(pq);                                                                   \
        PGconn *conn = pq->name arguments;                                                         \
        if (is_programs)                                                                           \
            take_up(pq, conn, started_at, strstr(#name, "Start") != NULL);                         \
        return conn;                                                                               \
    }
LIBPQ_CONNECT_FUNCTIONS(X)
#undef X
