/* What the operator asked for through the PGHEAL variables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum retry_policy {
    RETRY_UNSENT,
    RETRY_SAFE,
    RETRY_ALWAYS,
    RETRY_EXACT,
};

enum {
    POLICY_OFF = -1 /* a duration that was given as "off" */
};

struct policy_host {
    const char *host; /* a name, an address without brackets, or a socket directory */
    const char *port; /* NULL: the connection's own */
};

/* Durations are in milliseconds. */
struct policy {
    bool enabled; /* false also after a bad value */
    enum retry_policy retry;
    int64_t timeout;
    bool replay_transactions;
    bool resume_listen;
    bool clean_reset;
    bool any_cluster;
    const struct policy_host *hosts;
    unsigned host_count;
    bool resolve;
    bool standby_reads;
    int64_t ping_after;
    int64_t dead_peer;
    bool dead_peer_given;
    unsigned conflict_retries;
    const char *serialize; /* checked rules, or NULL */
};

/* Reads the environment at the first call in the process, and logs what is wrong with it. */
const struct policy *policy_get(void);
