/* One run of `pgheal-check COMMAND`: a file that pgheal-check and every process of the command map.
 * The processes add to it as they go, so nothing is lost when one is killed. */
#pragma once

#include "base/version.h"
#include "monitor/counts.h"

#include <stdbool.h>
#include <time.h>

#define TRIAL_MARK "pgheal trial " PGHEAL_VERSION

/* Why a loss at some moment would not be hidden; REASON_NONE where it would. */
struct outlook {
    enum reason now;
    enum reason at_best; /* under exact with replay */
};

/* By the reason of an outlook. */
struct shares {
    _Atomic int64_t statements[REASON_PLACES];
    _Atomic int64_t time_us[REASON_PLACES];
};

/* Times one connection. It is in the file so that pgheal-check can stop it when its process dies.
 */
struct stopwatch {
    _Atomic int32_t pid;      /* 0 if it is free */
    _Atomic uint64_t reading; /* since when which outlook holds; 0 if it is stopped */
};

enum {
    TRIAL_STOPWATCHES =
        16384 /* a connection beyond these has its statements counted, but no time */
};

/* Only pgheal-check starts an outage, so none starts without it. */
struct drill {
    uint64_t seed;
    _Atomic int64_t away_until; /* by clock_now */
    _Atomic uint32_t outage;    /* how many have begun */
    _Atomic int64_t cuts;
    _Atomic int64_t cuts_in_flight;
    _Atomic int64_t failed_connects; /* that did not wait */
};

struct trial {
    char mark[48];
    int64_t began_us;
    struct totals totals;
    struct drill drill;
    struct shares now;
    struct shares at_best;
    _Atomic int64_t reads_with_calls; /* counted as hidden, though a function may be volatile */
    struct stopwatch stopwatches[TRIAL_STOPWATCHES];
};

/* NULL unless this process runs under pgheal-check. Set by trial_join. */
extern struct trial *trial_joined;

/* Looks for the trial at the first call. Keeps errno. */
void trial_join(void);

static inline int64_t trial_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Credits the time since the last call to the outlook that held. A NULL outlook stops the watch. */
static inline void stopwatch_switch(struct trial *trial, struct stopwatch *stopwatch,
                                    const struct outlook *outlook)
{
    _Static_assert(REASON_PLACES <= 256, "a reason fits in a byte");
    int64_t now = trial_now_us() - trial->began_us;
    uint64_t next = outlook ? (uint64_t)now << 16 | outlook->now << 8 | outlook->at_best : 0;
    uint64_t last = atomic_exchange(&stopwatch->reading, next);
    unsigned held_now = last >> 8 & 0xff;
    unsigned held_at_best = last & 0xff;
    if (last && held_now < REASON_PLACES && held_at_best < REASON_PLACES) {
        int64_t elapsed = now - (int64_t)(last >> 16);
        trial->now.time_us[held_now] += elapsed;
        trial->at_best.time_us[held_at_best] += elapsed;
    }
}
