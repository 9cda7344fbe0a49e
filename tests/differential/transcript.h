/* What a program saw in one run, and the memory that a player shares with the stage. */
#pragma once

#include "differential/script.h"

enum outcome_state {
    OUTCOME_OMITTED, /* the step made no sense at that point */
    OUTCOME_REFUSED, /* by libpq, on a good connection */
    OUTCOME_UNREAD,  /* sent, and its answer was not read to the end */
    OUTCOME_ANSWERED,
    OUTCOME_LOST, /* the answer, if any, was followed by a connection error */
};

struct outcome {
    enum outcome_state state;
    unsigned loss;      /* if lost: which loss took it */
    unsigned id_source; /* 1 + the step whose id stood for $id, or 0 */
    unsigned row_mode;  /* the modifier by which its rows came */
    bool ended_copy;    /* the program got as far as PQputCopyEnd */
    bool has_generated; /* values, perhaps beyond what fits in answer */
    uint64_t overflow;  /* a hash of what did not fit in answer */
    char session[128];  /* the transaction status and reported settings afterwards, if known */
    char answer[900];   /* generated values are in <angle brackets> */
};

/* One connection error. It takes every request that was unanswered at the time. */
struct loss {
    unsigned faults;   /* that struck since the loss before */
    bool may_have_run; /* false for requests that were made on a connection known to be lost */
};

struct transcript {
    unsigned current_step;
    unsigned strikes;
    unsigned loss_count;
    struct loss losses[MOST_STEPS + 1];
    struct text complaint; /* about something that is wrong whatever the server did */
    struct text notices;   /* and notifications */
    struct text tables;    /* what the server held in the end */
    struct text log;       /* what pgheal printed */
    struct outcome outcomes[MOST_STEPS];
};

enum run {
    RUN_REFERENCE,   /* bare libpq, without the faults */
    RUN_HEALTHY,     /* pgheal, without the faults */
    RUN_FAULTY,      /* pgheal, with the faults */
    RUN_EXPLANATION, /* bare libpq, acting out one thing that the losses may have meant */
    RUN_COUNT,
};

struct board {
    struct script script;
    enum run run;
    unsigned last_loss; /* the program ends after this many; 0: never */
    /* For an explanation: how many statements of each lost request reached the server and ran. */
    unsigned statements_run[MOST_STEPS];
    struct transcript transcripts[RUN_COUNT];
};
