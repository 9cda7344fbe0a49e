/* A throwaway PgBouncer in front of a server. "postgres" may use its admin console. */
#pragma once

#include "support/server.h"

struct pooler {
    int port;
    pid_t pid;
    struct text configuration;
};

/* mode is "session" or "transaction"; settings are more lines for the [pgbouncer] section. */
struct pooler *pooler_new(const struct server *server, const char *mode, const char *settings);
/* Returns once it listens again. */
void pooler_restart(struct pooler *pooler);
