/* The kinds of work that a worker can time. They call libpq directly and know nothing of pgheal. */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>

enum {
    BUSY_CONNECTIONS = 10,
    RETRY_PAUSE_MS = 10 /* of a program that waits out an outage by itself */
};

struct session {
    const char *conninfo;
    const char *direct_conninfo;
    const char *crowd_conninfo; /* a pooler that can hold a thousand clients */
    unsigned size;              /* how many prepared statements or connections */
    bool ping;
    PGconn *conn;
    PGconn *busy[BUSY_CONNECTIONS];
};

struct work {
    const char *name;
    void (*set_up)(struct session *session);
    double (*measure)(struct session *session); /* nanoseconds, or bytes */
};

const struct work *work_named(const char *name);
