/* What the healthy path needs to know of the functions that a statement names: whether one may
 * write, and whether a procedure may commit. Each name is looked up once for each connection. */
#pragma once

#include "session/session.h"

/* Volatile built-ins that change nothing. */
#define HARMLESS_VOLATILE_FUNCTIONS                                                                \
    "random,random_normal,array_sample,array_shuffle,gen_random_uuid,uuidv4,uuidv7,"               \
    "clock_timestamp,timeofday,pg_sleep,pg_sleep_for,pg_sleep_until,system,bernoulli,"             \
    "current_query,pg_is_in_recovery,pg_is_wal_replay_paused,pg_current_wal_lsn,"                  \
    "pg_current_wal_insert_lsn,pg_current_wal_flush_lsn,pg_last_wal_receive_lsn,"                  \
    "pg_last_wal_replay_lsn,pg_last_xact_replay_timestamp,pg_relation_size,pg_table_size,"         \
    "pg_indexes_size,pg_total_relation_size,pg_database_size,pg_tablespace_size,pg_lock_status,"   \
    "pg_blocking_pids,pg_partition_tree,pg_partition_ancestors,pg_control_system,"                 \
    "pg_control_checkpoint,pg_xact_status,txid_status,pg_sequence_last_value"

/* Writes the query for the plan's routines that were never looked up. False if there is none. */
bool volatility_ask(const struct plan *plan, struct buffer *sql);
void volatility_take(const struct plan *plan, const struct libpq *pq, const PGresult *answer);
void volatility_forget(const struct plan *plan);

/* A routine that was never looked up is taken to do both. */
bool plan_may_write(const struct plan *plan);
bool plan_may_commit_midway(const struct plan *plan);

/* Whether a statement that has run may have left something that a failover can lose. */
bool plan_may_change_data(const struct plan *plan);

bool plan_names_routine(const struct plan *plan);
