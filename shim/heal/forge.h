/* Results with a command tag or an SQLSTATE of pgheal's choosing. libpq makes those only from what
 * it reads, so it is handed the message over a loopback connection that lasts for the call. */
#pragma once

#include "libpq/copy.h"

/* Both return NULL if that fails. */
PGresult *forge_success(const struct libpq *pq, const char *tag);
PGresult *forge_fatal(const struct libpq *pq, const char *sqlstate, const char *message);
