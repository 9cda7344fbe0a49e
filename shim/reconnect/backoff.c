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

struct backoff {
    _Atomic int64_t held_until;
    _Atomic int64_t closed_until;
    _Atomic int64_t pause; /* 0 since the last success */
    _Atomic int64_t opened_at;
    _Atomic int64_t exhausted_at;
    _Atomic unsigned serving_host;
};

struct backoff *backoff_find(uint64_t endpoint)
{
    static struct registry backoffs;
    static struct backoff shared_without_memory;
    const void *key = (const void *)(uintptr_t)(endpoint | 1); /* NOLINT(performance-*) */
    struct backoff *backoff = registry_find(&backoffs, key);
    if (backoff)
        return backoff;
    backoff = calloc(1, sizeof *backoff);
    if (backoff && registry_add(&backoffs, key, backoff))
        return registry_find(&backoffs, key); /* of two threads that add one, the later wins */
    free(backoff);
    return &shared_without_memory;
}

bool backoff_enter(struct backoff *backoff)
{
    int64_t now = clock_now(), held_until = backoff->held_until;
    if (!backoff->pause && backoff->opened_at && now - backoff->opened_at < OPEN_FOR)
        return true;
    return now >= held_until && now >= backoff->closed_until &&
           atomic_compare_exchange_strong(&backoff->held_until, &held_until, now + LEASE);
}

void backoff_hold(struct backoff *backoff)
{
    backoff->held_until = clock_now() + LEASE;
}

void backoff_open(struct backoff *backoff, unsigned serving_host)
{
    backoff->serving_host = serving_host;
    backoff->opened_at = clock_now();
    backoff->exhausted_at = backoff->closed_until = backoff->pause = 0;
    backoff_leave(backoff);
}

void backoff_close(struct backoff *backoff)
{
    int64_t now = clock_now();
    int64_t pause = now - backoff->closed_until > OPEN_FOR + LEASE ? 0 : 2 * backoff->pause;
    if (pause < SHORTEST_BACKOFF)
        pause = SHORTEST_BACKOFF;
    if (pause > BACKOFF_LONGEST)
        pause = BACKOFF_LONGEST;
    backoff->pause = pause;
    backoff->closed_until = now + (backoff->exhausted_at ? BACKOFF_LONGEST : clock_jitter(pause));
    backoff_leave(backoff);
}

void backoff_leave(struct backoff *backoff)
{
    backoff->held_until = 0;
}

bool backoff_is_held(const struct backoff *backoff)
{
    return clock_now() < backoff->held_until;
}

int64_t backoff_delay(const struct backoff *backoff)
{
    int64_t delay = backoff->closed_until - clock_now();
    return delay > 0 ? delay : SHORTEST_BACKOFF;
}

unsigned backoff_first_host(const struct backoff *backoff, unsigned otherwise)
{
    bool is_recent = backoff->opened_at && clock_now() - backoff->opened_at < HOST_REMEMBERED_FOR;
    return is_recent ? backoff->serving_host : otherwise;
}

void backoff_exhaust(struct backoff *backoff)
{
    backoff->exhausted_at = clock_now();
}

bool backoff_is_exhausted(const struct backoff *backoff, int64_t heard_at)
{
    return backoff->exhausted_at && backoff->exhausted_at >= heard_at;
}
