#include "reconnect/attempt.h"

#include "base/clock.h"
#include "session/result.h"

#include <poll.h>

enum {
    PAUSE = 10 /* ms */
};

static void ignore_notice(void *argument, const PGresult *notice)
{
    (void)argument;
    (void)notice;
}

void attempt_start(struct connection_attempt *attempt, struct candidate candidate,
                   const char *conninfo, bool lingers)
{
    const struct libpq *pq = candidate.needs->lost->pq;
    *attempt = (struct connection_attempt){ATTEMPT_CONNECTING, candidate, stages,
                                           .started_at = clock_now()};
    attempt->login = (struct login){pq, candidate.needs->handle, .lingers = lingers};
    PGconn *conn = conninfo ? login_start(&attempt->login, conninfo) : NULL;
    attempt->candidate.backend = (struct backend){pq, .conn = conn};
    attempt->candidate.server_checks = &attempt->server_checks;
    attempt->candidate.session_checks = &attempt->session_checks;
    if (!conn) {
        candidate_refuse(&attempt->candidate, REASON_OUT_OF_MEMORY, NULL);
        return;
    }
    pq->PQsetNoticeReceiver(conn, ignore_notice, NULL);
    pq->PQsetErrorVerbosity(conn, PQERRORS_VERBOSE); /* the only way to a login's SQLSTATE */
}

static void reject_unconnected(struct connection_attempt *attempt)
{
    struct candidate *candidate = &attempt->candidate;
    const struct backend *backend = &candidate->backend;
    attempt->failure = failure_of(backend->pq, backend->conn);
    if (attempt->failure == FAILURE_REFUSED)
        candidate_reject(candidate,
                         candidate->is_from_policy ? CANDIDATE_NEVER : CANDIDATE_ENDS_SEARCH,
                         REASON_LOGIN_REFUSED);
    else if (attempt->failure == FAILURE_WRONG_KIND)
        candidate_reject(candidate, CANDIDATE_STANDBY, REASON_NO_PRIMARY);
    else
        candidate_reject(candidate, CANDIDATE_NOT_NOW,
                         attempt->failure == FAILURE_NO_TLS ? REASON_WEAKER_ENCRYPTION
                                                            : REASON_TIMEOUT);
}

static void take_up_connection(struct connection_attempt *attempt)
{
    struct candidate *candidate = &attempt->candidate;
    struct backend *backend = &candidate->backend;
    backend_init(backend, backend->pq, backend->conn, candidate->needs->policy,
                 attempt->started_at);
    backend->pq->PQsetnonblocking(backend->conn, 1);
    attempt->phase = ATTEMPT_ASKING;
    if (encryption_is_weaker(backend->encryption, candidate->needs->lost->encryption))
        candidate_reject(candidate, CANDIDATE_NEVER, REASON_WEAKER_ENCRYPTION);
    /* A reset asks no identity where the session never did. */
    if (candidate->needs->goal == SEARCH_RESET && candidate->must_be_primary &&
        login_reached_standby(backend->pq, backend->conn))
        candidate_reject(candidate, CANDIDATE_STANDBY, REASON_NO_PRIMARY);
}

/* These two return the events to wait for, or 0 if the attempt can go on. */
static short poll_connect(struct connection_attempt *attempt)
{
    enum poll_status status = login_poll(&attempt->login);
    if (status == POLL_WAITING)
        return attempt->login.events;
    if (status == POLL_DONE)
        take_up_connection(attempt);
    else
        reject_unconnected(attempt);
    return 0;
}

static void take_answer(struct connection_attempt *attempt)
{
    struct candidate *candidate = &attempt->candidate;
    if (attempt->stage->take)
        attempt->stage->take(candidate, attempt->answer);
    candidate->backend.pq->PQclear(attempt->answer);
    attempt->answer = NULL;
    attempt->phase = candidate->is_paused ? ATTEMPT_PAUSED : ATTEMPT_ASKING;
    attempt->paused_until = clock_now() + PAUSE;
    candidate->is_paused = false;
}

static short poll_answer(struct connection_attempt *attempt)
{
    const struct libpq *pq = attempt->candidate.backend.pq;
    PGconn *conn = attempt->candidate.backend.conn;
    int unflushed = pq->PQflush(conn);
    bool is_alive = unflushed >= 0 && pq->PQconsumeInput(conn);
    while (is_alive && !pq->PQisBusy(conn)) {
        PGresult *result = pq->PQgetResult(conn);
        is_alive = !result_is_fatal(pq, result) && pq->PQstatus(conn) == CONNECTION_OK;
        if (is_alive && !result) {
            take_answer(attempt);
            return 0;
        }
        result_keep_telling(pq, &attempt->answer, result);
    }
    if (is_alive)
        return unflushed ? POLLIN | POLLOUT : POLLIN;
    candidate_reject(&attempt->candidate, CANDIDATE_NOT_NOW, REASON_TIMEOUT);
    return 0;
}

static void ask(struct connection_attempt *attempt)
{
    struct candidate *candidate = &attempt->candidate;
    if (attempt->stage->ask(candidate)) {
        attempt->phase = ATTEMPT_READING;
        candidate->queries++;
    } else if (candidate->verdict == CANDIDATE_FIT) {
        attempt->stage++;
        candidate->queries = 0;
    }
}

enum poll_status attempt_poll(struct connection_attempt *attempt, struct wait *wait)
{
    const struct candidate *candidate = &attempt->candidate;
    enum stage_group end = candidate->needs->goal == SEARCH_OUTCOME ? STAGE_RESTORES : STAGE_READY;
    short events = 0;
    while (!events) {
        if (candidate->verdict != CANDIDATE_FIT)
            return POLL_FAILED;
        if (attempt->phase == ATTEMPT_CONNECTING) {
            events = poll_connect(attempt);
        } else if (attempt->phase == ATTEMPT_READING) {
            events = poll_answer(attempt);
        } else if (attempt->phase == ATTEMPT_PAUSED && clock_now() < attempt->paused_until) {
            *wait = (struct wait){-1, 0, attempt->paused_until};
            return POLL_WAITING;
        } else if (attempt->stage->group >= end) {
            return POLL_DONE;
        } else {
            attempt->phase = ATTEMPT_ASKING;
            ask(attempt);
        }
    }
    *wait = (struct wait){candidate->backend.pq->PQsocket(candidate->backend.conn), events, 0};
    return POLL_WAITING;
}

bool attempt_is_identified(const struct connection_attempt *attempt)
{
    return attempt->phase != ATTEMPT_CLOSED && attempt->stage->group > STAGE_IDENTIFIES;
}

struct backend attempt_take(struct connection_attempt *attempt)
{
    struct candidate *candidate = &attempt->candidate;
    carry_identity_on(candidate);
    struct backend backend = candidate->backend;
    backend.answered_at = clock_roughly_now();
    candidate->backend = (struct backend){.pq = backend.pq};
    attempt_close(attempt);
    return backend;
}

void attempt_close(struct connection_attempt *attempt)
{
    struct backend *backend = &attempt->candidate.backend;
    if (attempt->phase == ATTEMPT_CLOSED)
        return;
    if (backend->conn)
        login_finish(&attempt->login);
    backend->pq->PQclear(attempt->answer);
    backend_free(backend);
    buffer_free(&attempt->candidate.culprit);
    server_checks_free(&attempt->server_checks);
    session_checks_free(&attempt->session_checks);
    *attempt = (struct connection_attempt){0};
}
