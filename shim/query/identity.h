/* Which database, role, cluster and backend a connection has reached. */
#pragma once

#include "base/reason.h"
#include "libpq/copy.h"

/* What is asked for besides the basics. Each refusal counts the sum down by one. */
enum {
    IDENTITY_CLUSTER = 1,
    IDENTITY_BACKEND = 2,
    IDENTITY_NOTHING = -1,
};

/* Times are the server's, in microseconds. */
struct backend_process {
    uint64_t pid; /* 0 where it is not known */
    uint64_t alive_at;
    uint64_t server_start;
};

struct identity {
    int detail;
    bool known; /* also when the server would tell nothing */
    bool primary;
    bool can_probe;
    bool pooled;
    uint64_t login; /* a hash of the database and the role; 0 if untold */
    uint64_t cluster;
    uint64_t statistics_reset; /* a crash changes it */
    struct backend_process backend;
    char *search_path;
};

/* Starts with what the connection told unasked. */
void identity_init(struct identity *identity, const struct libpq *pq, PGconn *conn, bool backend);

const char *identity_query(const struct identity *identity);

/* After an error it is still unknown. Unless that was a cancel, the next query asks for less. */
void identity_take(struct identity *identity, const struct libpq *pq, PGconn *conn,
                   const PGresult *result);

enum reason identity_compare(const struct identity *expected, const struct identity *found,
                             bool any_cluster);

static inline bool identity_shares_cluster(const struct identity *one, const struct identity *other)
{
    return one->cluster && one->cluster == other->cluster;
}

void identity_free(struct identity *identity);
