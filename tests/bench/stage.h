/* The server and the PgBouncer that all contenders share. */
#pragma once

#include "support/pooler.h"

enum placement {
    /* No wake-up crosses cores. That is the steadiest, and the least forgiving: each statement
     * finds the CPU's caches and predictors filled by the server. */
    ONE_CPU,
    TWO_CPUS, /* the clients on one, the server and the pooler on another */
    ANY_CPU,
};

struct stage {
    struct server *server;
    struct pooler *pooler;
    struct text pooled_conninfo; /* session pooling */
    struct text crowd_conninfo;  /* transaction pooling */
};

struct stage stage_start(void);
/* Applies to this process, the server, the pooler and whatever they start next. */
void stage_place(const struct stage *stage, enum placement placement);
void stage_describe(const struct stage *stage);
