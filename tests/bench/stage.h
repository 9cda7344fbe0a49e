/* The server and the PgBouncer that all contenders share. */
#pragma once

#include "support/pooler.h"

struct stage {
    struct server *server;
    struct pooler *pooler;
    struct text pooled_conninfo; /* session pooling */
    struct text crowd_conninfo;  /* transaction pooling */
};

struct stage stage_start(void);
/* Confines this process, the server, the pooler and whatever they start next to one CPU, or frees
 * them again. */
void stage_pin(const struct stage *stage, bool pinned);
void stage_describe(const struct stage *stage);
