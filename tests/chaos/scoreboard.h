/* A file that both the bank program and the fault injector map, so that faults can be paced by the
 * bank's progress and blamed for its errors. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum {
    TELLERS = 6
};

enum violation {
    DOUBLED_WRITE,
    MISSING_WRITE,
    HALF_TRANSACTION,
    ABANDONED_WRITE,
    WRONG_SETTING,
    WRONG_REPLY,
    WRONG_ID,
    DUPLICATE_KEY,
    UNWARNED_LOSS,
    DEPOSED_PRIMARY,
    VIOLATION_KINDS
};

struct scoreboard {
    atomic_bool closing;
    atomic_uint lossy_edges;        /* odd while a failover may lose what is committed */
    atomic_uint completed[TELLERS]; /* operations that met no error */
    atomic_uint errors;             /* operations that met one or more */
    atomic_uint errors_outside_transfers;
    atomic_uint violations[VIOLATION_KINDS];
};

/* Maps the file, which starts as zeros. */
struct scoreboard *scoreboard_map(const char *path);
/* Waits until each has completed this many more operations. False if one does not. */
bool scoreboard_await_every_teller(const struct scoreboard *board, unsigned operations);
