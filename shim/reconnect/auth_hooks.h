/* Shows the program's authentication hooks its own handle, while libpq logs a candidate in. */
#pragma once

#include "libpq/copy.h"

struct oauth_request;

/* It lasts as long as the login. */
struct auth_relay {
    const struct libpq *pq;
    PGconn *candidate;
    PGconn *handle;
    /* What the program's hook has put into a request for an OAuth token. */
    PostgresPollingStatusType (*async)(PGconn *, struct oauth_request *, int *);
    void (*cleanup)(PGconn *, struct oauth_request *);
    struct auth_relay *outer;
};

/* Around each call of libpq's that may run a hook for the candidate. */
void auth_hooks_enter(struct auth_relay *relay);
void auth_hooks_leave(struct auth_relay *relay);
