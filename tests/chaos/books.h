/* The bank's tables, and their audit against the tellers' journal. */
#pragma once

#include "chaos/scoreboard.h"
#include "support/server.h"

struct audit {
    unsigned acknowledged;
    unsigned in_doubt;
    unsigned violations[VIOLATION_KINDS];
};

/* Replaces any earlier books with empty ones. */
void books_open(const struct server *server);
/* Appends the first offenders of each kind to the log. */
struct audit books_audit(const struct server *server, const char *journal, const char *log);
