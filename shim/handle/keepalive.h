/* PGHEAL_DEAD_PEER: has the kernel give up on a host that no longer answers. */
#pragma once

#include "libpq/copy.h"
#include "policy/policy.h"

enum watch {
    WATCH_NOTHING,
    WATCH_SILENCE, /* keepalive alone: a live peer that reads nothing would trip the timeout */
    WATCH_ALL,
    WATCH_PING, /* an unacknowledged ping is given up on sooner */
};

struct watchdog {
    int limit;         /* ms; 0 for none */
    bool owns_probes;  /* the connection's options set no keepalive */
    bool owns_timeout; /* nor a user timeout */
    bool is_shared;    /* the program has the descriptor */
    int usual_idle;
    int usual_interval;
    bool probing;
    int timeout;
};

void watchdog_init(struct watchdog *watchdog, const PQconninfoOption *options, int descriptor,
                   const struct policy *policy);

/* Costs nothing unless it changes something. */
void watchdog_set(struct watchdog *watchdog, const struct libpq *pq, PGconn *conn,
                  enum watch watch);
