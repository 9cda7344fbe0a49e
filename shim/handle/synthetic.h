/* Results with a command tag or an SQLSTATE of pgheal's choosing. libpq makes those only from what
 * it reads, so it is handed the message over a loopback connection that lasts for the call. */
#pragma once

#include "libpq/copy.h"

/* Both return NULL if that fails. */
PGresult *synthetic_success(const struct libpq *pq, const char *tag);
PGresult *synthetic_fatal(const struct libpq *pq, const char *sqlstate, const char *message);
