/* A sitting starts a new process for each entrant and fills in its samples, one for each round. In
 * a round every entrant takes a short turn, in a new random order, so samples of one round met the
 * same machine and can be paired. */
#pragma once

#include "bench/entrant.h"

enum {
    MOST_ENTRANTS = 16
};

struct sitting {
    const struct stage *stage;
    struct entrant entrants[MOST_ENTRANTS];
    size_t count;
    size_t rounds;
};

/* Whatever the entrant's work measures. */
void sit_workers(struct sitting *sitting);
/* Nanoseconds from the server taking connections again to each waiting worker's result. */
void sit_through_outage(struct sitting *sitting);
/* Nanoseconds to start and end a program that does nothing. */
void sit_process_start(struct sitting *sitting);
/* Transactions a second. */
void sit_pgbench(struct sitting *sitting);

/* Runs a round that is thrown away, and then those that count. */
void sitting_interleave(struct sitting *sitting, double (*turn)(struct entrant *, size_t round));
