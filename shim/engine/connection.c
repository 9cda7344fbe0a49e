#include "engine/connection.h"

#include "base/assert.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/hot.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    MOST_READS_TO_THE_END = 100000
};

struct registry connections;

void connection_set_state(struct connection *connection, enum link_state state)
{
    static const char *const names[] = {"passive", "connecting", "up", "lost", "down", "resetting"};
    if (state != connection->state)
        log_event(LOG_LEVEL_DEBUG, "state", LOG_TEXT("from", names[connection->state]),
                  LOG_TEXT("to", names[state]));
    canceller_suspend(connection->canceller, state == LINK_LOST);
    if (state == LINK_DOWN)
        descriptor_silence(&connection->descriptor);
    connection->state = state;
    connection->batch.run.is_ordinary = false;
}

void connection_take_up(struct connection *connection, const PQconninfoOption *options)
{
    connection->forks = connection->seen_forks = process_forks;
    connection->stays_inherited = connection->wants_primary = connection->has_row_mode = false;
    connection->is_dialect_stale = true;
    connection->backend.answered_at = clock_roughly_now();
    connection->backend.told_pid = connection->pq->PQbackendPID(connection->live);
    session_need_memory(
        &connection->session,
        link_use_init(&connection->use,
                      (uintptr_t)connection->live + (unsigned)connection->backend.told_pid));
    connection->keepalive = (struct keepalive){0};
    if (options)
        keepalive_init(&connection->keepalive, options, connection->pq->PQsocket(connection->live),
                       connection->policy);
    if (connection->was_polled)
        descriptor_show(&connection->descriptor, connection->pq->PQsocket(connection->live));
    connection_set_state(connection, LINK_UP);
    connection_set_patience(connection, PATIENCE_SHORT);
}

void connection_adopt(struct connection *connection, struct backend backend)
{
    const struct libpq *pq = connection->pq;
    PGconn *old = connection->live;
    ASSERT(backend.conn && backend.conn != old);
    connection->drops_notices = true;
    client_move(&connection->client, old, backend.conn);
    connection->drops_notices = false;
    descriptor_resume(&connection->descriptor, pq->PQsocket(backend.conn));
    canceller_redirect(connection->canceller, backend.conn);
    connection->live = backend.conn;
    if (connection->retired)
        events_finish_replacement(pq, connection->retired);
    connection->retired = old == connection->handle ? NULL : old;

    backend_free(&connection->backend);
    connection->backend = backend;
    session_change_backend(&connection->session);
    connection->unnamed = UNNAMED_OURS;
    connection->failed_to_restore = false;
    connection->last_refusal = REASON_NONE;
    connection->loss.stage = LOSS_UNANNOUNCED;
    connection->loss.farewell = FAREWELL_UNKNOWN;
    connection_clear_message(connection);
    PQconninfoOption *options = pq->PQconninfo(backend.conn);
    connection_take_up(connection, options);
    pq->PQconninfoFree(options);
}

static bool may_be_parents(const struct connection *connection)
{
    return connection_is_inherited(connection) || descriptor_is_diverted(&connection->descriptor);
}

void connection_allow_for_children(struct connection *connection)
{
    struct session *session = &connection->session;
    if (!link_use_is_foreign(&connection->use))
        return;
    session_give_up(session, REASON_SHARED_LINK);
    if (session->transaction.in_block) {
        session->transaction.worked = true;
        journal_obstruct(&session->journal, REASON_SHARED_LINK);
    }
}

void connection_cut(struct connection *connection)
{
    int real = connection->pq->PQsocket(connection->live);
    if (real >= 0 && may_be_parents(connection))
        descriptor_detach(&connection->descriptor, real);
    else if (real >= 0)
        shutdown(real, SHUT_RDWR);
}

void connection_sever(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    connection_cut(connection);
    for (int i = 0; i < MOST_READS_TO_THE_END && pq->PQstatus(connection->live) != CONNECTION_BAD;
         i++)
        pq->PQconsumeInput(connection->live);
}

/* libpq says goodbye only when it frees a connection. Without it, the server logs a lost client. */
void connection_hang_up(struct connection *connection)
{
    static const char terminate[] = {'X', 0, 0, 0, 4};
    const struct encryption *encryption = &connection->backend.encryption;
    if (connection_status(connection) != PQTRANS_ACTIVE && !encryption->tls && !encryption->gss &&
        !may_be_parents(connection))
        send(connection->pq->PQsocket(connection->live), terminate, sizeof terminate,
             MSG_NOSIGNAL | MSG_DONTWAIT);
    connection->drops_notices = true;
    connection_sever(connection);
    connection->drops_notices = false;
}

HOT bool connection_is_readable(const struct connection *connection)
{
    return poll(&(struct pollfd){connection->pq->PQsocket(connection->live), POLLIN, 0}, 1, 0) > 0;
}

bool connection_has_ended(const struct connection *connection)
{
    struct pollfd link = {connection->pq->PQsocket(connection->live), POLLRDHUP, 0};
    return poll(&link, 1, 0) > 0;
}

bool connection_is_cancelled(const struct connection *connection)
{
    return (connection_is_busy(connection) || connection->state == LINK_RESETTING) &&
           canceller_requests(connection->canceller) != connection->batch.cancels;
}

void connection_set_patience(struct connection *connection, enum patience patience)
{
    connection->patience_kinds = 0;
    if (patience != connection->keepalive.patience)
        keepalive_set(&connection->keepalive, connection->pq->PQsocket(connection->live),
                      connection->descriptor.owner != DESCRIPTOR_UNSEEN, patience);
}

void connection_set_message(struct connection *connection, const char *message)
{
    char *copy = strdup(message);
    free(connection->message);
    connection->message = copy;
    connection->replaced_message =
        hash_text(HASH_START, connection->pq->PQerrorMessage(connection->live));
}

void connection_clear_message(struct connection *connection)
{
    free(connection->message);
    connection->message = NULL;
}
