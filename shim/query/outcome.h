/* Finds out whether a COMMIT whose answer was lost took effect. The manual has the argument. */
#pragma once

#include "query/probe.h"

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_ABSENT,
    OUTCOME_CRASHED,      /* the id is committed, but a crash may have given it to another */
    OUTCOME_UNREPLICATED, /* committed here, and perhaps not yet on the synchronous standby */
    OUTCOME_COMMITTED,
    OUTCOME_UNKNOWN,
};

/* Only the server that ran the work knows, or one that has taken its place since. */
bool outcome_is_known_to(const struct probe *probe, const struct server_state *server);

/* server is the one that is asked, and that alone can answer. */
void outcome_add_question(struct buffer *sql, const struct probe *probe,
                          const struct server_state *server);
enum outcome outcome_judge(const struct probe *probe, const struct server_state *server,
                           const struct libpq *pq, const PGresult *answer);

/* Asked apart, so that a server which refuses it can still answer the first. */
void outcome_add_crash_question(struct buffer *sql, const struct probe *probe,
                                const struct server_state *server, int server_version);
enum outcome outcome_judge_crash(const struct probe *probe, const struct libpq *pq,
                                 const PGresult *answer);

/* A commit that leaves nothing, and returns once the synchronous standbys have all before it. */
void outcome_add_barrier(struct buffer *sql, const struct probe *probe,
                         const struct server_state *server);
enum outcome outcome_judge_barrier(const struct libpq *pq, const PGresult *answer);
