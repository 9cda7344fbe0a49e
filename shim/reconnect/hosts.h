/* Walks the addresses at which the server may be, resolving each name when its turn comes. */
#pragma once

#include "handle/options.h"
#include "policy/policy.h"

struct target {
    const char *host;
    const char *address; /* "" for a socket directory */
    const char *port;
    unsigned index;      /* of its host: the program's come first */
    bool from_policy;    /* PGHEAL_HOSTS */
    int64_t resolved_at; /* of a name */
};

struct hosts {
    struct buffer lists;     /* the options' own, cut at the commas */
    struct buffer targets;   /* struct target, with no address where the name is to be resolved */
    struct buffer addresses; /* what the names last led to */
    struct buffer order;     /* unsigned: the hosts' indexes, as this walk takes them */
    struct buffer tried;     /* a hash of each address in this walk */
    struct buffer banned;    /* the same, for all walks */
    unsigned given;          /* how many hosts the program has named */
    bool is_random;
    bool tries_known_first;
    unsigned
        step; /* in the order, which is gone through once with known addresses, then resolving */
    struct target current;
};

/* False without memory. */
bool hosts_init(struct hosts *hosts, const PQconninfoOption *options, const struct policy *policy,
                bool with_policy_hosts);

/* Resolving blocks, so walks are to begin with the addresses in hand, such as this connection's. */
void hosts_try_known_first(struct hosts *hosts, const struct libpq *pq, const PGconn *conn);

static inline unsigned hosts_count(const struct hosts *hosts)
{
    return (unsigned)BUFFER_COUNT(&hosts->targets, struct target);
}

/* Under load_balance_hosts=random the program's hosts are shuffled, and first has no effect. */
void hosts_start(struct hosts *hosts, unsigned first);

/* Moves on to the next address, which is in current until the next call. */
bool hosts_next(struct hosts *hosts);

/* Leaves the current address out of later walks. */
void hosts_ban(struct hosts *hosts);

/* The same, if it was only remembered, and its name leads there no longer. Returns whether so. */
bool hosts_ban_if_outdated(struct hosts *hosts);

void hosts_free(struct hosts *hosts);

/* Which of the options' hosts the connection has reached. */
unsigned hosts_index_of(const PQconninfoOption *options, const struct libpq *pq,
                        const PGconn *conn);
