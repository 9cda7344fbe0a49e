/* The program's own PQreset: one pass, the same login, the settings, and nothing else. */
#pragma once

#include "heal/link.h"

void reset_now(struct link *link);
int reset_start(struct link *link);
PostgresPollingStatusType reset_poll(struct link *link);

/* The connection being made, while the state is LINK_RESETTING. */
PGconn *reset_candidate(const struct link *link);

/* Also clears up after a signal handler that jumped out of a heal. */
void reset_abandon_search(struct link *link);
void reset_abandon(struct link *link);
