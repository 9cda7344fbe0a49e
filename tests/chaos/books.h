/* The bank's tables, and their audit against the tellers' journal. */
#pragma once

#include "chaos/scoreboard.h"
#include "support/server.h"

struct audit {
    unsigned acknowledged;
    unsigned in_doubt;
    unsigned lost_in_failover; /* acknowledged, and lost by asynchronous replication */
    unsigned violations[VIOLATION_KINDS];
};

void books_open(const struct server *server);
/* For a promoted server, so that a teller can tell it from the one that it replaced. */
void books_begin_era(const struct server *server);
/* Adds to the audit, and appends the first offenders of each kind to the log. */
void books_audit(struct audit *audit, const struct server *server, const char *journal,
                 const char *log);
