/* Finds the connection behind a handle. */
#include "base/hot.h"
#include "engine/engine.h"
#include "engine/recovery.h"

#include <errno.h>

COLD static void follow_fork(struct connection *connection)
{
    int saved_errno = errno;
    /* The parent goes on with the requests, the transaction and any heal that the fork copied. */
    if (connection->seen_forks != process_forks) {
        connection->seen_forks = process_forks;
        connection->stays_inherited = false;
        connection->loss.is_deliberate |= !queue_is_empty(&connection->queue);
        if (connection->session.transaction.worked)
            journal_obstruct(&connection->session.journal, REASON_SHUT_DOWN);
        if (connection->recovery.phase) {
            recovery_end(connection);
            descriptor_release(&connection->descriptor);
        }
    }
    /* A child may point the number elsewhere to keep off its parent's link. */
    if (connection->state == LINK_UP && connection->loss.stage == LOSS_UNANNOUNCED &&
        descriptor_is_diverted(&connection->descriptor)) {
        connection->loss.stage = LOSS_ANNOUNCED;
        if (connection->descriptor.owner == DESCRIPTOR_OURS)
            connection_cut(connection);
    }
    errno = saved_errno;
}

COLD static struct route route_unusual(struct connection *connection, const PGconn *handle,
                                       const void *caller, enum route_kind kind)
{
    if (!connection)
        return (struct route){libpq_for_caller(caller), (PGconn *)handle, NULL};
    const struct libpq *pq = connection->pq;
    enum link_state state = connection->state;
    if (state == LINK_PASSIVE || libpq_is_calling(pq, caller))
        return (struct route){pq, (PGconn *)handle, NULL};
    if (connection_is_inherited(connection))
        follow_fork(connection);
    bool is_connecting = state == LINK_CONNECTING || state == LINK_RESETTING;
    return (struct route){pq, connection->live,
                          kind == ROUTE_STATEMENT && is_connecting ? NULL : connection};
}

HOT struct route engine_route(const PGconn *handle, const void *caller, enum route_kind kind)
{
    struct connection *connection = registry_find(&connections, handle);
    if (LIKELY(connection)) {
        const struct libpq *pq = connection->pq;
        libpq_enter(pq);
        if (kind == ROUTE_LIVE ||
            LIKELY(connection->state == LINK_UP && !connection_is_inherited(connection) &&
                   !libpq_is_calling(pq, caller)))
            return (struct route){pq, connection->live, connection};
    }
    return route_unusual(connection, handle, caller, kind);
}
