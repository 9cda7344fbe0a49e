#include "reconnect/login.h"

#include "base/clock.h"
#include "monitor/drill.h"
#include "reconnect/fork_guard.h"
#include "reconnect/withhold.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    LINGER = 25,              /* ms */
    HANDSHAKE_TIMEOUT = 3000, /* ms */
    MOST_STEPS_TO_CUT = 1000,
};

static void begin(struct login *login, PGconn *conn)
{
    login->conn = conn;
    login->events = POLLOUT;
    login->lingers_until = login->lingers ? clock_now() + LINGER : 0;
    login->limits_handshake = false;
    login->relay = (struct auth_relay){login->pq, conn, .handle = login->handle};
}

PGconn *login_start(struct login *login, const char *conninfo)
{
    withhold_end(); /* a signal handler may have jumped out of a connect */
    fork_guard_enter();
    begin(login, login->pq->PQconnectStart(conninfo));
    fork_guard_leave();
    return login->conn;
}

void login_restart(struct login *login)
{
    withhold_end();
    fork_guard_enter();
    login->pq->PQresetStart(login->handle);
    fork_guard_leave();
    begin(login, login->handle);
}

bool login_is_dialing(const struct login *login)
{
    return login->pq->PQstatus(login->conn) == CONNECTION_STARTED;
}

/* A program that waits on the socket alone would sit out two minutes of unanswered SYNs. */
static void limit_handshake(struct login *login)
{
    int socket = login->pq->PQsocket(login->conn), timeout;
    socklen_t size = sizeof timeout;
    if (!login->limits_handshake && login_is_dialing(login) &&
        getsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout, &size) == 0 && !timeout)
        login->limits_handshake = setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
                                             &(int){HANDSHAKE_TIMEOUT}, sizeof(int)) == 0;
}

static void lift_limit(struct login *login)
{
    if (login->limits_handshake)
        setsockopt(login->pq->PQsocket(login->conn), IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){0},
                   sizeof(int));
    login->limits_handshake = false;
}

static bool owes_startup_packet(ConnStatusType status)
{
    return status == CONNECTION_STARTED || status == CONNECTION_MADE ||
           status == CONNECTION_SSL_STARTUP || status == CONNECTION_GSS_STARTUP;
}

static bool is_ready(const struct login *login)
{
    const struct libpq *pq = login->pq;
    int64_t patience = login->lingers_until - clock_now();
    if (patience < 0 || !owes_startup_packet(pq->PQstatus(login->conn)))
        patience = 0;
    return poll(&(struct pollfd){pq->PQsocket(login->conn), login->events, 0}, 1, (int)patience) >
           0;
}

static PostgresPollingStatusType step(struct login *login)
{
    const struct libpq *pq = login->pq;
    bool is_candidate = login->conn != login->handle;
    lift_limit(login);
    fork_guard_enter();
    if (is_candidate)
        auth_hooks_enter(&login->relay);
    PostgresPollingStatusType status =
        (login->is_reset ? pq->PQresetPoll : pq->PQconnectPoll)(login->conn);
    if (is_candidate)
        auth_hooks_leave(&login->relay);
    fork_guard_leave();
    return status;
}

enum poll_status login_poll(struct login *login)
{
    if (drill_hides_servers())
        login_cut(login->pq, login->conn);
    while (login->pq->PQstatus(login->conn) != CONNECTION_BAD) {
        if (!is_ready(login)) {
            limit_handshake(login);
            return POLL_WAITING;
        }
        PostgresPollingStatusType status = step(login);
        if (status == PGRES_POLLING_OK || status == PGRES_POLLING_FAILED)
            return status == PGRES_POLLING_OK ? POLL_DONE : POLL_FAILED;
        login->events = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;
    }
    return POLL_FAILED;
}

void login_finish(struct login *login)
{
    fork_guard_enter();
    auth_hooks_enter(&login->relay);
    login->pq->PQfinish(login->conn);
    auth_hooks_leave(&login->relay);
    fork_guard_leave();
}

void login_cut(const struct libpq *pq, PGconn *conn)
{
    for (int i = 0; i < MOST_STEPS_TO_CUT && pq->PQsocket(conn) >= 0; i++) {
        ConnStatusType status = pq->PQstatus(conn);
        shutdown(pq->PQsocket(conn), SHUT_RDWR);
        if (status == CONNECTION_OK || status == CONNECTION_BAD)
            pq->PQconsumeInput(conn);
        else if (pq->PQconnectPoll(conn) == PGRES_POLLING_FAILED)
            return;
    }
}

bool login_reached_primary(const struct libpq *pq, const PGconn *conn)
{
    return pq->PQparameterStatus(conn, "in_hot_standby") && !login_reached_standby(pq, conn);
}

bool login_reached_standby(const struct libpq *pq, const PGconn *conn)
{
    const char *in_hot_standby = pq->PQparameterStatus(conn, "in_hot_standby");
    return in_hot_standby && strcmp(in_hot_standby, "on") == 0;
}
