/* A primary and its standby, each behind a proxy, and the faults that befall them. */
#pragma once

#include "chaos/dice.h"
#include "chaos/scoreboard.h"
#include "support/observer.h"
#include "support/proxy.h"
#include "support/server.h"

enum {
    FAULT_KINDS = 11
};

enum replication {
    SYNCHRONOUS,
    ASYNCHRONOUS,
    REPLICATION_MODES
};

struct node {
    struct server *server;
    struct proxy *proxy;
};

struct cluster {
    enum replication replication;
    struct node primary;
    struct node standby;
    struct text conninfo;     /* names both nodes, and asks for the one that takes writes */
    struct scoreboard *board; /* of the bank, by whose progress some faults are timed */
    struct observer observer; /* of the primary, while a fault needs one */
    struct dice dice;
};

struct fault_kind {
    const char *name;
    unsigned percent[REPLICATION_MODES];
    void (*prepare)(struct cluster *cluster); /* while the tellers rest; may be NULL */
    void (*strike)(struct cluster *cluster);
};

extern const struct fault_kind fault_kinds[FAULT_KINDS];

struct cluster cluster_start(enum replication replication, struct scoreboard *board, unsigned seed);
void cluster_remove(struct cluster *cluster);
/* An index into fault_kinds. The first faults of a run are one of each kind that it can have. */
size_t fault_choose(struct cluster *cluster, unsigned already_injected);
/* Wakes the tellers, and strikes once they are at work. The cluster may still be recovering. */
void fault_inject(struct cluster *cluster, size_t kind);
