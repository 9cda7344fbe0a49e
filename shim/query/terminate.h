/* Ends the backend of a lost connection, where it is provably still this session's.
 *
 * A pooler may have given it to another client by now. One that invents its own pids is plain to
 * see, and there only the transaction's id tells that the backend is ours. Pgpool-II passes on the
 * real pid, and fails its primary over unless it sees the termination itself, by number. */
#pragma once

#include "query/probe.h"

#include <netinet/in.h>

enum termination_step {
    TERMINATION_LOOK, /* which also ends a backend that is connected to our own socket */
    TERMINATION_ASK_FOR_PGPOOL,
    TERMINATION_END,
    TERMINATION_PGPOOL_BEGIN,
    TERMINATION_PGPOOL_DROP_ROLE,
    TERMINATION_PGPOOL_END,
    TERMINATION_PGPOOL_FINISH,
    TERMINATION_OVER,
};

/* Our own end of a connection. Only that of TCP is whole. */
union local_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct termination {
    enum termination_step step;
    const struct identity *lost;
    const struct probe *probe; /* or NULL */
    const union local_address *local_address;
    bool is_same_address;
    bool may_end_through_pgpool;
};

/* found is the connection on which the queries will run. The pointers must outlast it. */
void termination_start(struct termination *termination, const struct identity *lost,
                       const union local_address *address, const struct probe *probe,
                       const struct identity *found);

/* Adds nothing once it is over. */
void termination_ask(const struct termination *termination, struct buffer *sql);
void termination_take(struct termination *termination, const struct libpq *pq,
                      const PGresult *answer);
