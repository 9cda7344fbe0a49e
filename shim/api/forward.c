/* The wrappers that the lists of functions are enough to write. */
#include "api/route.h"
#include "heal/loss.h"
#include "heal/record.h"

/* These answer for the live connection whoever asks: a notice hook's tail call looks like libpq's.
 */
static struct route route_to_live(const PGconn *conn, const void *caller)
{
    struct link *link = link_find(conn);
    if (!link)
        return (struct route){libpq_for_caller(caller), (PGconn *)conn, NULL};
    libpq_enter(link->pq);
    return (struct route){link->pq, link->live, link};
}

#define UNPACK(...) __VA_ARGS__

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        struct route route = route_to_live(conn, CALLER);                                          \
        conn = route.conn;                                                                         \
        return REAL(type, route.pq, name, UNPACK arguments);                                       \
    }
LIBPQ_FORWARDED_FUNCTIONS(X)
#undef X

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        const struct libpq *pq = route_to_live(conn, CALLER).pq;                                   \
        return REAL(type, pq, name, UNPACK arguments);                                             \
    }
LIBPQ_FIXED_FUNCTIONS(X)
#undef X

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        struct route route = route_of(conn, CALLER);                                               \
        const char *text = REAL(type, route.pq, name, route.conn);                                 \
        return (type)(route.link ? link_keep_text(route.link, text) : text);                       \
    }
LIBPQ_ADDRESS_FUNCTIONS(X)
#undef X

static struct route begin_server_call(const PGconn *conn, const void *caller)
{
    KEEP_ERRNO;
    struct route route = route_of_statement(conn, caller);
    if (route.link && (route.link->pipeline.is_on || call_is_pending(&route.link->call))) {
        route.link = NULL;
    } else if (route.link) {
        bool is_up = call_run(route.link, PURPOSE_PREPARE);
        route.conn = route.link->live;
        if (is_up)
            link_watch(route.link, WATCH_SILENCE, false);
        else
            route.link = NULL;
    }
    return route;
}

static void end_server_call(struct link *link)
{
    KEEP_ERRNO;
    record_server_call(link);
    if (link->pq->PQstatus(link->live) == CONNECTION_OK) {
        link_watch(link, WATCH_ALL, loss_would_heal(link, false));
        return;
    }
    loss_note_refusal(link, REASON_WRITE_IN_FLIGHT, NULL);
    session_lose_transaction(&link->session, link->session.transaction.in_block);
    loss_tell(link);
}

#define X(type, name, parameters, arguments)                                                       \
    type name parameters                                                                           \
    {                                                                                              \
        struct route route = begin_server_call(conn, CALLER);                                      \
        conn = route.conn;                                                                         \
        type answer = REAL(type, route.pq, name, UNPACK arguments);                                \
        if (route.link)                                                                            \
            end_server_call(route.link);                                                           \
        return answer;                                                                             \
    }
LIBPQ_SERVER_CALL_FUNCTIONS(X)
#undef X
