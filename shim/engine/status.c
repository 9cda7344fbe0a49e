/* What the program is told about its connection. */
#include "base/clock.h"
#include "base/hash.h"
#include "base/hot.h"
#include "engine/connection.h"
#include "engine/engine.h"
#include "engine/recovery.h"
#include "reconnect/connect.h"
#include "reconnect/search.h"

enum {
    MOST_KEPT_TEXTS = 1000
};

static bool hides_loss(const struct connection *connection)
{
    /* Another thread may be asking, to see whether a cancel is worth sending. */
    return connection->state == LINK_LOST ||
           (connection->state == LINK_UP &&
            connection->pq->PQstatus(connection->live) == CONNECTION_BAD &&
            (connection_is_busy(connection) || connection->pipeline.mode) &&
            connection->batch.seen != SEEN_ROWS);
}

HOT ConnStatusType engine_status(const struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    if (connection->state == LINK_CONNECTING)
        return connect_status(pq, connection->handle);
    if (connection->state == LINK_RESETTING) {
        const PGconn *candidate = search_candidate(connection->recovery.search);
        ConnStatusType status = candidate ? pq->PQstatus(candidate) : CONNECTION_STARTED;
        return status == CONNECTION_OK || status == CONNECTION_BAD ? CONNECTION_AWAITING_RESPONSE
                                                                   : status;
    }
    return hides_loss(connection) ? CONNECTION_OK : pq->PQstatus(connection->live);
}

HOT PGTransactionStatusType engine_transaction_status(const struct connection *connection)
{
    if (connection->state != LINK_DOWN &&
        (connection_is_busy(connection) || connection->results.owes_null))
        return PQTRANS_ACTIVE;
    if (connection->state == LINK_LOST || (connection->state == LINK_UP && connection->owes_replay))
        return session_status(&connection->session);
    return connection_status(connection);
}

char *engine_message(const struct connection *connection)
{
    static char none[] = "";
    if (connection->state == LINK_RESETTING || (hides_loss(connection) && !connection->message))
        return none;
    if (connection->state == LINK_CONNECTING && connect_message(connection->handle))
        return connect_message(connection->handle);
    char *real = connection->pq->PQerrorMessage(connection->live);
    return connection->message && hash_text(HASH_START, real) == connection->replaced_message
               ? connection->message
               : real;
}

HOT int engine_socket(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct descriptor *descriptor = &connection->descriptor;
    enum link_state state = connection->state;
    if (state == LINK_CONNECTING || state == LINK_RESETTING) {
        connection->was_polled = true;
        if (descriptor->owner != DESCRIPTOR_UNSEEN)
            return descriptor->number;
        return state == LINK_CONNECTING ? connect_socket(pq, connection->handle)
                                        : connection->recovery.socket;
    }
    int real = pq->PQsocket(connection->live);
    if (real < 0 && !hides_loss(connection))
        return -1;
    connection->was_polled = false;
    int number = descriptor_show(descriptor, real);
    /* The old link stays silent during a move, so it would never wake the program. */
    if (number >= 0 && connection->recovery.phase == RECOVERY_MOVE && descriptor->timer < 0 &&
        !descriptor_wait(descriptor, (struct wait){-1, .deadline = clock_now()}))
        recovery_fail(connection, REASON_LIMIT_REACHED);
    if (number >= 0)
        return number;
    session_give_up(&connection->session, REASON_LIMIT_REACHED);
    return real;
}

int engine_backend_pid(const struct connection *connection)
{
    return hides_loss(connection) ? connection->backend.told_pid
                                  : connection->pq->PQbackendPID(connection->live);
}

int engine_client_encoding(const struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    return hides_loss(connection) ? pq->pg_char_to_encoding(dialect_encoding(pq, connection->live))
                                  : pq->PQclientEncoding(connection->live);
}

/* A connect that waits is closed between its tries. */
static bool is_closed(const struct connection *connection)
{
    return connection->pq->PQstatus(connection->live) == CONNECTION_BAD &&
           (connection->state != LINK_CONNECTING || engine_status(connection) != CONNECTION_BAD);
}

/* Drivers set the mode before each statement, and would give up before it could be healed. */
int engine_set_nonblocking(struct connection *connection, bool is_on)
{
    if (connection->pq->PQsetnonblocking(connection->live, is_on) != 0 && !is_closed(connection))
        return -1;
    connection->client.nonblocking = is_on;
    return 0;
}

int engine_is_nonblocking(const struct connection *connection)
{
    return connection->state == LINK_CONNECTING ||
                   (connection->state != LINK_DOWN && is_closed(connection))
               ? connection->client.nonblocking
               : connection->pq->PQisnonblocking(connection->live);
}

const char *engine_keep_text(struct connection *connection, const char *text)
{
    if (!text || connection->live == connection->handle)
        return text;
    pthread_mutex_lock(&connection->texts_lock);
    const struct entry *kept = connection->texts.count < MOST_KEPT_TEXTS
                                   ? table_obtain(&connection->texts, text, sizeof *kept)
                                   : table_find(&connection->texts, text);
    pthread_mutex_unlock(&connection->texts_lock);
    return kept ? kept->key : text;
}

struct client *engine_client(struct connection *connection)
{
    return &connection->client;
}

struct canceller *engine_canceller(const struct connection *connection)
{
    return connection->canceller;
}
