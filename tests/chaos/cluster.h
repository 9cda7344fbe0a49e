/* A primary and its synchronous standby, each behind a proxy, and the faults that befall them. */
#pragma once

#include "chaos/dice.h"
#include "support/proxy.h"
#include "support/server.h"

enum {
    FAULT_KINDS = 8
};

struct node {
    struct server *server;
    struct proxy *proxy;
};

struct cluster {
    struct node primary;
    struct node standby;
    struct text conninfo; /* names both nodes, and asks for the one that takes writes */
};

struct fault_kind {
    const char *name;
    unsigned percent;
    /* Returns once it has struck and the cluster takes writes again. */
    void (*inject)(struct cluster *cluster);
};

extern const struct fault_kind fault_kinds[FAULT_KINDS];

struct cluster cluster_start(void);
/* An index into fault_kinds. The first faults of a run are one of each kind. */
size_t fault_choose(struct dice *dice, unsigned already_injected);
