/* One PGconn, and what is known about the server process behind it. Adoption swaps it whole. */
#pragma once

#include "handle/options.h"
#include "policy/policy.h"
#include "query/terminate.h"

struct backend {
    const struct libpq *pq;
    PGconn *conn;
    struct identity identity;
    struct encryption encryption;
    struct destination *destination; /* that the program asked for; may be NULL */
    int told_pid;                    /* at the login, which libpq forgets when the link closes */
    int64_t connect_time;
    int64_t answered_at; /* by clock_roughly_now; the engine keeps it fresh */
    union local_address local_address;
};

/* For a connection of the program's that has just come up. */
void backend_init(struct backend *backend, const struct libpq *pq, PGconn *conn,
                  const struct policy *policy, int64_t started_at);

/* Once the identity has been asked: tells later connects which cluster their destination is in. */
void backend_note_identity(const struct backend *backend);

/* Frees all but the PGconn. */
void backend_free(struct backend *backend);
