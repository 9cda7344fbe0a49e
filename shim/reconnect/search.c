#include "reconnect/search.h"

#include "base/clock.h"
#include "monitor/connection_log.h"
#include "reconnect/budget.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    HOST_REMEMBERED_FOR = 5000 /* ms */
};

enum search_phase {
    SEARCH_AWAITS_TURN,
    SEARCH_IN_PASS,
    SEARCH_HAS_FOUND,
    SEARCH_HAS_FAILED,
};

struct search {
    enum search_phase phase;
    struct pass pass;
    struct turn turn;
    struct budget budget;
    pid_t process;
    unsigned passes;
    enum hindrance hindrance; /* when is_hurried was settled */
    bool is_hurried;          /* an earlier call has waited in vain */
    bool has_told_others;     /* that the server of this pass is up */
    bool settles_for_standby;
    bool skips_first_pass;
    bool has_paused;
    struct search_report report;
};

static bool resets(const struct search *search)
{
    return search->pass.needs.goal == SEARCH_RESET;
}

struct search *search_start(const struct search_needs *needs)
{
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return NULL;
    search->process = getpid();
    struct pass *pass = &search->pass;
    if (!pass_init(pass, needs) || !(search->turn.endpoint = endpoint_find(pass->options, true))) {
        search_free(search);
        return NULL;
    }
    search->turn.options = pass->options;
    search->turn.alarm_source = resets(search) ? ALARM_NONE : ALARM_OWN;
    search->hindrance = HINDRANCE_NONE;
    search->settles_for_standby =
        resets(search) &&
        endpoint_has_waited_for_primary(search->turn.endpoint, needs->policy->timeout);
    search->budget = budget_start(pass);
    budget_set_first_host_timeout(&search->budget, pass);
    return search;
}

void search_continue(struct search *search, const struct search_needs *needs)
{
    search->pass.needs = *needs;
    search->phase = search_candidate(search) ? SEARCH_IN_PASS : SEARCH_AWAITS_TURN;
    search->report.reason = search->pass.refusal = REASON_NONE;
    search->budget = budget_start(&search->pass);
    search->passes = 0;
    budget_set_pass_deadline(&search->budget, &search->pass, true, search->is_hurried);
}

static void conclude(struct search *search, enum reason failure)
{
    const struct pass *pass = &search->pass;
    search->phase = failure ? SEARCH_HAS_FAILED : SEARCH_HAS_FOUND;
    search->report.reason = failure;
    turn_leave(&search->turn);
    int64_t now = clock_now();
    bool has_waited = search->passes > 1 || failure == REASON_STILL_DOWN ||
                      (failure && search->budget.patience && now >= search->budget.deadline);
    if (resets(search) && has_waited)
        monitor_connect_waited(
            pass->needs.lost->pq, failure ? pass->needs.handle : search_candidate(search), failure,
            pass->attempts, now - search->budget.started_at, search->budget.patience);
}

static enum primary_wish reset_wish(const struct search *search)
{
    const struct pass *pass = &search->pass;
    const struct endpoint *endpoint = search->turn.endpoint;
    if (!resets(search) || !search->budget.patience || search->settles_for_standby ||
        !endpoint_wants_primary(endpoint, pass->options))
        return PRIMARY_NOT_AWAITED;
    return endpoint_is_in_outage(endpoint, pass->needs.policy->timeout) ? PRIMARY_AWAITED
                                                                        : PRIMARY_IF_A_HOST_FAILS;
}

static bool minds_kind(const struct search *search)
{
    const struct pass *pass = &search->pass;
    if (pass_seeks_primary(pass))
        return !pass->needs.accepts_standby;
    return reset_wish(search) != PRIMARY_NOT_AWAITED || !options_accept_any_server(pass->options);
}

static struct serving_host *serving_host(const struct search *search)
{
    return &search->turn.endpoint
                ->serving[identity_needs_primary(&search->pass.needs.lost->identity)];
}

/* The host that has just served another connection. A reset keeps to the program's order. */
static unsigned first_host(const struct search *search)
{
    const struct serving_host *serving = serving_host(search);
    unsigned index = serving->index;
    bool is_recent = serving->served_at && clock_now() - serving->served_at < HOST_REMEMBERED_FOR;
    return is_recent && (!resets(search) || index >= search->pass.hosts.given) ? index : 0;
}

static void start_pass(struct search *search)
{
    struct pass *pass = &search->pass;
    if (search->is_hurried && !resets(search))
        budget_hurry_hosts(pass);
    budget_set_pass_deadline(&search->budget, pass, !search->passes, search->is_hurried);
    pass->lingers = search->turn.held != NULL;
    pass->reset_wish = reset_wish(search);
    struct destination *destination =
        endpoint_destination(search->turn.endpoint, pass->options, true);
    pass->serving = destination ? &destination->serving : NULL;
    search->passes++;
    search->has_told_others = false;
    search->phase = SEARCH_IN_PASS;
    pass_start(pass, first_host(search));
}

/* A search that is already waiting when another gives up still waits out its own time. */
static void settle_hurry(struct search *search)
{
    search->turn.minds_kind = minds_kind(search);
    enum hindrance hindrance = turn_hindrance(&search->turn);
    int64_t answered_at = resets(search) ? 0 : search->pass.needs.lost->answered_at;
    search->is_hurried = (search->is_hurried || hindrance != search->hindrance) &&
                         turn_is_exhausted(&search->turn, answered_at);
    search->hindrance = hindrance;
}

/* A reset tries at once, as libpq's would, unless others are finding out the same for it. */
static bool may_try(struct search *search)
{
    settle_hurry(search);
    if (turn_take(&search->turn))
        return true;
    if (search->passes)
        return false;
    if (!resets(search))
        return !search->budget.patience && !search->is_hurried;
    bool times_each_host =
        hosts_count(&search->pass.hosts) > 1 && options_connect_timeout(search->pass.options);
    search->skips_first_pass |= search->budget.patience && !search->is_hurried &&
                                !times_each_host && turn_shared_failure(&search->turn);
    return !search->skips_first_pass;
}

static bool is_over(const struct search *search)
{
    if (!search->is_hurried)
        return clock_now() >= search->budget.deadline;
    /* Another connection's probe may be about to bring good news. */
    return search->passes || !turn_is_taken(&search->turn) ||
           clock_now() >= search->budget.started_at + BACKOFF_WHEN_EXHAUSTED;
}

static void borrow_errors(struct search *search)
{
    char *message = turn_shared_message(&search->turn);
    if (message)
        buffer_add(&search->pass.errors, message);
    free(message);
}

static void give_up(struct search *search)
{
    const struct pass *pass = &search->pass;
    const struct policy *policy = pass->needs.policy;
    if (reset_wish(search) != PRIMARY_NOT_AWAITED && search->hindrance == HINDRANCE_KIND) {
        search->settles_for_standby = true;
        start_pass(search);
        return;
    }
    if (!search->passes && resets(search))
        borrow_errors(search);
    bool is_cut_short =
        !resets(search) && search->budget.patience && search->budget.patience < policy->timeout;
    bool has_waited = search->budget.patience || (!resets(search) && !pass->needs.tries_once);
    if (has_waited && !search->is_hurried && !pass->met_server && !pass->met_server_before)
        turn_give_up(&search->turn, search->budget.patience, is_cut_short ? 0 : policy->timeout);
    if (is_cut_short && search->hindrance <= HINDRANCE_KIND)
        conclude(search, REASON_HOST_LIST);
    else if (search->is_hurried && (search->budget.patience || !resets(search)))
        conclude(search, REASON_STILL_DOWN);
    else
        conclude(search, pass->reason ? pass->reason : REASON_TIMEOUT);
}

static void note_serving(struct serving_host *serving, const struct pass *pass)
{
    serving->index = pass->hosts.current.index;
    serving->served_at = clock_now();
}

/* The others need not wait while this session is restored. */
static void tell_others(struct search *search)
{
    const struct pass *pass = &search->pass;
    const struct candidate *candidate = &pass->attempt.candidate;
    struct endpoint *endpoint = search->turn.endpoint;
    bool is_primary = candidate->backend.identity.primary;
    search->has_told_others = true;
    /* A standby that was settled for is no news to those that wait for a primary. */
    search->turn.minds_kind &= !search->settles_for_standby;
    search->turn.minds_kind |= is_primary && pass_seeks_primary(pass);
    turn_pass_login(&search->turn);
    if (candidate->is_standby_fallback) {
        endpoint->failed_at = clock_now();
        return;
    }
    note_serving(serving_host(search), pass);
    if (pass->serving)
        note_serving(pass->serving, pass);
    if (is_primary || resets(search))
        endpoint_note_reached(endpoint, pass->options, is_primary, pass->hosts.current.index);
}

static void end_failed_pass(struct search *search)
{
    struct pass *pass = &search->pass;
    search->phase = SEARCH_AWAITS_TURN;
    budget_set_next_host_timeout(&search->budget, pass, search->passes == 1);
    if (pass->refusal) {
        conclude(search, pass->refusal);
    } else {
        if (pass->reset_wish != PRIMARY_NOT_AWAITED && pass->hindrance == HINDRANCE_KIND)
            endpoint_note_passed_over(search->turn.endpoint);
        search->turn.minds_kind = minds_kind(search);
        turn_end(&search->turn, pass->hindrance);
        bool is_common = pass->reason == REASON_TIMEOUT || pass->reason == REASON_NO_PRIMARY;
        turn_share_failure(&search->turn, FAILURE_NO_ANSWER,
                           is_common ? buffer_text(&pass->errors) : NULL);
        settle_hurry(search);
    }
}

static enum poll_status poll_pass(struct search *search, struct wait *wait)
{
    struct pass *pass = &search->pass;
    budget_excuse_late_poll(&search->budget, pass);
    int64_t time_before = clock_thread_time();
    enum poll_status status = pass_poll(pass, wait);
    search->turn.cost += clock_thread_time() - time_before;
    if (attempt_is_identified(&pass->attempt) && !search->has_told_others)
        tell_others(search);
    if (status == POLL_DONE) {
        search->report.outcome = pass->attempt.candidate.outcome;
        search->report.is_standby_fallback = pass->attempt.candidate.is_standby_fallback;
        turn_end(&search->turn, HINDRANCE_NONE);
        conclude(search, REASON_NONE);
    } else if (status == POLL_FAILED) {
        end_failed_pass(search);
    } else {
        if (login_is_dialing(&pass->attempt.login))
            wait->deadline = clock_earlier(wait->deadline, turn_renew(&search->turn));
        wait->deadline = budget_expect_poll(&search->budget, wait->deadline);
    }
    return status;
}

enum poll_status search_poll(struct search *search, struct wait *wait)
{
    if (search->phase == SEARCH_AWAITS_TURN && may_try(search))
        start_pass(search);
    for (;;) {
        if (search->phase == SEARCH_IN_PASS && poll_pass(search, wait) == POLL_WAITING)
            return POLL_WAITING;
        if (search->phase != SEARCH_AWAITS_TURN)
            return search->phase == SEARCH_HAS_FOUND ? POLL_DONE : POLL_FAILED;
        if (!is_over(search))
            break;
        give_up(search);
    }
    int64_t end = search->is_hurried ? search->budget.started_at + BACKOFF_WHEN_EXHAUSTED
                                     : search->budget.deadline;
    search->has_paused = true;
    *wait = turn_await(&search->turn, end);
    return POLL_WAITING;
}

int64_t search_slice(const struct search *search, int64_t shortest)
{
    return turn_slice(&search->turn, shortest);
}

bool search_has_paused(const struct search *search)
{
    return search->has_paused;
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
    struct backend backend = attempt_take(&search->pass.attempt);
    backend.destination = endpoint_destination(search->turn.endpoint, search->pass.options, true);
    backend_note_identity(&backend);
    return backend;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    /* PQfinish would say goodbye on the parent's link. */
    if (search->process != getpid())
        search->pass.attempt.candidate.backend.conn = NULL;
    turn_leave(&search->turn);
    pass_free(&search->pass);
    free(search);
}
