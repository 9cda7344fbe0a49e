/* What a server told of itself at one moment, and what two such readings say of the time between.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are the server's, in microseconds, and positions are in the WAL. Whatever the server did
 * not tell, or told as null, is 0. */
struct server_state {
    bool in_recovery;
    bool tells_replayed; /* so a 0 there means that this postmaster has run no recovery */
    uint32_t timeline;   /* of a standby: the least that it can be */
    int64_t started_at;
    int64_t clock;
    uint64_t flushed;
    uint64_t inserted;
    uint64_t replayed; /* on a primary, where its last recovery ended */

    /* Asked only of a replacement that is not plainly the server that was lost. */
    int64_t last_replayed_at; /* the last commit or abort that it replayed as a standby */
    int64_t statistics_reset_at;
    int64_t primary_since; /* it has been a primary since then at least */
    uint64_t checkpoint;
};

enum comeback {
    COMEBACK_UNKNOWN, /* also another server: a standby, a second primary, a restored copy */
    COMEBACK_SAME_SERVER,
    COMEBACK_CLEAN_RESTART,
    COMEBACK_CRASH, /* or a restart that cannot be told from one */
    COMEBACK_PROMOTION,
};

static inline bool server_is_same_postmaster(const struct server_state *one,
                                             const struct server_state *other)
{
    return one->started_at && one->started_at == other->started_at;
}

/* A position that any replay of all its flushed WAL reaches. */
uint64_t server_replayable(const struct server_state *server);

/* Both readings are of one cluster. */
enum comeback server_comeback(const struct server_state *before, const struct server_state *after);

/* Whether after replayed the WAL that before was writing, up to after->replayed, and no other. */
bool server_replayed_from(const struct server_state *before, const struct server_state *after);
