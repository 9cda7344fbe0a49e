/* Cuts a piece of work at every message, in both directions. Each cut has a client of its own. They
 * are brought to their cuts one by one, and then share one outage. */
#pragma once

#include "support/case.h"

#include <stdatomic.h>

enum outage {
    NO_OUTAGE, /* but the cut itself */
    RESTART,
    CRASH,
    SWITCHOVER,
    FAILOVER, /* to a synchronous standby */
};

struct cut {
    const struct sweep *sweep;
    struct client *client;
    struct text number; /* tells its rows from those of the others */
    struct fault fault;
    struct text seen;   /* the rows of every result, with "|" between results */
    struct reply reply; /* the first error, or the last reply */

    struct proxy *proxy;
    struct task *task;
    atomic_bool is_reached;
};

struct sweep {
    enum outage outage;
    const char *policy;
    const char *setup; /* SQL, or NULL */
    void (*work)(struct cut *cut);
    bool only_delays;      /* the message waits out the outage, so the server's last words arrive */
    const char *meanwhile; /* SQL for the server that is back, before any cut reaches it; or NULL */

    /* Found. The first cut is a run with no fault. */
    struct server *server;
    struct cut *cuts;
    size_t count;
};

/* Returns once the work is over at every cut. */
void sweep_run(struct sweep *sweep);

/* For the work. Each does nothing after an error, and returns whether all has gone well so far. */
bool cut_take(struct cut *cut, struct reply reply);
bool cut_query(struct cut *cut, const char *sql);

/* Fails, naming the cut and what the program got. */
void cut_require(const struct cut *cut, bool condition, const char *found);

#define SWEEP_WITH(test, suffix, outage, faces, rows)                                              \
    TEST_ROWS(test##_##suffix, faces, rows)                                                        \
    {                                                                                              \
        test(row, outage);                                                                         \
    }

/* As TEST_ROWS, once for each outage, which the body sees as outage. */
#define SWEEP_ROWS(test, faces, rows)                                                              \
    static void test(const __typeof__((rows)[0]) *row, enum outage outage);                        \
    SWEEP_WITH(test, at_any_cut, NO_OUTAGE, faces, rows)                                           \
    SWEEP_WITH(test, through_a_restart, RESTART, faces, rows)                                      \
    SWEEP_WITH(test, through_a_crash, CRASH, faces, rows)                                          \
    SWEEP_WITH(test, through_a_switchover, SWITCHOVER, faces, rows)                                \
    SWEEP_WITH(test, through_a_failover, FAILOVER, faces, rows)                                    \
    static void test(const __typeof__((rows)[0]) *row, enum outage outage)
