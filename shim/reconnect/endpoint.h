/* What a process knows about the hosts that connections ask for. A forked child inherits it.
 * Options that decide whether a server can be reached at all, such as sslmode, make another
 * endpoint, so that a mistake in one is not taken for an outage. */
#pragma once

#include "libpq/copy.h"
#include "reconnect/backoff.h"
#include "reconnect/last_failure.h"

struct serving_host {
    _Atomic unsigned index;
    _Atomic int64_t served_at;
};

/* Never freed. */
struct endpoint {
    uint64_t key;
    _Atomic bool is_known; /* a connection has reached it */
    _Atomic bool was_primary;
    _Atomic unsigned primary_host;        /* its place in the program's list */
    _Atomic int64_t failed_at;            /* the last sign of an outage; 0 once that is over */
    _Atomic int64_t passed_over_at;       /* the first standby in this outage, or 0 */
    struct backoff server, kind, session; /* see enum hindrance */
    struct serving_host serving[2];       /* by whether a primary was sought */
};

/* One role and database at an endpoint. A pooler may send each to another server. Never freed. */
struct destination {
    struct backoff room;
    struct last_failure last_failure;
    struct serving_host serving;
    _Atomic bool is_known;
    _Atomic bool was_standby;
    _Atomic uint64_t cluster; /* 0 until a connection has asked */
};

/* NULL if it is new, and either is not to be added or there is no memory. */
struct endpoint *endpoint_find(const PQconninfoOption *options, bool adds);

/* The same for these options' role and database. */
struct destination *endpoint_destination(const struct endpoint *endpoint,
                                         const PQconninfoOption *options, bool adds);

/* A connection has been given this server, which ends any outage. A standby is no news where the
 * role and database led to one before. */
void endpoint_note_reached(struct endpoint *endpoint, const PQconninfoOption *options,
                           bool is_primary, unsigned host);

/* The host that the connection has reached is known also by itself, with and without its address.
 */
void endpoint_note_other_names(const PQconninfoOption *options, const struct libpq *pq,
                               const PGconn *conn);

/* Whether a new connection should pass over a standby in an outage. */
bool endpoint_wants_primary(const struct endpoint *endpoint, const PQconninfoOption *options);

/* A program with a shorter timeout of its own abandons every connect before its deadline. So the
 * wait for a primary also ends a timeout after the first of them passed over a standby. */
void endpoint_note_passed_over(struct endpoint *endpoint);
bool endpoint_has_waited_for_primary(const struct endpoint *endpoint, int64_t timeout);

/* An outage of which there has been no sign for the timeout is over. */
bool endpoint_is_in_outage(const struct endpoint *endpoint, int64_t timeout);
