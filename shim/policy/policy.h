/* What the operator asked for through the PGHEAL variables. */
#pragma once

#include "base/log.h"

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

/* 24 days, so that any duration fits the int that poll and setsockopt take. */
enum {
    POLICY_MAX_DURATION = 24 * 24 * 60 * 60 * 1000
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
    struct log_target log_target;
    enum log_level log_level;
};

/* Reads the environment at the first call in the process, sets up the log, and logs what is
 * wrong. A setuid or setgid process gets the defaults. Keeps errno. */
const struct policy *policy_get(void);
