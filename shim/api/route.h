/* What each exported function starts with. */
#pragma once

#include "engine/engine.h"

#include <errno.h>

#define CALLER __builtin_return_address(0)

#define HAS(pq, name) ((pq) && (pq)->name)

/* Calls the real function, or gives zero if this libpq has none. */
#define REAL(type, pq, name, ...) (HAS(pq, name) ? (pq)->name(__VA_ARGS__) : (type)0)

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

/* Gives errno back at the end of the block. */
#define KEEP_ERRNO const int saved_errno __attribute__((cleanup(restore_errno), unused)) = errno

/* The body of a function that is the engine's for a connection in its care, and otherwise libpq's.
 * The two expressions see the route. */
#define DISPATCH(conn, kind, by_engine, by_libpq)                                                  \
    struct route route = engine_route(conn, CALLER, kind);                                         \
    if (!route.connection)                                                                         \
        return by_libpq;                                                                           \
    KEEP_ERRNO;                                                                                    \
    return by_engine
