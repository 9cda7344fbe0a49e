#include "heal/call.h"

#include "base/clock.h"
#include "base/hot.h"
#include "heal/express.h"
#include "heal/loss.h"
#include "heal/record.h"
#include "heal/step.h"
#include "session/plan_build.h"
#include "session/result.h"

#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* Make the backend fit to be used. */
#define FITTING_STEPS                                                                              \
    &deallocate_step, &rewind_step, &visit_step, &inquiry_step, &identity_step, &readback_step,    \
        &ping_step, &reopen_step, &replay_step
/* Preparing comes last, as the others destroy an unnamed statement. */
#define LEADING_STEPS                                                                              \
    &lookup_step, &recheck_step, &guard_step, &lock_step, &commit_probe_step, &prepare_step,       \
        &cancel_step
/* For a statement that failed, or that has something open around it. */
#define CLOSING_STEPS &write_probe_step, &close_step, &split_commit_step, &retry_step
#define FINAL_STEPS &record_step, &identity_step, &readback_step
#define COUNT(...) (sizeof(const struct step *[]){__VA_ARGS__} / sizeof(struct step *))

static const struct step *const steps[] = {FITTING_STEPS, LEADING_STEPS, &statement_step,
                                           CLOSING_STEPS, FINAL_STEPS};

enum {
    FIRST_LEADING = COUNT(FITTING_STEPS),
    STATEMENT = FIRST_LEADING + COUNT(LEADING_STEPS),
    FIRST_CLOSING = STATEMENT + 1,
    FIRST_FINAL = FIRST_CLOSING + COUNT(CLOSING_STEPS),
    STEP_COUNT = FIRST_FINAL + COUNT(FINAL_STEPS),
};

HOT void call_read_request(struct link *link)
{
    struct call *call = &link->call;
    plan_build(&call->plan, &link->session, link->live, call->request, NULL);
    call->kind = call->request->kind;
    call->class = decision_class(&call->plan.outline);
}

HOT void call_begin(struct link *link, enum purpose purpose, const struct request *request,
                    bool blocking)
{
    struct call *call = &link->call;
    memset(call, 0, offsetof(struct call, plan));
    call->is_active = true;
    call->is_blocking = blocking;
    call->purpose = purpose;
    call->started_at = history_now();
    call->request = request;
    call->cancels = canceller_requests(link->canceller);
    if (link->message || link->is_dialect_stale) {
        link_clear_message(link);
        record_dialect(link);
    }
    call->size = request ? request_size(request) : 0;
    if (link->state == LINK_UP &&
        (link->is_doomed || link->pq->PQstatus(link->live) == CONNECTION_BAD))
        loss_collect(link, NULL);
    if (request && express_send(link))
        call->attempt.position = STATEMENT;
    else if (request)
        call_read_request(link);
}

static void start_next_step(struct link *link)
{
    static const unsigned counts[] = {
        [PURPOSE_STATEMENT] = STEP_COUNT, [PURPOSE_HEAL] = 0, [PURPOSE_PREPARE] = FIRST_LEADING};
    struct attempt *attempt = &link->call.attempt;
    if (attempt->is_over && attempt->position <= FIRST_CLOSING)
        attempt->position = attempt->progress.failed || attempt->guard || attempt->hold
                                ? FIRST_CLOSING
                                : FIRST_FINAL;
    attempt->is_answered = link->is_parsed = false;
    for (unsigned count = counts[link->call.purpose]; attempt->position < count;
         attempt->position++) {
        attempt->step = steps[attempt->position];
        if (attempt->step->start(link))
            return;
    }
    call_end(link);
}

static void take_result(struct link *link, PGresult *result)
{
    struct attempt *attempt = &link->call.attempt;
    attempt->is_answered = true;
    if (attempt->step->take)
        attempt->step->take(link, result);
    else
        result_keep_telling(link->pq, &attempt->answer, result);
}

static void finish_step(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    const struct step *step = attempt->step;
    attempt->step = NULL;
    attempt->position += !step->repeats && !(step->insists && step_was_cancelled(link));
    attempt->is_checked = true;
    if (step->finish)
        step->finish(link);
    if (attempt->answer)
        link->pq->PQclear(attempt->answer);
    attempt->answer = NULL;
}

static void handle_rejection(struct link *link)
{
    link->call.attempt.is_rejected = false;
    PGresult *error = link->pq->PQmakeEmptyPGresult(link->live, PGRES_FATAL_ERROR);
    /* Half a pipeline cannot be taken back. */
    if (!error || link->call.attempt.is_pipelined || loss_shows_in(link, error)) {
        loss_collect(link, error);
        return;
    }
    take_result(link, error);
    if (link->call.attempt.step)
        finish_step(link);
}

void call_take(struct link *link, PGresult *result)
{
    const struct libpq *pq = link->pq;
    struct attempt *attempt = &link->call.attempt;
    if (result ? loss_shows_in(link, result)
               : (!attempt->is_answered || attempt->is_pipelined) &&
                     pq->PQstatus(link->live) == CONNECTION_BAD)
        loss_collect(link, result);
    else if (result)
        take_result(link, result);
    else if (attempt->is_pipelined)
        statement_pass_gap(link);
    else
        finish_step(link);
}

static void receive(struct link *link)
{
    link->is_hiding =
        link->call.attempt.step->take != statement_take || statement_hides_next_result(link);
    PGresult *result = link->pq->PQgetResult(link->live);
    link->is_hiding = false;
    call_take(link, result);
}

__attribute__((noinline)) static void run_steps(struct link *link, enum pace pace)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    while (call->is_active && !call->results.released) {
        if (link->state != LINK_UP) {
            loss_handle(link);
        } else if (!call->attempt.step) {
            start_next_step(link);
        } else if (call->attempt.is_rejected) {
            handle_rejection(link);
        } else if (pace == PACE_SEND) {
            return;
        } else if (pace == PACE_INPUT && pq->PQisBusy(link->live) &&
                   pq->PQstatus(link->live) == CONNECTION_OK) {
            link->is_parsed = true;
            return;
        } else {
            receive(link);
        }
    }
}

HOT void call_advance(struct link *link, enum pace pace)
{
    bool is_ordinary = link->call.attempt.is_ordinary && link->state == LINK_UP;
    if (is_ordinary ? !express_advance(link, pace) : link->call.is_active)
        run_steps(link, pace);
}

void call_advance_while(struct link *link, bool (*condition)(const struct link *), int64_t patience)
{
    const struct libpq *pq = link->pq;
    int64_t deadline = clock_now() + patience;
    while (link->call.is_active && !link->call.results.released && condition(link)) {
        int64_t left = deadline - clock_now();
        struct pollfd input = {pq->PQsocket(link->live), POLLIN, 0};
        if (input.fd >= 0 && poll(&input, 1, left > 0 ? (int)left : 0) <= 0 && left <= 0)
            return;
        if (!pq->PQconsumeInput(link->live))
            link_sever(link);
        call_advance(link, PACE_INPUT);
    }
}

static bool is_unsent(const struct link *link)
{
    return !link->call.attempt.is_sent && !link->call.attempt.is_over;
}

static bool may_need_copy(const struct link *link)
{
    const struct policy *policy = link->policy;
    return (link->call.attempt.is_ordinary && !link->session.transaction.in_block) ||
           is_unsent(link) || policy->retry >= RETRY_ALWAYS || policy->replay_transactions ||
           policy->conflict_retries || link->call.lock || loss_would_heal(link, true);
}

HOT void call_detach(struct link *link)
{
    struct call *call = &link->call;
    if (!call->is_active || call->request == call->copy)
        return;
    if (call->size <= REQUEST_COPY_LIMIT && !call->attempt.is_copying && may_need_copy(link) &&
        !(call->copy = request_copy(call->request)))
        session_give_up(&link->session, REASON_OUT_OF_MEMORY);
    if (!call->copy)
        call_advance_while(link, is_unsent, POLICY_MAX_DURATION);
    call->request = call->copy;
    call->is_deferred = true;
}

HOT static void clear_attempt(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    if (attempt->answer || attempt->prepare_error) {
        link->pq->PQclear(attempt->answer);
        link->pq->PQclear(attempt->prepare_error);
    }
    *attempt = (struct attempt){0};
}

void call_restart(struct link *link)
{
    results_drop_held(&link->call.results, link->pq);
    catalog_lookup_free(&link->call.inquiry);
    clear_attempt(link);
    link->call.attempt.is_checked = true;
}

HOT PGresult *call_fetch(struct link *link)
{
    PGresult *result = results_fetch(&link->call.results);
    /* libpq too stays CONNECTION_OK after the server's FATAL, until it reads the end of file. */
    if (link->loss.is_reported && result && !link->call.results.count)
        loss_tell(link);
    return result;
}

void call_drop_results(struct link *link)
{
    while (link->call.results.released)
        link->pq->PQclear(call_fetch(link));
}

HOT void call_release(struct link *link)
{
    struct call *call = &link->call;
    clear_attempt(link);
    if (call->conflicts)
        results_drop_held(&call->conflict_results, link->pq);
    free(call->copy);
    free(call->lock);
    call->request = call->copy = call->lock = NULL;
    call->is_active = false;
    call->results.released = call->results.count;
    plan_clear(&call->plan);
    if (call->text.length || call->hidden.length) {
        buffer_free(&call->text);
        buffer_free(&call->hidden);
    }
    if (call->inquiry.leads.count)
        catalog_lookup_free(&call->inquiry);
}

void call_end(struct link *link)
{
    const struct libpq *pq = link->pq;
    struct call *call = &link->call;
    if (call->attempt.is_disturbed && !link->loss.is_reported) {
        const PGresult *last = results_last_held(&call->results);
        link_set_message(link, result_is_error(pq, last) ? pq->PQresultErrorMessage(last) : "");
    }
    bool was_healed = call->heals;
    call_release(link);
    if (link->state != LINK_UP)
        return;
    if (was_healed)
        loss_forget(link);
    link->heard_at = clock_roughly_now();
    if (pq->PQstatus(link->live) == CONNECTION_BAD)
        loss_collect(link, NULL);
    else
        link_watch(link, WATCH_ALL, loss_would_heal(link, false));
}

void call_free(struct link *link)
{
    struct call *call = &link->call;
    call_release(link);
    call->results.released = 0;
    results_drop_held(&call->results, link->pq);
    plan_free(&call->plan);
    buffer_free(&call->text);
    buffer_free(&call->hidden);
    catalog_lookup_free(&call->inquiry);
}

bool call_run(struct link *link, enum purpose purpose)
{
    call_begin(link, purpose, NULL, true);
    call_advance(link, PACE_WAIT);
    call_drop_results(link);
    return link->state == LINK_UP;
}

bool call_is_cancelled(const struct link *link)
{
    return (link->call.is_active || link->reset) &&
           canceller_requests(link->canceller) != link->call.cancels;
}
