#include "reconnect/opening.h"

#include "base/clock.h"
#include "monitor/connection_log.h"
#include "monitor/drill.h"
#include "reconnect/failure.h"
#include "reconnect/hosts.h"
#include "reconnect/patience.h"

#include <stdlib.h>

enum {
    SHORTEST_TRY = 2000 /* ms, unless connect_timeout ends it sooner */
};

static bool is_connected(const struct opening *opening)
{
    return opening->pq->PQstatus(opening->handle) == CONNECTION_OK;
}

static int64_t deadline_of(const struct opening *opening)
{
    return opening->started_at + opening->patience;
}

static const struct destination *destination_of(const struct opening *opening)
{
    const struct endpoint *endpoint = opening->turn.endpoint;
    return endpoint ? endpoint_destination(endpoint, opening->options, false) : NULL;
}

static void conclude(struct opening *opening, enum reason failure)
{
    opening->phase = failure ? OPENING_HAS_FAILED : OPENING_IS_UP;
    turn_leave(&opening->turn);
    if (failure && !opening->attempts)
        opening->message = turn_shared_message(&opening->turn);
    if (opening->is_waiting)
        monitor_connect_waited(opening->pq, opening->handle, failure, opening->attempts,
                               clock_now() - opening->started_at, opening->patience);
    else if (failure)
        drill_note_failed_connect();
}

static void accept_server(struct opening *opening)
{
    const struct libpq *pq = opening->pq;
    struct turn *turn = &opening->turn;
    if (turn->endpoint) {
        bool is_standby = login_reached_standby(pq, opening->handle);
        turn->minds_kind = !is_standby || !options_accept_any_server(opening->options);
        turn_end(turn, HINDRANCE_NONE);
        endpoint_note_reached(turn->endpoint, opening->options, !is_standby,
                              hosts_index_of(opening->options, pq, opening->handle));
        /* Those that wait for a primary may now have the standby too. */
        if (is_standby)
            sleepers_wake_all(&turn->endpoint->kind.sleepers);
        endpoint_note_other_names(opening->options, pq, opening->handle);
    }
    conclude(opening, REASON_NONE);
}

static bool may_await_primary(const struct opening *opening)
{
    const struct endpoint *endpoint = opening->turn.endpoint;
    return endpoint_wants_primary(endpoint, opening->options) &&
           !backoff_is_exhausted(&endpoint->kind, 0) &&
           !endpoint_has_waited_for_primary(endpoint, policy_get()->timeout);
}

static bool passes_over_standby(const struct opening *opening)
{
    const struct endpoint *endpoint = opening->turn.endpoint;
    if (!endpoint || opening->is_last_try || clock_now() >= deadline_of(opening) ||
        !login_reached_standby(opening->pq, opening->handle) || !may_await_primary(opening))
        return false;
    /* libpq goes on to a later host of the list only after the primary's has failed. */
    return endpoint_is_in_outage(endpoint, policy_get()->timeout) ||
           hosts_index_of(opening->options, opening->pq, opening->handle) > endpoint->primary_host;
}

static void mind_kind(struct opening *opening)
{
    opening->turn.minds_kind = !options_accept_any_server(opening->options) ||
                               endpoint_wants_primary(opening->turn.endpoint, opening->options);
}

static void give_up(struct opening *opening)
{
    turn_give_up(&opening->turn, opening->patience, policy_get()->timeout);
    enum hindrance last = opening->attempts ? opening->turn.last : turn_hindrance(&opening->turn);
    conclude(opening, last == HINDRANCE_KIND ? REASON_NO_PRIMARY : REASON_TIMEOUT);
}

static bool start_redirect(struct opening *opening)
{
    if (opening->is_waiting || !redirect_is_possible(policy_get(), destination_of(opening)))
        return false;
    opening->redirect = redirect_start(opening->pq, opening->handle, destination_of(opening),
                                       clock_now() - opening->started_at);
    turn_leave(&opening->turn);
    if (opening->redirect)
        opening->phase = OPENING_REDIRECTS;
    return opening->redirect != NULL;
}

static void wait_out(struct opening *opening, enum hindrance hindrance, enum failure failure)
{
    mind_kind(opening);
    turn_end(&opening->turn, hindrance);
    if (!opening->is_last_try && start_redirect(opening))
        return;
    turn_share_failure(&opening->turn, failure, opening->pq->PQerrorMessage(opening->handle));
    bool fails_fast = !opening->is_waiting && turn_is_exhausted(&opening->turn, 0);
    opening->is_waiting = true;
    opening->phase = OPENING_AWAITS_TURN;
    if (fails_fast && !is_connected(opening))
        conclude(opening, REASON_STILL_DOWN);
    else if (opening->is_last_try)
        give_up(opening);
}

static bool is_worth_waiting_out(const struct opening *opening, enum failure failure)
{
    const struct endpoint *endpoint = opening->turn.endpoint;
    const struct policy *policy = policy_get();
    if (!opening->patience || failure == FAILURE_REFUSED || failure == FAILURE_NO_TLS ||
        failure == FAILURE_DISTRUST)
        return false;
    /* The driver has other hosts to try, and pgheal cannot vouch for any. */
    if (options_suggest_host_list(opening->options) &&
        !redirect_is_possible(policy, destination_of(opening)))
        return false;
    if (opening->is_waiting || (endpoint && endpoint->is_known) ||
        (failure != FAILURE_NO_ANSWER && failure != FAILURE_WRONG_KIND))
        return true;
    return policy->connect == CONNECT_ALWAYS && failure_concerns_host(opening->pq, opening->handle);
}

/* target_session_attrs=read-write turns down a role or a database that is read-only by default in
 * the same words as a standby, and no wait would mend that. */
static bool is_read_only_by_default(const struct opening *opening)
{
    const struct libpq *pq = opening->pq;
    const struct policy *policy = policy_get();
    const struct endpoint *endpoint = opening->turn.endpoint;
    const struct destination *destination = destination_of(opening);
    bool has_written = destination && destination->is_known;
    bool is_in_outage = endpoint && endpoint_is_in_outage(endpoint, policy->timeout);
    if (!options_is(opening->options, "target_session_attrs", "read-write"))
        return false;
    if (login_reached_primary(pq, opening->handle))
        return !has_written || !is_in_outage;
    /* Only the last host can be asked what it is. */
    bool may_hide_primary =
        options_name_several_hosts(opening->options) || !login_reached_standby(pq, opening->handle);
    return may_hide_primary && !has_written && !is_in_outage && policy->connect != CONNECT_ALWAYS &&
           failure_met_every_host(pq, opening->handle);
}

static enum hindrance hindrance_of(const struct opening *opening, enum failure failure)
{
    if (failure == FAILURE_FULL)
        return HINDRANCE_LOGIN;
    /* The failure is the last host's. An earlier one may have been of the wrong kind. */
    bool may_be_kind = options_name_several_hosts(opening->options) &&
                       !options_accept_any_server(opening->options);
    return failure == FAILURE_WRONG_KIND || may_be_kind ? HINDRANCE_KIND : HINDRANCE_SERVER;
}

static void judge_failure(struct opening *opening, enum failure failure)
{
    struct turn *turn = &opening->turn;
    /* Only a first try lacks the SQLSTATE. */
    if (failure == FAILURE_UNEXPLAINED && (opening->attempts > 1 || opening->is_waiting))
        failure = FAILURE_NO_ANSWER;
    if (failure == FAILURE_WRONG_KIND && is_read_only_by_default(opening))
        failure = FAILURE_REFUSED;
    if (!is_worth_waiting_out(opening, failure) ||
        (!turn->endpoint && !(turn->endpoint = endpoint_find(opening->options, true)))) {
        bool is_refused = failure == FAILURE_REFUSED || failure == FAILURE_DISTRUST;
        conclude(opening, is_refused                  ? REASON_LOGIN_REFUSED
                          : failure == FAILURE_NO_TLS ? REASON_WEAKER_ENCRYPTION
                                                      : REASON_TIMEOUT);
    } else if (failure != FAILURE_UNEXPLAINED) {
        wait_out(opening, hindrance_of(opening, failure), failure);
    } else if (turn_is_exhausted(turn, 0)) {
        conclude(opening, REASON_STILL_DOWN);
    } else {
        opening->phase = OPENING_AWAITS_TURN;
    }
}

static void judge_success(struct opening *opening)
{
    if (passes_over_standby(opening)) {
        endpoint_note_passed_over(opening->turn.endpoint);
        wait_out(opening, HINDRANCE_KIND, FAILURE_WRONG_KIND);
    } else {
        accept_server(opening);
    }
}

static bool read_options(struct opening *opening)
{
    if (!opening->options)
        opening->turn.options = opening->options = opening->pq->PQconninfo(opening->handle);
    if (!opening->options)
        return false;
    opening->patience = patience_of_connect(policy_get(), opening->options);
    opening->turn.endpoint = endpoint_find(opening->options, is_connected(opening));
    return true;
}

bool opening_join_waiters(struct opening *opening, bool times_each_address)
{
    struct turn *turn = &opening->turn;
    if (!read_options(opening) || !turn->endpoint)
        return false;
    /* Only libpq's own try can get past a frozen host in that time. */
    if (times_each_address && options_connect_timeout(opening->options))
        return false;
    turn->minds_kind = !options_accept_any_server(opening->options) || may_await_primary(opening);
    const struct last_failure *failure = turn_shared_failure(turn);
    if (!failure || !is_worth_waiting_out(opening, failure->kind))
        return false;
    if (!start_redirect(opening)) {
        opening->is_waiting = true;
        opening->phase = OPENING_AWAITS_TURN;
    }
    return true;
}

void opening_end_first_try(struct opening *opening)
{
    const struct libpq *pq = opening->pq;
    bool is_hidden = is_connected(opening) && drill_hides_servers();
    if (is_hidden)
        login_cut(pq, opening->handle);
    opening->attempts = 1;
    opening->tried_at = opening->started_at;
    if (!read_options(opening)) {
        conclude(opening, is_connected(opening) ? REASON_NONE : REASON_OUT_OF_MEMORY);
        return;
    }
    if (is_connected(opening))
        judge_success(opening);
    else
        judge_failure(opening, is_hidden ? FAILURE_NO_ANSWER : failure_of(pq, opening->handle));
}

static void start_retry(struct opening *opening)
{
    int64_t time_before = clock_thread_time();
    opening->phase = OPENING_RETRIES;
    opening->attempts++;
    opening->tried_at = clock_now();
    opening->login = (struct login){opening->pq, opening->handle, opening->turn.held != NULL,
                                    .is_reset = opening->is_reset};
    login_restart(&opening->login);
    opening->turn.cost += clock_thread_time() - time_before;
}

static void start_last_try(struct opening *opening)
{
    opening->is_last_try = true;
    turn_leave(&opening->turn);
    start_retry(opening);
}

static bool await_turn(struct opening *opening, struct wait *wait)
{
    struct turn *turn = &opening->turn;
    mind_kind(opening);
    bool is_late = clock_now() >= deadline_of(opening);
    enum hindrance hindrance = turn_hindrance(turn);
    bool may_get_server =
        hindrance == HINDRANCE_NONE || is_connected(opening) ||
        (hindrance == HINDRANCE_KIND && options_accept_any_server(opening->options));
    if (is_late && may_get_server)
        start_last_try(opening);
    else if ((!is_late || !opening->attempts) && turn_take(turn))
        start_retry(opening);
    else if (is_late)
        give_up(opening);
    if (opening->phase != OPENING_AWAITS_TURN)
        return false;
    *wait = turn_await(turn, deadline_of(opening));
    return true;
}

static int64_t deadline_of_try(const struct opening *opening)
{
    int64_t asked = options_connect_timeout(opening->options);
    return clock_earlier(clock_later(deadline_of(opening), opening->tried_at + SHORTEST_TRY),
                         asked > 0 ? opening->started_at + asked : 0);
}

/* A try that connect_timeout cut short shows nothing. Its message would blame the server for the
 * cut, also to those that wait with it, so the failure before it stands. */
static bool keep_earlier_failure(struct opening *opening)
{
    if (opening->is_waiting && turn_hindrance(&opening->turn) <= HINDRANCE_KIND &&
        clock_now() < opening->tried_at + SHORTEST_TRY)
        opening->message = turn_shared_message(&opening->turn);
    return opening->message != NULL;
}

/* The verbose form is the only way to the SQLSTATE, and the program must not be left with it. */
static bool poll_retry(struct opening *opening, struct wait *wait)
{
    const struct libpq *pq = opening->pq;
    PGconn *handle = opening->handle;
    int64_t time_before = clock_thread_time();
    PGVerbosity verbosity = pq->PQsetErrorVerbosity(handle, PQERRORS_VERBOSE);
    enum poll_status status = login_poll(&opening->login);
    pq->PQsetErrorVerbosity(handle, verbosity);
    opening->turn.cost += clock_thread_time() - time_before;
    if (status == POLL_WAITING && clock_now() < deadline_of_try(opening)) {
        int64_t renew_at = login_is_dialing(&opening->login) ? turn_renew(&opening->turn) : 0;
        *wait = (struct wait){pq->PQsocket(handle), opening->login.events,
                              clock_earlier(renew_at, deadline_of_try(opening))};
        return true;
    }
    if (status == POLL_DONE) {
        judge_success(opening);
        return false;
    }
    if (status == POLL_WAITING)
        login_cut(pq, handle);
    if (status == POLL_WAITING && keep_earlier_failure(opening)) {
        give_up(opening);
        return false;
    }
    enum failure failure = failure_of(pq, handle);
    if (verbosity != PQERRORS_VERBOSE)
        failure_make_plain(pq->PQerrorMessage(handle));
    judge_failure(opening, failure);
    return false;
}

static void drop_redirect(struct opening *opening)
{
    redirect_free(opening->redirect);
    opening->redirect = NULL;
}

/* The search logs its own wait. */
static bool poll_redirect(struct opening *opening, struct wait *wait)
{
    enum poll_status status = search_poll(opening->redirect->search, wait);
    if (status == POLL_DONE) {
        login_cut(opening->pq, opening->handle);
        conclude(opening, REASON_NONE);
    } else if (status == POLL_FAILED) {
        enum reason reason = search_report(opening->redirect->search).reason;
        drop_redirect(opening);
        /* Only a try on the handle can leave the refusal in its message. */
        if (reason == REASON_LOGIN_REFUSED || is_connected(opening))
            start_last_try(opening);
        else
            conclude(opening, reason);
    }
    return status == POLL_WAITING;
}

enum poll_status opening_poll(struct opening *opening, struct wait *wait)
{
    for (bool must_wait = false; !must_wait;) {
        if (opening->phase == OPENING_AWAITS_TURN)
            must_wait = await_turn(opening, wait);
        else if (opening->phase == OPENING_RETRIES)
            must_wait = poll_retry(opening, wait);
        else if (opening->phase == OPENING_REDIRECTS)
            must_wait = poll_redirect(opening, wait);
        else
            return opening->phase == OPENING_IS_UP ? POLL_DONE : POLL_FAILED;
    }
    return POLL_WAITING;
}

void opening_stop(struct opening *opening, enum reason reason)
{
    drop_redirect(opening);
    if (opening->phase == OPENING_RETRIES)
        login_cut(opening->pq, opening->handle);
    conclude(opening, is_connected(opening) ? REASON_NONE : reason);
}

void opening_free(struct opening *opening)
{
    turn_leave(&opening->turn);
    drop_redirect(opening);
    free(opening->message);
    opening->pq->PQconninfoFree(opening->options);
}
