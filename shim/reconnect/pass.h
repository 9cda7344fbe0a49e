/* One pass over the hosts: an attempt at each address, until a candidate is accepted. */
#pragma once

#include "reconnect/attempt.h"
#include "reconnect/hosts.h"
#include "reconnect/turn.h"

/* Whether a reset passes over a standby that the program named. */
enum primary_wish {
    PRIMARY_NOT_AWAITED,
    PRIMARY_IF_A_HOST_FAILS,
    PRIMARY_AWAITED,
};

struct pass {
    /* These last from pass to pass. */
    struct search_needs needs;
    PQconninfoOption *options;
    struct hosts hosts;
    unsigned attempts;
    enum reason reason;  /* the most telling failure */
    enum reason refusal; /* one that no other host or pass would mend */
    struct buffer culprit;
    int64_t host_timeout; /* for a candidate to connect and say which server it is */

    /* The search sets these for each pass. */
    int64_t deadline;
    bool lingers; /* see struct login */
    enum primary_wish reset_wish;
    struct serving_host *serving; /* the last to let in this role, or NULL */

    unsigned first_host;
    enum hindrance hindrance; /* the furthest that any attempt got, of those that can pass */
    bool is_second_round;     /* it settles for the other kind of server */
    bool saw_standby;
    bool met_slow_host;
    bool may_recover;       /* some host failed in a way that can pass */
    bool met_server;        /* the right server was up, if only for others */
    bool met_server_before; /* in the pass before, as the deadline may cut this one short */
    struct buffer errors;   /* libpq's messages */
    struct connection_attempt attempt;
};

/* False without memory. It must be freed either way. */
bool pass_init(struct pass *pass, const struct search_needs *needs);

void pass_start(struct pass *pass, unsigned first_host);
enum poll_status pass_poll(struct pass *pass, struct wait *wait);

/* Whether only a primary will do, unless the needs accept a standby as a fallback. */
bool pass_seeks_primary(const struct pass *pass);

void pass_free(struct pass *pass);
