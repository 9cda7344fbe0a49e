/* Finds out whether a COMMIT whose answer was lost took effect. docs/exact.md has the argument. */
#pragma once

#include "base/buffer.h"
#include "query/identity.h"

/* Read inside the transaction, just before its COMMIT is sent. */
struct probe {
    uint64_t xid; /* 0 on a standby, where nothing can be written */
    uint64_t flush_position;
    uint64_t insert_position;
    uint64_t replay_position;
    uint64_t timeline;
    struct backend_process backend;
    const char *synchronous_commit; /* static; NULL where it waits for no standby */
};

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_ABSENT,
    OUTCOME_CRASHED,      /* the id is committed, but a crash may have given it to another */
    OUTCOME_UNREPLICATED, /* committed here, and perhaps not yet on the synchronous standby */
    OUTCOME_COMMITTED,
    OUTCOME_UNKNOWN,
};

extern const char probe_query[];

/* Returns whether this is the probe's result. */
bool probe_take(struct probe *probe, const struct libpq *pq, const PGresult *result);

/* Ends the lost connection's backend, if it is still there and serves nobody else. probe may be
 * NULL. Adds nothing where that backend cannot be told. */
void outcome_add_dismissal(struct buffer *sql, const struct identity *old,
                           const struct probe *probe);

void outcome_add_question(struct buffer *sql, const struct probe *probe);
enum outcome outcome_judge(const struct probe *probe, const struct identity *old,
                           const struct identity *new, const struct libpq *pq,
                           const PGresult *answer);

/* Asked apart, so that a server which refuses it can still answer the first. */
void outcome_add_crash_question(struct buffer *sql, const struct probe *probe, int server_version);
enum outcome outcome_judge_crash(const struct probe *probe, const struct libpq *pq,
                                 const PGresult *answer);

/* A commit that leaves nothing, and returns once the synchronous standbys have all before it. */
void outcome_add_barrier(struct buffer *sql, const struct probe *probe);
