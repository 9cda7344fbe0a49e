/* What is known of the database, role, cluster and backend that a connection has reached. */
#pragma once

#include "policy/policy.h"
#include "query/facts.h"
#include "query/history.h"

struct identity {
    const struct policy *policy;
    uint64_t address;
    struct facts facts;
    int64_t due_at; /* by clock_roughly_now */
    unsigned failures;
    int64_t asked_at;         /* by history_now */
    int64_t asked_roughly_at; /* by clock_roughly_now */
    int64_t began_at;         /* the same: when it became known */
    int64_t read_at;          /* the same: when the last reading was complete, or 0 */

    bool known;      /* also when the server would tell nothing */
    bool is_console; /* PgBouncer's, which is no server and is asked nothing */
    bool primary;    /* the session began on one, or has needed one */
    bool pooled;     /* the pid that came at login is not the backend's, which may thus change */
    bool can_probe;
    bool can_run_blocks; /* any role may use DO */
    uint64_t login;      /* a hash of the names of the database and the role; 0 if untold */
    uint64_t cluster;
    uint32_t database;
    uint32_t pid;
    uint32_t oldest_xid;   /* that was running when last asked */
    uint32_t next_xid;     /* at that time */
    uint32_t first_xid;    /* the oldest, when it was first asked; 0 if untold */
    uint32_t surveyed_xid; /* the oldest at surveyed_at */
    uint64_t user;         /* a hash of session_user; 0 if untold */
    int64_t surveyed_at;   /* when the latest survey before this backend began was made, or 0 */
    bool defers_survey;    /* it makes none until it is known */
    uint64_t first_role;   /* a hash of current_user at that time; 0 if untold */
    char *search_path;
    enum durability durability;
    struct server_state server;
    struct clock_reading reading;
    struct history history;

    /* What the search found out, if this backend replaced another. */
    enum comeback comeback;
    int64_t intact_until; /* by history_now: the WAL of all that was answered by then is here */
    bool lost_unlogged_tables;
    bool may_lack_unseen_commit; /* if one of the session's reads wrote */
    bool relies_on_synchronous_commit;
};
