/* All that pgheal knows about one connection of the program's. */
#pragma once

#include "base/registry.h"
#include "handle/cancel.h"
#include "handle/client.h"
#include "handle/keepalive.h"
#include "handle/options.h"
#include "handle/socket.h"
#include "heal/pipeline.h"
#include "reconnect/backend.h"

#include <pthread.h>

enum link_state {
    LINK_PASSIVE,    /* only its libpq is remembered */
    LINK_CONNECTING, /* it has never been up */
    LINK_UP,
    LINK_BROKEN, /* lost, and the program has not been told */
    LINK_DOWN,   /* told */
    LINK_RESETTING,
};

/* What the program would have got, kept in case the heal fails. */
struct loss {
    PGresult *results[2];
    struct buffer message;
    bool is_worded; /* the message is there, though the loss is yet to be collected */
    bool is_deliberate;
    bool is_reported; /* the call's results now tell of it */
    bool awaits_read; /* it is to show in PQconsumeInput, as a real one would */
};

struct link {
    const struct libpq *pq;
    const struct policy *policy;
    PGconn *handle; /* the first connection, which the program holds for life */
    _Atomic(PGconn *) live;
    PGconn *retired; /* freed one heal late, since a cancelling thread may still be reading it */
    _Atomic(enum link_state) state;
    unsigned forks; /* that lay behind the process that opened the live connection */

    atomic_bool is_healing;
    bool is_doomed;        /* the server has said that it is hanging up, or a child discarded it */
    bool is_muted;         /* the program's notice hook must not run */
    bool is_hiding;        /* the next result is pgheal's own */
    bool is_parsed;        /* libpq holds no whole message unread */
    bool is_dialect_stale; /* the session's may have changed */
    bool owes_transaction; /* the program's is not yet open on this backend */
    bool may_have_currval;
    bool lost_currval;
    bool failed_to_restore;
    bool has_leftover; /* the server's unnamed statement may be a query of pgheal's */
    enum reason last_refusal;
    int64_t heard_at;
    int64_t connect_time;
    int64_t visit_until; /* on a standby for want of a primary: when to look again; else 0 */

    struct call call;
    struct session session;
    struct pipeline pipeline;
    struct client client;
    struct identity identity;
    struct encryption encryption;
    struct shown_socket socket;
    struct watchdog watchdog;
    struct canceller *canceller;
    struct loss loss;
    struct backend lost; /* a view of the fields above, for the search */
    struct search *reset;
    struct search *searching; /* of a heal */

    char *message;            /* answers PQerrorMessage */
    uint64_t covered_message; /* a hash of libpq's, whose change ends that */
    pthread_mutex_t texts_lock;
    struct table texts;
};

extern struct registry links;

extern unsigned link_forks;

/* In a forked child: if the program has diverted its descriptor, libpq's goes dead too. */
void link_follow_diversion(struct link *link);

static inline struct link *link_find(const PGconn *handle)
{
    struct link *link = registry_find(&links, handle);
    if (link && __builtin_expect(link->forks != link_forks, false))
        link_follow_diversion(link);
    return link;
}

/* started_at is when the connect began. Without memory the connection is left to libpq. */
void link_create(const struct libpq *pq, PGconn *handle, int64_t started_at);

/* Takes up a connection that has come up for the first time. */
void link_notice_connected(struct link *link);

/* Makes a verified and restored connection the live one. Takes ownership of it. */
void link_adopt(struct link *link, struct backend backend);

void link_set_state(struct link *link, enum link_state state);

/* Closes the live connection, so that libpq takes it for lost. */
void link_sever(struct link *link);

/* Closes every connection, the handle too. */
void link_destroy(struct link *link);

bool link_is_readable(const struct link *link);

/* Whether the live connection was opened before a fork of which this process is the child. */
bool link_is_inherited(const struct link *link);

/* Whether such a child has pointed the socket's number elsewhere, to keep off its parent's link. */
bool link_is_disowned(const struct link *link);

void link_set_message(struct link *link, const char *message);
void link_clear_message(struct link *link);
char *link_message(const struct link *link);

/* A copy that lasts as long as the handle, of a string that belongs to a replacement. */
const char *link_keep_text(struct link *link, const char *text);

/* Arms PGHEAL_DEAD_PEER as far as this moment allows. */
void link_watch(struct link *link, enum watch watch, bool could_heal);
