#include "reconnect/search.h"

#include "base/clock.h"
#include "base/hash.h"
#include "reconnect/backoff.h"
#include "reconnect/interrupt.h"

#include <stdlib.h>

/* Milliseconds. */
enum {
    SLICE = 25, /* how soon a cancel, or a signal other than SIGINT, is seen to */
    PAUSE = 10,
    SHORTEST_HOST_TIMEOUT = 250,
    USUAL_HOST_TIMEOUT = 2000,
    SHORTEST_RESET_TIMEOUT = 10000,
};

enum {
    SLOWDOWN_ALLOWED = 4, /* times what the last connect took */
};

struct search {
    struct dial *dial;
    struct gate *gate; /* while it is held */
    struct interrupt_watch watch;
    int64_t deadline;
    int64_t host_timeout;
    bool met_slow_host;
    bool met_server;
    enum reason stop;
};

static int64_t least(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static int64_t most(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

static bool await(struct search *search, struct pollfd awaited, int64_t duration)
{
    enum wakeup wakeup = interrupt_poll(search->watch, awaited, least(most(duration, 0), SLICE));
    if (wakeup == WAKEUP_INTERRUPT)
        search->stop = REASON_INTERRUPTED;
    if (call_is_cancelled(search->dial->link))
        search->stop = REASON_CANCELLED;
    return wakeup == WAKEUP_READY;
}

static void note_server(struct search *search)
{
    const struct dial *dial = search->dial;
    if (!dial->conn || dial->stage <= STAGE_VERIFY)
        return;
    search->met_server = true;
    if (search->gate)
        gate_open(search->gate, dial->hosts.current.index);
    search->gate = NULL;
}

/* Returns false if the candidate ran out of time. */
static bool await_candidate(struct search *search, enum dial_status status)
{
    struct dial *dial = search->dial;
    int64_t deadline = search->deadline;
    if (dial->stage <= STAGE_VERIFY)
        deadline = least(deadline, dial->started_at + search->host_timeout);
    struct pollfd awaited = {status == DIAL_PAUSED ? -1 : dial->link->pq->PQsocket(dial->conn),
                             status == DIAL_READING ? POLLIN : POLLOUT, 0};
    for (int64_t left; !search->stop && (left = deadline - clock_now()) > 0;) {
        if (search->gate)
            gate_hold(search->gate);
        if (await(search, awaited, status == DIAL_PAUSED ? PAUSE : left) || status == DIAL_PAUSED)
            return true;
    }
    return false;
}

static bool make_pass(struct search *search)
{
    struct dial *dial = search->dial;
    for (;;) {
        enum dial_status status = dial_poll(dial);
        note_server(search);
        if (status == DIAL_DONE || status == DIAL_FAILED)
            return status == DIAL_DONE;
        if (await_candidate(search, status) && !search->stop)
            continue;
        search->met_slow_host = true;
        buffer_add(&dial->errors, "timeout expired\n");
        dial_reject(dial, REASON_TIMEOUT, false);
        if (search->stop || clock_now() >= search->deadline)
            return false;
    }
}

static struct gate *gate_of(const struct dial *dial)
{
    uint64_t endpoint =
        hash_bytes(HASH_START, dial->hosts.lists.data, dial->hosts.lists.length) +
        2 * (uint64_t)(dial->link->identity.primary && !dial->quest.accepts_standby);
    return gate_find(endpoint);
}

static unsigned own_first_host(const struct dial *dial)
{
    bool is_random = strcmp(options_value(dial->options, "load_balance_hosts"), "random") == 0;
    return is_random ? (unsigned)clock_jitter(2L * USUAL_HOST_TIMEOUT) : 0;
}

static int64_t shortest_host_timeout(const struct dial *dial)
{
    return most(SHORTEST_HOST_TIMEOUT, SLOWDOWN_ALLOWED * dial->link->connect_time);
}

static int64_t first_host_timeout(const struct dial *dial, int64_t timeout)
{
    int64_t share = timeout ? timeout / hosts_count(&dial->hosts) : USUAL_HOST_TIMEOUT;
    return most(shortest_host_timeout(dial), least(share, USUAL_HOST_TIMEOUT));
}

/* Returns whether the search is over. */
static bool take_turn(struct search *search, struct gate *gate, int64_t deadline, bool is_last)
{
    struct dial *dial = search->dial;
    int64_t whole_pass = search->host_timeout * (hosts_count(&dial->hosts) + 1);
    search->deadline =
        most(deadline, clock_now() + (is_last ? whole_pass : shortest_host_timeout(dial)));
    search->gate = dial->conn ? NULL : gate;
    search->met_slow_host = search->met_server = false;
    if (!dial->conn)
        dial_start_pass(dial, gate_first_host(gate, own_first_host(dial)));
    if (make_pass(search))
        return true;

    if (!dial->refusal && !dial->may_recover && dial->hosts.banned.length)
        dial->refusal = dial->reason;
    if (search->gate)
        (dial->refusal || search->stop ? gate_leave : gate_close)(gate);
    search->host_timeout *= search->met_slow_host ? 2 : 1;
    return dial->refusal || search->stop;
}

static enum reason search_until(struct search *search, int64_t deadline)
{
    struct dial *dial = search->dial;
    struct gate *gate = NULL;
    bool tries_once = dial->link->policy->timeout == 0, has_tried = false, is_hurried = false;
    int64_t hurry_until = clock_now() + GATE_LONGEST_BACKOFF;
    while (!search->stop) {
        /* A read that fails its proof on a standby goes on to wait with the writes. */
        struct gate *earlier = gate;
        gate = gate_of(dial);
        is_hurried =
            (is_hurried || gate != earlier) && gate_is_exhausted(gate, dial->link->heard_at);
        if (dial->conn || gate_enter(gate) || (tries_once && !is_hurried)) {
            if (is_hurried)
                search->host_timeout = shortest_host_timeout(dial);
            has_tried = true;
            if (take_turn(search, gate, is_hurried ? 0 : deadline, is_hurried || tries_once))
                return dial->conn ? REASON_NONE : search->stop ? search->stop : dial->refusal;
        }
        if (is_hurried && gate_is_exhausted(gate, dial->link->heard_at) &&
            (has_tried || !gate_is_held(gate) || clock_now() >= hurry_until))
            return REASON_STILL_DOWN;
        if (!is_hurried && clock_now() >= deadline) {
            if (!search->met_server)
                gate_exhaust(gate);
            return dial_failure(dial);
        }
        await(search, (struct pollfd){.fd = -1}, gate_delay(gate));
    }
    return search->stop;
}

enum reason search_server(struct dial *dial)
{
    struct call *call = &dial->link->call;
    int64_t timeout = dial->link->policy->timeout, started_at = clock_now();
    struct search search = {dial, .host_timeout = first_host_timeout(dial, timeout)};
    dial->link->searching = dial;
    search.watch = interrupt_watch();
    enum reason reason = search_until(&search, started_at + timeout - call->waited);
    interrupt_unwatch(search.watch);
    dial->link->searching = NULL;
    call->waited += clock_now() - started_at;
    return reason;
}

void search_abandon(struct link *link)
{
    if (!link->searching)
        return;
    /* One that a fork copied goes on in the parent, which may adopt its candidate. */
    if (link->searching->forks == link_forks)
        dial_free(link->searching);
    link->searching = NULL;
    link->is_healing = false;
}

enum reason search_once(struct dial *dial)
{
    int64_t asked = 1000 * strtol(options_value(dial->options, "connect_timeout"), NULL, 10);
    int64_t timeout = most(dial->link->policy->timeout, SHORTEST_RESET_TIMEOUT);
    bool has_choice = hosts_count(&dial->hosts) > 1;
    struct search search = {dial, .host_timeout = asked > 0    ? asked
                                                  : has_choice ? first_host_timeout(dial, timeout)
                                                               : timeout};
    search.deadline = clock_now() + timeout + search.host_timeout * hosts_count(&dial->hosts);
    dial_start_pass(dial, own_first_host(dial));
    search.watch = interrupt_watch();
    bool is_found = make_pass(&search);
    interrupt_unwatch(search.watch);
    if (is_found)
        return REASON_NONE;
    return search.stop ? search.stop : dial_failure(dial);
}
