/* What a replacement is wanted for. */
#pragma once

#include "query/catalog_lookup.h"
#include "query/outcome.h"
#include "reconnect/backend.h"

enum search_goal {
    SEARCH_OUTCOME, /* stops once probe or proves_journal is settled, and keeps the candidate */
    SEARCH_SESSION, /* a backend with the session restored */
    SEARCH_RESET,   /* the program's own PQreset: the same login, and the settings */
};

/* What the replacement is about to run again. */
enum rerun {
    RERUN_NOTHING,
    RERUN_READ,      /* must be a proven read, or the search fails with unproven_read */
    RERUN_WRITE,     /* must reach nothing that no rollback undoes */
    RERUN_UNCHECKED, /* PGHEAL_RETRY=always */
};

struct search_needs {
    enum search_goal goal;
    const struct policy *policy;
    PGconn *handle;             /* the program's, for its options */
    const struct backend *lost; /* outlives the search */
    struct session *session;
    int64_t waited;        /* ms of PGHEAL_TIMEOUT that this call has already used */
    bool ends_old_backend; /* it may hold locks, and is ours to end */
    bool replays;          /* session->journal will be run again */
    bool chains;           /* a BEGIN of pgheal's will stand in for AND CHAIN */
    bool proves_journal;
    bool accepts_standby;
    bool needs_restart; /* 57P01 came for old work: refuse if that same server still runs */
    bool tries_once;    /* one pass, with no waiting */
    bool needs_primary; /* whatever the session began on */
    const struct probe *probe;
    enum rerun rerun;
    /* Calls catalog_lookup_add_request for each request of the interrupted work. May be NULL. */
    void (*add_work)(void *work, struct catalog_lookup *lookup);
    void *work;
};
