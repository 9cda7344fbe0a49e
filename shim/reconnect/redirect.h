/* Takes a connect that has failed on to PGHEAL_HOSTS. libpq cannot be given other hosts for a
 * handle, so this searches for a replacement, as a reset does. */
#pragma once

#include "reconnect/endpoint.h"
#include "reconnect/search.h"

struct redirect {
    struct search *search;
    struct backend expected;
    struct session session; /* empty */
};

/* Whether there are such hosts, and the cluster that they must belong to is known. Takes NULL. */
bool redirect_is_possible(const struct policy *policy, const struct destination *destination);

/* NULL without memory. */
struct redirect *redirect_start(const struct libpq *pq, PGconn *handle,
                                const struct destination *destination, int64_t waited);

/* Ignores NULL. */
void redirect_free(struct redirect *redirect);
