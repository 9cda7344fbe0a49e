/* The connections of this process whose program may believe that they hold a session advisory lock.
 * Work on another connection may depend on that lock, and must not be healed once it is gone. */
#pragma once

#include "reconnect/backend.h"
#include "session/footprint.h"

struct lock_holder;

/* *holder starts as NULL. Without is_sure, only the catalog can tell whether the footprint leads to
 * a lock. False without memory. */
bool lock_holder_set(struct lock_holder **holder, const struct backend *backend, bool is_sure,
                     struct footprint *footprint);

/* The lock was released, or the program has been given the loss, or it closed the connection. */
void lock_holder_clear(struct lock_holder **holder);

/* What the holders other than lost amount to, for a heal onto found. */
struct sibling_locks {
    bool is_any_lost;
    struct buffer pids;         /* uint32_t, of those on the same server, which alone knows */
    struct footprint footprint; /* of those in the same database that are lost, and not sure */
};

void lock_holders_survey(struct sibling_locks *siblings, const struct backend *lost,
                         const struct identity *found);
