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

/* What a replacement must share with the server that was lost, strictest first. */
enum identity_policy {
    SAME_HISTORY,
    SAME_CLUSTER,
    SAME_DATABASE,
};

/* Which endpoints a new connection waits for. */
enum connect_policy {
    CONNECT_KNOWN,
    CONNECT_ALWAYS,
    CONNECT_OFF,
};

/* Durations, in milliseconds. */
enum {
    POLICY_OFF = -1, /* given as "off" */
    /* 24 days, so that any duration fits the int that poll and setsockopt take. */
    POLICY_MAX_DURATION = 24 * 24 * 60 * 60 * 1000,
    POLICY_ALWAYS = POLICY_MAX_DURATION + 1, /* given as "always" */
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
    enum identity_policy identity;
    /* Each is an extension, a function or schema.function, spelled as in the catalog. */
    const char *const *stateless;
    unsigned stateless_count;
    int64_t rerun_terminated; /* 0 for never, or POLICY_ALWAYS */
    enum connect_policy connect;
    bool move_read_only;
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
 * wrong. A variable that is gone by then keeps the value that the process started with. A setuid or
 * setgid process gets the defaults. Keeps errno. */
const struct policy *policy_get(void);

/* The same, with what was found in each variable. */
const struct policy_reading *policy_get_reading(void);

/* The file of `pgheal-check COMMAND`, or NULL. */
const char *policy_trial_path(void);
