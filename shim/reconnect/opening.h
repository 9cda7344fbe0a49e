/* A connect of the program's. The first try is libpq's alone, so that nothing changes while the
 * server is well. After a failure that can pass, the same handle tries again, in turn with the
 * process's other connections. One that comes while they wait joins them with no try of its own. */
#pragma once

#include "reconnect/login.h"
#include "reconnect/redirect.h"
#include "reconnect/turn.h"

enum opening_phase {
    OPENING_FIRST_TRY,
    OPENING_AWAITS_TURN,
    OPENING_RETRIES,
    OPENING_REDIRECTS,
    OPENING_IS_UP,
    OPENING_HAS_FAILED,
};

struct opening {
    const struct libpq *pq;
    PGconn *handle;
    int64_t started_at;
    bool is_reset;

    enum opening_phase phase;
    PQconninfoOption *options;
    int64_t patience;
    struct turn turn;
    struct login login;
    struct redirect *redirect; /* once it is up, this holds the connection */
    unsigned attempts;
    int64_t tried_at;
    bool is_waiting; /* it has met a failure that is worth waiting out */
    bool is_last_try;
    char *message; /* an earlier try's or another connection's, if the handle's tells nothing */
};

/* libpq has ended the first try, either way. */
void opening_end_first_try(struct opening *opening);

/* In place of that, for a first try that was withheld. False if it has to be made after all.
 * times_each_address says that libpq would give connect_timeout to one after another. */
bool opening_join_waiters(struct opening *opening, bool times_each_address);

/* For any later phase. Safe to call early. */
enum poll_status opening_poll(struct opening *opening, struct wait *wait);

/* Ends the wait now. The handle keeps its last failure, or the standby that it has. */
void opening_stop(struct opening *opening, enum reason reason);

/* Frees all but the handle and the struct. */
void opening_free(struct opening *opening);
