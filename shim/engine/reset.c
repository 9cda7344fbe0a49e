#include "engine/reset.h"

#include "base/alarm.h"
#include "engine/loss.h"
#include "engine/poll.h"
#include "engine/recovery.h"
#include "engine/refusal.h"
#include "engine/report.h"
#include "reconnect/lock_holders.h"
#include "session/notes.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static void close_pause(struct connection *connection)
{
    if (connection->recovery.owns_socket)
        close(connection->recovery.socket);
    timed_socket_close(&connection->recovery.timed_socket);
    connection->recovery.owns_socket = false;
    connection->recovery.socket = -1;
}

void reset_drop_work(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    close_pause(connection);
    recovery_end(connection);
    queue_clear(&connection->queue, pq);
    results_free(&connection->results, pq);
    batch_free(&connection->batch, pq);
    pq->PQclear(connection->pipeline.own_error);
    plan_free(&connection->pipeline.plan);
    connection->pipeline = (struct pipeline){0};
    loss_forget(connection);
    lock_holder_clear(&connection->lock_holder);
}

static void forget_backend(struct connection *connection)
{
    const struct policy *policy = connection->policy;
    reset_drop_work(connection);
    /* libpq's rule is that a reset may change the number, so no descriptor is spent on it. */
    if (descriptor_is_diverted(&connection->descriptor))
        connection_cut(connection);
    descriptor_release(&connection->descriptor);
    connection_hang_up(connection);
    connection_set_state(connection, LINK_RESETTING);
    connection->batch.cancels = canceller_requests(connection->canceller);
    connection->client.nonblocking = connection->owes_replay = connection->left_locks = false;
    connection->standby_until = 0;
    session_forget_backend(&connection->session);
    if (connection->failed_to_restore && !policy->clean_reset)
        log_event(LOG_LEVEL_WARN, "reset_clean", LOG_TEXT("reason", "restore_failed"));
    if (connection->failed_to_restore || policy->clean_reset)
        session_free(&connection->session);
    connection->failed_to_restore = false;
}

static void fail(struct connection *connection, enum reason reason)
{
    const struct search *search = connection->recovery.search;
    struct buffer message = {0};
    connection->failed_to_restore |=
        reason == REASON_ROUTINE_STATE || reason == REASON_HIDDEN_STATE ||
        reason == REASON_OPAQUE_FUNCTION || connection->session.given_up;
    refusal_note(connection, reason);
    buffer_format(&message, "%spgheal: the connection was not reset: %s\n",
                  search ? search_report(search).errors : "", reason_name(reason));
    connection_set_message(connection, buffer_text(&message));
    buffer_free(&message);
    recovery_end(connection);
    connection_set_state(connection, LINK_DOWN);
}

static bool begin(struct connection *connection)
{
    struct recovery *recovery = &connection->recovery;
    forget_backend(connection);
    enum reason reason = session_obstacle(&connection->session, false, false);
    if (!reason && !(recovery->search = search_start(&(struct search_needs){
                         SEARCH_RESET, connection->policy, connection->handle, &connection->backend,
                         .session = &connection->session})))
        reason = REASON_OUT_OF_MEMORY;
    if (reason)
        fail(connection, reason);
    return !reason;
}

static void succeed(struct connection *connection)
{
    struct search_report report = search_report(connection->recovery.search);
    session_note_reset(&connection->session);
    connection->session.may_have_currval = connection->lost_currval = false;
    connection_adopt(connection, search_take(connection->recovery.search));
    client_drop_notifications(&connection->client);
    report_reset(connection, report);
    recovery_end(connection);
    events_fire_reset(&connection->client.events, connection->handle);
}

static enum poll_status poll_search(struct connection *connection, struct wait *wait)
{
    if (connection_is_cancelled(connection)) {
        fail(connection, REASON_CANCELLED);
        return POLL_FAILED;
    }
    enum poll_status status = search_poll(connection->recovery.search, wait);
    if (status == POLL_FAILED)
        fail(connection, search_report(connection->recovery.search).reason);
    else if (status == POLL_DONE)
        succeed(connection);
    return status;
}

void reset_now(struct connection *connection)
{
    struct wait wait;
    if (begin(connection) && poll_search(connection, &wait) == POLL_WAITING &&
        !poll_wait_out(connection, poll_search, &wait))
        fail(connection, REASON_INTERRUPTED);
}

static void pin(struct connection *connection)
{
    struct recovery *recovery = &connection->recovery;
    int number = recovery->socket;
    bool is_timed = recovery->timed_socket.is_open && number == recovery->timed_socket.set;
    bool is_libpqs = number == connection->pq->PQsocket(search_candidate(recovery->search));
    if (!(recovery->owns_socket || is_timed || is_libpqs) ||
        !descriptor_pin(&connection->descriptor, number, is_libpqs))
        return;
    recovery->owns_socket = false;
    if (is_timed)
        recovery->timed_socket.set = -1;
}

/* Between two attempts the program needs something else to wait on. At first it waits until it can
 * write, which any new datagram socket allows. */
static PostgresPollingStatusType poll_for_program(struct connection *connection, bool is_first)
{
    struct recovery *recovery = &connection->recovery;
    struct wait wait;
    if (!is_first)
        pin(connection);
    close_pause(connection);
    if (poll_search(connection, &wait) != POLL_WAITING)
        return connection->state == LINK_DOWN ? PGRES_POLLING_FAILED : PGRES_POLLING_OK;
    if (connection->descriptor.owner == DESCRIPTOR_OURS) {
        if (descriptor_can_be_spared() && descriptor_wait(&connection->descriptor, wait))
            return PGRES_POLLING_READING;
        if (search_has_paused(recovery->search)) {
            fail(connection, REASON_LIMIT_REACHED);
            return PGRES_POLLING_FAILED;
        }
        /* libpq too would have gone on to the next address, under another number. */
        descriptor_release(&connection->descriptor);
    }
    /* Until then nothing has failed, and the program gets what libpq would give it. */
    bool is_timed = wait.fd >= 0 && search_has_paused(recovery->search);
    recovery->socket = is_timed ? timed_socket_open(&recovery->timed_socket, wait) : wait.fd;
    if (wait.fd >= 0)
        return wait.events & POLLOUT ? PGRES_POLLING_WRITING : PGRES_POLLING_READING;
    recovery->socket =
        is_first ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : alarm_open(wait.deadline);
    recovery->owns_socket = recovery->socket >= 0;
    if (recovery->owns_socket)
        return PGRES_POLLING_READING;
    fail(connection, REASON_LIMIT_REACHED);
    return PGRES_POLLING_FAILED;
}

int reset_start(struct connection *connection)
{
    return begin(connection) && poll_for_program(connection, true) != PGRES_POLLING_FAILED;
}

PostgresPollingStatusType reset_poll(struct connection *connection)
{
    if (connection->state == LINK_RESETTING)
        return poll_for_program(connection, false);
    return connection->state == LINK_DOWN ? PGRES_POLLING_FAILED : PGRES_POLLING_OK;
}
