#include "reconnect/search.h"

#include "base/clock.h"
#include "base/hash.h"
#include "reconnect/backoff.h"
#include "reconnect/pass.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Milliseconds. */
enum {
    SHORTEST_HOST_TIMEOUT = 250,
    USUAL_HOST_TIMEOUT = 2000,
    SHORTEST_RESET_TIMEOUT = 10000,
    LEASE_RENEWAL = 200,
};

enum {
    SLOWDOWN_ALLOWED = 4, /* times what the last connect took */
};

enum search_phase {
    SEARCH_AWAITS_TURN,
    SEARCH_IN_PASS,
    SEARCH_FAILED,
};

struct search {
    enum search_phase phase;
    struct pass pass;
    pid_t process;
    struct backoff *backoff;
    bool holds_turn;
    bool is_hurried; /* an earlier call has waited in vain */
    bool has_tried;
    int64_t started_at;
    int64_t deadline;
    struct search_report report;
};

static int64_t most(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static struct backoff *backoff_of(const struct pass *pass)
{
    uint64_t endpoint = hash_bytes(HASH_START, pass->hosts.lists.data, pass->hosts.lists.length) +
                        2 * (uint64_t)(pass_seeks_primary(pass) && !pass->needs.accepts_standby);
    return backoff_find(endpoint);
}

static unsigned own_first_host(const struct pass *pass)
{
    bool is_random = strcmp(options_value(pass->options, "load_balance_hosts"), "random") == 0;
    return is_random ? (unsigned)clock_jitter(2L * USUAL_HOST_TIMEOUT) : 0;
}

static int64_t shortest_host_timeout(const struct pass *pass)
{
    return most(SHORTEST_HOST_TIMEOUT, SLOWDOWN_ALLOWED * pass->needs.lost->connect_time);
}

static int64_t first_host_timeout(const struct pass *pass)
{
    int64_t timeout = pass->needs.policy->timeout;
    if (pass->needs.goal == SEARCH_RESET) {
        int64_t asked = 1000 * strtol(options_value(pass->options, "connect_timeout"), NULL, 10);
        timeout = most(timeout, SHORTEST_RESET_TIMEOUT);
        if (asked > 0 || hosts_count(&pass->hosts) == 1)
            return asked > 0 ? asked : timeout;
    }
    int64_t share = timeout / hosts_count(&pass->hosts);
    return most(shortest_host_timeout(pass), clock_earlier(share, USUAL_HOST_TIMEOUT));
}

static bool tries_once(const struct search *search)
{
    const struct search_needs *needs = &search->pass.needs;
    return needs->tries_once || needs->goal == SEARCH_RESET || !needs->policy->timeout;
}

static void set_pass_deadline(struct search *search)
{
    struct pass *pass = &search->pass;
    int64_t whole_pass = pass->host_timeout * (hosts_count(&pass->hosts) + 1);
    bool is_last = search->is_hurried || tries_once(search);
    pass->deadline = most(search->is_hurried ? 0 : search->deadline,
                          clock_now() + (is_last ? whole_pass : shortest_host_timeout(pass)));
}

static void start_clock(struct search *search)
{
    const struct search_needs *needs = &search->pass.needs;
    search->started_at = clock_now();
    search->deadline = search->started_at + needs->policy->timeout - needs->waited;
    search->has_tried = false;
}

struct search *search_start(const struct search_needs *needs)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->process = getpid();
    if (!pass_init(&search->pass, needs)) {
        search_free(search);
        return NULL;
    }
    search->pass.host_timeout = first_host_timeout(&search->pass);
    start_clock(search);
    return search;
}

void search_continue(struct search *search, const struct search_needs *needs)
{
    search->pass.needs = *needs;
    start_clock(search);
    set_pass_deadline(search);
}

static void fail(struct search *search, enum reason reason)
{
    search->phase = SEARCH_FAILED;
    search->report.reason = reason ? reason : REASON_TIMEOUT;
}

static bool take_turn(struct search *search)
{
    struct pass *pass = &search->pass;
    /* A read that fails its proof on a standby goes on to wait with the writes. */
    struct backoff *backoff = backoff_of(pass);
    search->is_hurried = (search->is_hurried || backoff != search->backoff) &&
                         pass->needs.goal != SEARCH_RESET &&
                         backoff_is_exhausted(backoff, pass->needs.lost->answered_at);
    search->backoff = backoff;
    search->holds_turn = backoff_enter(backoff);
    if (!search->holds_turn && (!tries_once(search) || search->is_hurried))
        return false;
    if (search->is_hurried)
        pass->host_timeout = shortest_host_timeout(pass);
    search->has_tried = true;
    search->phase = SEARCH_IN_PASS;
    set_pass_deadline(search);
    pass_start(pass, pass->needs.goal == SEARCH_RESET
                         ? own_first_host(pass)
                         : backoff_first_host(backoff, own_first_host(pass)));
    return true;
}

static void give_up_if_due(struct search *search)
{
    const struct pass *pass = &search->pass;
    struct backoff *backoff = search->backoff;
    int64_t now = clock_now();
    if (search->is_hurried) {
        if (backoff_is_exhausted(backoff, pass->needs.lost->answered_at) &&
            (search->has_tried || !backoff_is_held(backoff) ||
             now >= search->started_at + BACKOFF_LONGEST))
            fail(search, REASON_STILL_DOWN);
    } else if (now >= search->deadline || tries_once(search)) {
        if (!pass->met_server && now >= search->deadline && pass->needs.goal != SEARCH_RESET)
            backoff_exhaust(backoff);
        fail(search, pass->reason);
    }
}

static enum poll_status poll_pass(struct search *search, struct wait *wait)
{
    struct pass *pass = &search->pass;
    enum poll_status status = pass_poll(pass, wait);
    if (search->holds_turn && pass->met_server) {
        backoff_open(search->backoff, pass->hosts.current.index);
        search->holds_turn = false;
    }
    if (status == POLL_DONE) {
        search->report.outcome = pass->attempt.candidate.outcome;
        search->report.is_standby_fallback = pass->attempt.candidate.is_standby_fallback;
    } else if (status == POLL_FAILED) {
        if (search->holds_turn)
            (pass->refusal ? backoff_leave : backoff_close)(search->backoff);
        search->holds_turn = false;
        search->phase = SEARCH_AWAITS_TURN;
        pass->host_timeout *= pass->met_slow_host ? 2 : 1;
        if (pass->refusal)
            fail(search, pass->refusal);
    } else if (search->holds_turn) {
        backoff_hold(search->backoff);
        wait->deadline = clock_earlier(wait->deadline, clock_now() + LEASE_RENEWAL);
    }
    return status;
}

enum poll_status search_poll(struct search *search, struct wait *wait)
{
    if (search->phase == SEARCH_IN_PASS ||
        (search->phase == SEARCH_AWAITS_TURN && take_turn(search))) {
        enum poll_status status = poll_pass(search, wait);
        if (status != POLL_FAILED)
            return status;
    }
    if (search->phase == SEARCH_AWAITS_TURN)
        give_up_if_due(search);
    if (search->phase == SEARCH_FAILED)
        return POLL_FAILED;
    *wait = (struct wait){-1, 0, clock_now() + backoff_delay(search->backoff)};
    return POLL_WAITING;
}

struct search_report search_report(const struct search *search)
{
    const struct pass *pass = &search->pass;
    struct search_report report = search->report;
    report.culprit = pass->culprit.length ? buffer_text(&pass->culprit) : NULL;
    report.errors = buffer_text(&pass->errors);
    report.attempts = pass->attempts;
    return report;
}

PGconn *search_candidate(const struct search *search)
{
    return search->pass.attempt.candidate.backend.conn;
}

struct backend search_take(struct search *search)
{
    return attempt_take(&search->pass.attempt);
}

void search_free(struct search *search)
{
    if (!search)
        return;
    /* PQfinish would say goodbye on the parent's link. */
    if (search->process != getpid())
        search->pass.attempt.candidate.backend.conn = NULL;
    else if (search->holds_turn)
        backoff_leave(search->backoff);
    pass_free(&search->pass);
    free(search);
}
