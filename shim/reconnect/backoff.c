#include "reconnect/backoff.h"

#include "base/clock.h"
#include "base/registry.h"

#include <stdlib.h>

/* Milliseconds. */
enum {
    SHORTEST_BACKOFF = 10,
    LEASE = 500, /* runs out by itself, as when fork leaves the prober behind */
    OPEN_FOR = 1000,
    HOST_REMEMBERED_FOR = 5000,
};

struct gate {
    _Atomic int64_t held_until;
    _Atomic int64_t closed_until;
    _Atomic int64_t backoff; /* 0 since the last success */
    _Atomic int64_t opened_at;
    _Atomic int64_t exhausted_at;
    _Atomic unsigned serving_host;
};

struct gate *gate_find(uint64_t endpoint)
{
    static struct registry gates;
    static struct gate shared_without_memory;
    const void *key = (const void *)(uintptr_t)(endpoint | 1); /* NOLINT(performance-*) */
    struct gate *gate = registry_find(&gates, key);
    if (gate)
        return gate;
    gate = calloc(1, sizeof *gate);
    if (gate && registry_add(&gates, key, gate))
        return registry_find(&gates, key); /* of two threads that add one, the later wins */
    free(gate);
    return &shared_without_memory;
}

bool gate_enter(struct gate *gate)
{
    int64_t now = clock_now(), held_until = gate->held_until;
    if (!gate->backoff && gate->opened_at && now - gate->opened_at < OPEN_FOR)
        return true;
    return now >= held_until && now >= gate->closed_until &&
           atomic_compare_exchange_strong(&gate->held_until, &held_until, now + LEASE);
}

void gate_hold(struct gate *gate)
{
    gate->held_until = clock_now() + LEASE;
}

void gate_open(struct gate *gate, unsigned serving_host)
{
    gate->serving_host = serving_host;
    gate->opened_at = clock_now();
    gate->exhausted_at = gate->closed_until = gate->backoff = 0;
    gate_leave(gate);
}

void gate_close(struct gate *gate)
{
    int64_t now = clock_now();
    int64_t backoff = now - gate->closed_until > OPEN_FOR + LEASE ? 0 : 2 * gate->backoff;
    if (backoff < SHORTEST_BACKOFF)
        backoff = SHORTEST_BACKOFF;
    if (backoff > GATE_LONGEST_BACKOFF)
        backoff = GATE_LONGEST_BACKOFF;
    gate->backoff = backoff;
    gate->closed_until = now + (gate->exhausted_at ? GATE_LONGEST_BACKOFF : clock_jitter(backoff));
    gate_leave(gate);
}

void gate_leave(struct gate *gate)
{
    gate->held_until = 0;
}

bool gate_is_held(const struct gate *gate)
{
    return clock_now() < gate->held_until;
}

int64_t gate_delay(const struct gate *gate)
{
    int64_t delay = gate->closed_until - clock_now();
    return delay > 0 ? delay : SHORTEST_BACKOFF;
}

unsigned gate_first_host(const struct gate *gate, unsigned otherwise)
{
    bool is_recent = gate->opened_at && clock_now() - gate->opened_at < HOST_REMEMBERED_FOR;
    return is_recent ? gate->serving_host : otherwise;
}

void gate_exhaust(struct gate *gate)
{
    gate->exhausted_at = clock_now();
}

bool gate_is_exhausted(const struct gate *gate, int64_t heard_at)
{
    return gate->exhausted_at && gate->exhausted_at >= heard_at;
}
