/* Keeps libpq's first try off the network. libpq makes a handle only by trying to connect it, and
 * only the handle tells where it leads, and so whether that server is known to be down. */
#pragma once

#include "libpq/copy.h"

/* Until withhold_end, each connect(2) of a login in this thread fails at once. */
void withhold_begin(const struct libpq *pq);

/* Returns how many have: one for each address. */
unsigned withhold_end(void);
