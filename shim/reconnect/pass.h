/* One pass over the hosts: an attempt at each address, until a candidate is accepted. */
#pragma once

#include "reconnect/attempt.h"
#include "reconnect/hosts.h"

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

    unsigned first_host;
    int64_t deadline;
    bool is_second_round; /* it settles for the other kind of server */
    bool saw_standby;
    bool met_slow_host;
    bool may_recover;     /* some host failed in a way that can pass */
    bool met_server;      /* some candidate was the right server */
    struct buffer errors; /* libpq's messages */
    struct connection_attempt attempt;
};

/* False without memory. It must be freed either way. */
bool pass_init(struct pass *pass, const struct search_needs *needs);

void pass_start(struct pass *pass, unsigned first_host);
enum poll_status pass_poll(struct pass *pass, struct wait *wait);

/* Whether only a primary will do, unless the needs accept a standby as a fallback. */
bool pass_seeks_primary(const struct pass *pass);

void pass_free(struct pass *pass);
