/* Walks the addresses at which the server may be, resolving each name when its turn comes. */
#pragma once

#include "handle/options.h"
#include "policy/policy.h"

#include <netdb.h>

struct target {
    const char *host;
    const char *address; /* "" for a socket directory */
    const char *port;
    unsigned index;   /* of its host in the walk */
    bool is_given;    /* just as the program's options have it */
    bool from_policy; /* PGHEAL_HOSTS */
};

struct hosts {
    struct buffer lists;   /* the options' own, cut at the commas */
    struct buffer targets; /* struct target, with no address where the name is to be resolved */
    struct buffer tried;   /* a hash of each address in this walk */
    struct buffer banned;  /* the same, for all walks */
    unsigned first;
    unsigned taken;
    struct addrinfo *resolved;
    struct addrinfo *next_address;
    struct target current;
    char address[NI_MAXHOST];
};

/* False without memory. */
bool hosts_init(struct hosts *hosts, const PQconninfoOption *options, const struct policy *policy,
                bool with_policy_hosts);

static inline unsigned hosts_count(const struct hosts *hosts)
{
    return (unsigned)BUFFER_COUNT(&hosts->targets, struct target);
}

void hosts_start(struct hosts *hosts, unsigned first);

/* Moves on to the next address, which is then in current. */
bool hosts_next(struct hosts *hosts);

/* Leaves the current address out of later walks. */
void hosts_ban(struct hosts *hosts);

void hosts_free(struct hosts *hosts);
