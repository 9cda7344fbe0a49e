/* Where a wrapped call goes. */
#pragma once

#include "heal/link.h"

#include <errno.h>

#define CALLER __builtin_return_address(0)

struct route {
    const struct libpq *pq; /* NULL only if no libpq is loaded */
    PGconn *conn;
    struct link *link; /* NULL where the call is libpq's own, or pgheal has no part in it */
};

__attribute__((always_inline)) static inline struct route route_of(const PGconn *conn,
                                                                   const void *caller)
{
    struct link *link = link_find(conn);
    if (__builtin_expect(!link, false))
        return (struct route){libpq_for_caller(caller), (PGconn *)conn, NULL};
    libpq_enter(link->pq);
    if (__builtin_expect(link->state == LINK_PASSIVE || libpq_is_calling(link->pq, caller), false))
        return (struct route){link->pq, (PGconn *)conn, NULL};
    return (struct route){link->pq, link->live, link};
}

/* The same, with no link either while a connect or reset is under way. */
__attribute__((always_inline)) static inline struct route route_of_statement(const PGconn *conn,
                                                                             const void *caller)
{
    struct route route = route_of(conn, caller);
    if (route.link && (route.link->state == LINK_CONNECTING || route.link->state == LINK_RESETTING))
        route.link = NULL;
    return route;
}

#define HAS(pq, name) ((pq) && (pq)->name)

/* Calls the real function, or gives zero if this libpq has none. */
#define REAL(type, pq, name, ...) (HAS(pq, name) ? (pq)->name(__VA_ARGS__) : (type)0)

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Gives errno back at the end of the block. */
#define KEEP_ERRNO const int saved_errno __attribute__((cleanup(restore_errno), unused)) = errno
