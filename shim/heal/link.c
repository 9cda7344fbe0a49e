#include "heal/link.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/hot.h"
#include "handle/events.h"
#include "heal/loss.h"
#include "heal/reset.h"
#include "reconnect/connect.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum {
    MOST_KEPT_TEXTS = 1000,
    MOST_READS_TO_THE_END = 100000,
};

struct registry links;

static void log_connection(const struct libpq *pq, const char *event, const char *reason)
{
    log_event(LOG_LEVEL_INFO, event, LOG_TEXT("reason", reason), LOG_TEXT("libpq", pq->path),
              LOG_NUMBER("libpq_version", pq->version));
}

void link_create(const struct libpq *pq, PGconn *handle, int64_t started_at)
{
    const struct policy *policy = policy_get();
    struct link *link = calloc(1, sizeof *link);
    struct canceller *canceller = canceller_create(pq);
    if (link && canceller) {
        *link = (struct link){pq,
                              policy,
                              handle,
                              handle,
                              .state = policy->enabled ? LINK_CONNECTING : LINK_PASSIVE,
                              .heard_at = started_at,
                              .socket.number = -1,
                              .canceller = canceller,
                              .texts_lock = PTHREAD_MUTEX_INITIALIZER};
        session_init(&link->session, pq);
    }
    if (!link || !canceller || !registry_add(&links, handle, link)) {
        if (policy->enabled)
            log_event(LOG_LEVEL_WARN, "stopped",
                      LOG_TEXT("reason", reason_name(REASON_OUT_OF_MEMORY)));
        canceller_release(canceller);
        free(link);
    } else if (policy->enabled) {
        client_init(link);
        link_notice_connected(link);
        if (link->state == LINK_CONNECTING)
            log_connection(pq, "connecting", NULL);
    }
}

unsigned link_forks;

static void count_fork(void)
{
    link_forks++;
}

static void start_counting_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

bool link_is_inherited(const struct link *link)
{
    return link->forks != link_forks;
}

bool link_is_disowned(const struct link *link)
{
    return link_is_inherited(link) && socket_is_diverted(&link->socket);
}

void link_follow_diversion(struct link *link)
{
    int saved_errno = errno;
    if (link->state == LINK_UP && !link->is_doomed && link_is_disowned(link)) {
        link->is_doomed = true;
        socket_cut(&link->socket, link->pq->PQsocket(link->live));
    }
    errno = saved_errno;
}

static void take_up_live(struct link *link, const PQconninfoOption *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_counting_forks);
    link->forks = link_forks;
    link->heard_at = clock_now();
    link->is_doomed = false;
    link->encryption = encryption_of(link->pq, link->live);
    link->watchdog = (struct watchdog){0};
    if (options)
        watchdog_init(&link->watchdog, options, link->pq->PQsocket(link->live), link->policy);
    link_set_state(link, LINK_UP);
}

void link_notice_connected(struct link *link)
{
    const struct libpq *pq = link->pq;
    if (link->state != LINK_CONNECTING || connect_status(pq, link->handle) != CONNECTION_OK)
        return;
    PQconninfoOption *options = pq->PQconninfo(link->handle);
    if (!options || options_ask_for_replication(options)) {
        log_connection(pq, "unprotected",
                       options ? "replication" : reason_name(REASON_OUT_OF_MEMORY));
        link_set_state(link, LINK_PASSIVE);
    } else {
        link->is_dialect_stale = true;
        link->lost = connect_take_backend(pq, link->handle, link->heard_at);
        if (link->lost.conn == link->handle) {
            link->identity = link->lost.identity;
            link->connect_time = link->lost.connect_time;
            take_up_live(link, options);
        } else {
            link_adopt(link, link->lost);
        }
        link_watch(link, WATCH_ALL, true);
        log_connection(pq, "protected", NULL);
    }
    pq->PQconninfoFree(options);
}

void link_adopt(struct link *link, struct backend backend)
{
    PGconn *conn = backend.conn;
    const struct libpq *pq = link->pq;
    PGconn *old = link->live;
    client_move(link, old, conn);
    socket_follow(&link->socket, pq->PQsocket(conn), true);
    canceller_redirect(link->canceller, conn);
    link->live = conn;
    if (link->retired)
        events_finish_replacement(pq, link->retired);
    link->retired = old == link->handle ? NULL : old;

    identity_free(&link->identity);
    link->identity = backend.identity;
    link->connect_time = backend.connect_time;
    link->session.prepared.backend++;
    link->has_leftover = true;
    link->is_dialect_stale = true;
    link->failed_to_restore = false;
    link->last_refusal = REASON_NONE;
    link_clear_message(link);
    PQconninfoOption *options = pq->PQconninfo(conn);
    take_up_live(link, options);
    pq->PQconninfoFree(options);
}

void link_set_state(struct link *link, enum link_state state)
{
    canceller_suspend(link->canceller, state == LINK_BROKEN);
    /* A dead socket is always readable, and would keep an event loop spinning. */
    if (state == LINK_DOWN && link->state != LINK_DOWN && !socket_is_diverted(&link->socket))
        socket_follow(&link->socket, -1, true);
    link->state = state;
}

void link_sever(struct link *link)
{
    const struct libpq *pq = link->pq;
    socket_cut(&link->socket, pq->PQsocket(link->live));
    for (int i = 0; i < MOST_READS_TO_THE_END && pq->PQstatus(link->live) != CONNECTION_BAD; i++)
        pq->PQconsumeInput(link->live);
}

void link_destroy(struct link *link)
{
    const struct libpq *pq = link->pq;
    PGconn *live = link->live;
    registry_remove(&links, link->handle);
    reset_abandon(link);
    call_free(link);
    pipeline_free(link);
    loss_forget(link);
    client_free(link);
    session_free(&link->session);
    identity_free(&link->identity);
    canceller_release(link->canceller);
    table_clear(&link->texts, free);
    free(link->message);

    if (socket_is_diverted(&link->socket))
        socket_cut(&link->socket, pq->PQsocket(live));
    if (link->retired)
        events_finish_replacement(pq, link->retired);
    if (live != link->handle)
        events_finish_replacement(pq, live);
    pq->PQfinish(link->handle);
    socket_close(&link->socket);
    free(link);
}

HOT bool link_is_readable(const struct link *link)
{
    return poll(&(struct pollfd){link->pq->PQsocket(link->live), POLLIN, 0}, 1, 0) > 0;
}

void link_set_message(struct link *link, const char *message)
{
    char *copy = strdup(message);
    free(link->message);
    link->message = copy;
    link->covered_message = hash_text(HASH_START, link->pq->PQerrorMessage(link->live));
}

void link_clear_message(struct link *link)
{
    if (link->message) {
        free(link->message);
        link->message = NULL;
    }
}

char *link_message(const struct link *link)
{
    char *real = link->pq->PQerrorMessage(link->live);
    return link->message && hash_text(HASH_START, real) == link->covered_message ? link->message
                                                                                 : real;
}

const char *link_keep_text(struct link *link, const char *text)
{
    if (!text || link->live == link->handle)
        return text;
    pthread_mutex_lock(&link->texts_lock);
    const struct entry *kept = link->texts.count < MOST_KEPT_TEXTS
                                   ? table_obtain(&link->texts, text, sizeof *kept)
                                   : table_find(&link->texts, text);
    pthread_mutex_unlock(&link->texts_lock);
    return kept ? kept->key : text;
}

void link_watch(struct link *link, enum watch watch, bool could_heal)
{
    link->watchdog.is_shared |= link->socket.number >= 0;
    watchdog_set(&link->watchdog, link->pq, link->live,
                 could_heal || link->policy->dead_peer_given ? watch : WATCH_NOTHING);
}
