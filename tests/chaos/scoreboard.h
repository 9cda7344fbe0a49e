/* A file that both the bank program and the fault injector map, so that faults can be paced by the
 * bank's progress and blamed for its errors. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum {
    MOST_TELLERS = 6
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
    unsigned tellers;
    atomic_bool closing;
    atomic_uint lossy_edges;             /* odd while a failover may lose what is committed */
    atomic_uint completed[MOST_TELLERS]; /* operations that met no error */
    atomic_uint rests_at[MOST_TELLERS];  /* unless 0, it waits once it has completed this many */
    atomic_uint errors;                  /* operations that met one or more */
    atomic_uint errors_outside_transfers;
    atomic_uint violations[VIOLATION_KINDS];
};

/* Maps the file, which starts as zeros. */
struct scoreboard *scoreboard_map(const char *path);
/* Waits until each has completed this many more operations. False if one does not. Those that are
 * done rest until scoreboard_wake, so that they take no processor time from the others. */
bool scoreboard_await_every_teller(struct scoreboard *board, unsigned operations);
/* Waits until they have completed this many more between them. */
void scoreboard_await_operations(const struct scoreboard *board, unsigned operations);
void scoreboard_wake(struct scoreboard *board);
/* For a teller, between two operations. */
void scoreboard_rest(struct scoreboard *board, unsigned teller);
