/* One run of the bank program under a seeded series of faults, and its audit. */
#pragma once

#include "chaos/books.h"
#include "chaos/cluster.h"

enum {
    MOST_JOBS = 64
};

struct plan {
    bool with_pgheal;
    enum replication replication;
    unsigned tellers;
    unsigned orm_tellers;
    unsigned jobs; /* rounds that run at once */
    unsigned seed;
    unsigned seconds; /* the run ends at the first of these two limits */
    unsigned faults;
    const char *log;
};

struct fault_tally {
    unsigned injected;
    unsigned unseen; /* no teller met an error */
    unsigned errors;
};

struct trial {
    struct fault_tally by_kind[FAULT_KINDS];
    struct fault_tally all;
    struct audit audit; /* with the violations that the tellers saw for themselves */
    unsigned errors_outside_transfers;
    unsigned violations;
    unsigned rounds;
    unsigned seconds;
    int server_version;
};

struct trial trial_run(struct plan plan);
