/* PGHEAL_DEAD_PEER. Every link gets early keepalive probes, so that no NAT forgets it. Only the
 * time after which the kernel gives up on a silent host changes from statement to statement. */
#pragma once

#include "libpq/copy.h"
#include "policy/policy.h"

enum patience {
    PATIENCE_LONG,       /* a loss could not be healed, so giving up gains nothing */
    PATIENCE_FOR_PROBES, /* a live peer that reads nothing would trip a user timeout */
    PATIENCE_SHORT,
    PATIENCE_FOR_PING, /* an unacknowledged ping is given up on sooner */
};

struct keepalive {
    enum patience patience;
    int limit;         /* ms; 0 for none */
    bool owns_probes;  /* the program has set no keepalive of its own */
    bool owns_timeout; /* nor that or a user timeout */
    int probe_count;
    int timeout;
};

void keepalive_init(struct keepalive *keepalive, const PQconninfoOption *options, int socket,
                    const struct policy *policy);

/* is_shared says that the program has the descriptor, and may have set options on it. */
void keepalive_set(struct keepalive *keepalive, int socket, bool is_shared, enum patience patience);
