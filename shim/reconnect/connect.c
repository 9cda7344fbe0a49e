#include "reconnect/connect.h"

#include "base/alarm.h"
#include "base/clock.h"
#include "base/registry.h"
#include "handle/timed_socket.h"
#include "reconnect/interrupt.h"
#include "reconnect/opening.h"
#include "reconnect/withhold.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SLICE = 250 /* ms for which a blocking connect may hold a signal back, unless in a crowd */
};

struct connect {
    struct opening opening;
    int socket;     /* for the program to wait on after the first try */
    int own_socket; /* to close, or -1 */
    struct timed_socket timed_socket;
};

static struct registry connects;

static void close_own_socket(struct connect *connect)
{
    if (connect->own_socket >= 0)
        close(connect->own_socket);
    connect->own_socket = -1;
    timed_socket_close(&connect->timed_socket);
}

void connect_forget(const struct libpq *pq, const PGconn *handle)
{
    (void)pq;
    struct connect *connect = registry_remove(&connects, handle);
    if (!connect)
        return;
    opening_free(&connect->opening);
    close_own_socket(connect);
    free(connect);
}

/* NULL where the connect is left to libpq. */
static struct connect *create(struct opening opening)
{
    struct connect *connect = policy_get()->enabled ? malloc(sizeof *connect) : NULL;
    if (!connect)
        return NULL;
    *connect = (struct connect){opening, .socket = -1, .own_socket = -1};
    if (registry_add(&connects, opening.handle, connect))
        return connect;
    free(connect);
    return NULL;
}

static bool is_over(const struct opening *opening)
{
    return opening->phase == OPENING_IS_UP || opening->phase == OPENING_HAS_FAILED;
}

static bool is_waiting(const struct connect *connect)
{
    return connect && connect->opening.phase != OPENING_FIRST_TRY && !is_over(&connect->opening);
}

static void complete(struct connect *connect)
{
    struct opening *opening = &connect->opening;
    if (opening->phase == OPENING_FIRST_TRY)
        opening_end_first_try(opening);
    if (is_over(opening))
        return;
    struct interrupt_watch watch = interrupt_watch();
    struct wait wait;
    while (opening_poll(opening, &wait) == POLL_WAITING) {
        int64_t now = clock_now();
        int64_t left = clock_earlier(wait.deadline, now + turn_slice(&opening->turn, SLICE)) - now;
        if (interrupt_poll(watch, (struct pollfd){wait.fd, wait.events, 0}, clock_later(left, 0)) ==
            WAKEUP_INTERRUPT)
            opening_stop(opening, REASON_INTERRUPTED);
    }
    interrupt_unwatch(watch);
}

/* Takes ownership of the descriptor. It takes the place of the dead socket of a failed try, which
 * libpq closes at the next, so that waiting costs no descriptor and the number stays. */
static bool show(struct connect *connect, int descriptor)
{
    const struct opening *opening = &connect->opening;
    int place = connect->own_socket;
    if (place < 0 && opening->phase == OPENING_AWAITS_TURN &&
        opening->pq->PQstatus(opening->handle) == CONNECTION_BAD)
        place = opening->pq->PQsocket(opening->handle);
    if (descriptor < 0)
        return false;
    if (place < 0) {
        connect->socket = connect->own_socket = descriptor;
        /* A program that uses select would abort, and may never have been given so high a number.
         */
        int real = opening->pq->PQsocket(opening->handle);
        return descriptor < FD_SETSIZE || real < 0 || real >= FD_SETSIZE;
    }
    connect->socket = dup3(descriptor, place, O_CLOEXEC);
    close(descriptor);
    return connect->socket >= 0;
}

/* A program begins by waiting until the descriptor is writable, which an alarm never is. */
static void begin(struct connect *connect)
{
    struct opening *opening = &connect->opening;
    if (opening->pq->PQstatus(opening->handle) != CONNECTION_BAD)
        return;
    if (opening->phase == OPENING_FIRST_TRY)
        opening_end_first_try(opening);
    if (!is_over(opening) && !show(connect, socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0))) {
        opening_stop(opening, REASON_LIMIT_REACHED);
        close_own_socket(connect);
    }
}

static void pin(struct connect *connect, struct descriptor *descriptor)
{
    int number = connect->socket;
    bool is_own = number == connect->own_socket;
    bool is_timed = connect->timed_socket.is_open && number == connect->timed_socket.set;
    bool is_libpqs = number == connect->opening.pq->PQsocket(connect->opening.handle);
    if (!(is_own || is_timed || is_libpqs) || !descriptor_pin(descriptor, number, is_libpqs))
        return;
    if (is_own)
        connect->own_socket = -1;
    if (is_timed)
        connect->timed_socket.set = -1;
}

/* Fails if there is no descriptor to wait on. */
static PostgresPollingStatusType show_wait(struct connect *connect, struct descriptor *descriptor,
                                           struct wait wait)
{
    struct turn *turn = &connect->opening.turn;
    if (descriptor->owner != DESCRIPTOR_UNSEEN) {
        if (!descriptor_can_be_spared() || !descriptor_wait(descriptor, wait) ||
            descriptor->timer < 0)
            return PGRES_POLLING_FAILED;
        turn_lend_alarm(turn, descriptor->timer);
        return PGRES_POLLING_READING;
    }
    connect->socket = wait.fd < 0 ? -1 : timed_socket_open(&connect->timed_socket, wait);
    if (wait.fd >= 0)
        return wait.events & POLLOUT ? PGRES_POLLING_WRITING : PGRES_POLLING_READING;
    if (!show(connect, alarm_open(wait.deadline)))
        return PGRES_POLLING_FAILED;
    turn_lend_alarm(turn, connect->socket);
    return PGRES_POLLING_READING;
}

static PostgresPollingStatusType go_on(struct connect *connect, struct descriptor *descriptor)
{
    struct opening *opening = &connect->opening;
    struct wait wait;
    turn_wake_up(&opening->turn);
    if (!is_over(opening))
        pin(connect, descriptor);
    close_own_socket(connect);
    if (descriptor->parked >= 0) /* libpq is about to use its socket */
        descriptor_resume(descriptor, -1);
    while (opening_poll(opening, &wait) == POLL_WAITING) {
        PostgresPollingStatusType status = show_wait(connect, descriptor, wait);
        if (status != PGRES_POLLING_FAILED)
            return status;
        close_own_socket(connect);
        opening_stop(opening, REASON_LIMIT_REACHED);
    }
    descriptor_resume(descriptor, opening->pq->PQsocket(opening->handle));
    if (opening->phase == OPENING_IS_UP)
        return PGRES_POLLING_OK;
    descriptor_silence(descriptor);
    return PGRES_POLLING_FAILED;
}

void connect_prepare(const struct libpq *pq)
{
    if (last_failure_is_recent_anywhere())
        withhold_begin(pq);
}

/* Takes a connect over from libpq's first call, and keeps the errno that libpq has left. */
static void take_up(struct opening opening, bool is_polled)
{
    const struct libpq *pq = opening.pq;
    unsigned addresses_withheld = withhold_end();
    if (!opening.handle)
        return;
    int saved_errno = errno;
    opening.turn.alarm_source = is_polled ? ALARM_LENT : ALARM_OWN;
    connect_forget(pq, opening.handle);
    struct connect *connect = create(opening);
    bool times_each_address = !is_polled && addresses_withheld > 1;
    if (addresses_withheld &&
        !(connect && opening_join_waiters(&connect->opening, times_each_address))) {
        if (is_polled)
            pq->PQresetStart(opening.handle);
        else
            pq->PQreset(opening.handle);
        saved_errno = errno;
    }
    if (connect)
        (is_polled ? begin : complete)(connect);
    errno = saved_errno;
}

void connect_complete(const struct libpq *pq, PGconn *handle, int64_t started_at)
{
    take_up((struct opening){pq, handle, started_at, .is_reset = false}, false);
}

void connect_begin(const struct libpq *pq, PGconn *handle, int64_t started_at)
{
    take_up((struct opening){pq, handle, started_at, .is_reset = false}, true);
}

void connect_reset(const struct libpq *pq, PGconn *handle)
{
    int64_t started_at = clock_now();
    connect_forget(pq, handle);
    connect_prepare(pq);
    pq->PQreset(handle);
    take_up((struct opening){pq, handle, started_at, .is_reset = true}, false);
}

int connect_reset_start(const struct libpq *pq, PGconn *handle)
{
    int64_t started_at = clock_now();
    connect_forget(pq, handle);
    connect_prepare(pq);
    pq->PQresetStart(handle);
    take_up((struct opening){pq, handle, started_at, .is_reset = true}, true);
    return connect_status(pq, handle) != CONNECTION_BAD;
}

/* Puts a socket that libpq has closed back under its number, unless another thread has that now. */
static void reopen(struct connect *connect, int copy)
{
    connect->own_socket = fcntl(copy, F_DUPFD_CLOEXEC, connect->socket);
    if (connect->own_socket != connect->socket)
        close_own_socket(connect);
}

/* libpq closes a socket that the server has closed, and the program's epoll sets would drop it. */
static PostgresPollingStatusType poll_first_try(struct connect *connect)
{
    struct opening *opening = &connect->opening;
    const struct libpq *pq = opening->pq;
    int saved_errno = errno;
    connect->socket = pq->PQsocket(opening->handle);
    int copy = descriptor_spare_copy(connect->socket);
    errno = saved_errno;
    PostgresPollingStatusType status =
        (opening->is_reset ? pq->PQresetPoll : pq->PQconnectPoll)(opening->handle);
    saved_errno = errno;
    if (status == PGRES_POLLING_OK || status == PGRES_POLLING_FAILED)
        opening_end_first_try(opening);
    if (copy >= 0 && is_waiting(connect) && pq->PQsocket(opening->handle) < 0)
        reopen(connect, copy);
    if (copy >= 0)
        close(copy);
    errno = saved_errno;
    return status;
}

PostgresPollingStatusType connect_poll(const struct libpq *pq, PGconn *handle,
                                       struct descriptor *descriptor)
{
    struct connect *connect = registry_find(&connects, handle);
    if (!connect)
        return pq->PQconnectPoll(handle);
    if (connect->opening.phase == OPENING_FIRST_TRY) {
        PostgresPollingStatusType status = poll_first_try(connect);
        if (connect->opening.phase == OPENING_FIRST_TRY)
            return status;
    }
    int saved_errno = errno;
    PostgresPollingStatusType status = go_on(connect, descriptor);
    errno = saved_errno;
    return status;
}

int connect_socket(const struct libpq *pq, const PGconn *handle)
{
    const struct connect *connect = registry_find(&connects, handle);
    return is_waiting(connect) ? connect->socket : pq->PQsocket(handle);
}

ConnStatusType connect_status(const struct libpq *pq, const PGconn *handle)
{
    const struct connect *connect = registry_find(&connects, handle);
    if (is_waiting(connect) && connect->opening.phase != OPENING_RETRIES)
        return CONNECTION_STARTED;
    if (connect && is_over(&connect->opening))
        return connect->opening.phase == OPENING_IS_UP ? CONNECTION_OK : CONNECTION_BAD;
    return pq->PQstatus(handle);
}

char *connect_message(const PGconn *handle)
{
    const struct connect *connect = registry_find(&connects, handle);
    return connect ? connect->opening.message : NULL;
}

struct backend connect_take_backend(const struct libpq *pq, PGconn *handle, int64_t started_at)
{
    const struct connect *connect = registry_find(&connects, handle);
    const struct opening *opening = connect ? &connect->opening : NULL;
    struct backend backend;
    if (opening && opening->redirect) {
        backend = search_take(opening->redirect->search);
    } else {
        backend_init(&backend, pq, handle, policy_get(), opening ? opening->tried_at : started_at);
        if (opening && opening->turn.endpoint)
            backend.destination =
                endpoint_destination(opening->turn.endpoint, opening->options, true);
    }
    connect_forget(pq, handle);
    return backend;
}
