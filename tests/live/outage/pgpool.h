/* A throwaway Pgpool-II in streaming replication mode. */
#pragma once

#include "support/server.h"

struct pgpool {
    int port;
    struct text log;
};

/* standby may be NULL. settings are more lines for its configuration. */
struct pgpool pgpool_new(const struct server *primary, const struct server *standby,
                         const char *settings);

/* Whether it has begun to fail a server over. */
bool pgpool_has_failed_over(const struct pgpool *pgpool);
