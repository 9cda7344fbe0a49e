/* What can befall a cluster between a lost COMMIT and the question of what became of it. */
#pragma once

#include "live/outage/ways.h"

struct stage {
    struct scene scene; /* its server is the one that the proxy leads to */
    struct server *standby;
    struct text transaction_id;
};

typedef void event(struct stage *stage);

event restart;
event crash;
event crash_one_backend; /* the postmaster lives on, and recovers */
event fail_over;
event flush_wal; /* without taking a transaction id */
event checkpoint;
event one_other_commits;
event others_commit; /* enough to reuse any lost id, and to pass any lost WAL position */

struct history {
    const char *name;
    enum direction lost; /* the COMMIT, or its reply */
    enum verdict verdict;
    event *events[5];
    const char *setup;  /* run by the program */
    const char *policy; /* beside the way's own */
    struct server *(*new_standby)(struct server *primary);
    /* On an older one, the verdict need only be true. */
    int needs_server;
};

void assert_history_ends_in_its_verdict(const struct history *history, const struct way *way);
