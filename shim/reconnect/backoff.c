#include "reconnect/backoff.h"

#include "base/clock.h"

#include <stdatomic.h>

/* Milliseconds. */
enum {
    SHORTEST_PAUSE = 10,
    USUAL_PAUSE = 60,
    LONGEST_PAUSE = 500,
    LEASE = 500, /* runs out by itself, as when fork leaves the prober behind */
    OPEN_FOR = 1000,
    STALE_AFTER = 1500, /* with no probe for so long, a failure begins another outage */
};

/* Keeps the CPU that costly probes take, as over TLS, near one percent. */
enum {
    PAUSE_PER_COST = 100
};

enum admission backoff_enter(struct backoff *backoff, int64_t denied_at)
{
    int64_t now = clock_now(), held_until = backoff->held_until;
    int64_t opened_at = backoff->opened_at;
    if (!backoff->pause && opened_at && opened_at >= clock_earlier(now - OPEN_FOR, denied_at))
        return ADMISSION_FREE;
    bool is_alone = now >= held_until && now >= backoff->closed_until &&
                    atomic_compare_exchange_strong(&backoff->held_until, &held_until, now + LEASE);
    return is_alone ? ADMISSION_ALONE : ADMISSION_DENIED;
}

void backoff_hold(struct backoff *backoff)
{
    backoff->held_until = clock_now() + LEASE;
}

void backoff_leave(struct backoff *backoff)
{
    backoff->held_until = 0;
}

void backoff_open(struct backoff *backoff)
{
    backoff->opened_at = clock_now();
    backoff->exhausted_at = backoff->closed_until = backoff->pause = 0;
    backoff_leave(backoff);
    sleepers_wake_all(&backoff->sleepers);
}

bool backoff_is_current(const struct backoff *backoff)
{
    return backoff->pause &&
           clock_now() - clock_later(backoff->closed_until, backoff->held_until) <= STALE_AFTER;
}

void backoff_close(struct backoff *backoff, int64_t cost)
{
    int64_t now = clock_now(), pause = 2 * backoff->pause;
    int64_t longest =
        clock_earlier(clock_later(USUAL_PAUSE, cost * PAUSE_PER_COST / 1000), LONGEST_PAUSE);
    if (!pause || !backoff_is_current(backoff)) {
        pause = SHORTEST_PAUSE;
        backoff->closed_since = now;
    }
    backoff->pause = pause = clock_earlier(pause, longest);
    if (backoff->exhausted_at)
        backoff->closed_until = now + clock_later(pause, BACKOFF_WHEN_EXHAUSTED);
    else
        backoff->closed_until = now + pause / 2 + clock_jitter(pause / 2);
}

bool backoff_is_held(const struct backoff *backoff)
{
    return clock_now() < backoff->held_until;
}

int64_t backoff_next_chance(const struct backoff *backoff)
{
    return clock_later(backoff->closed_until, clock_now() + SHORTEST_PAUSE);
}

void backoff_exhaust(struct backoff *backoff)
{
    backoff->exhausted_at = clock_now();
}

bool backoff_is_exhausted(const struct backoff *backoff, int64_t answered_at)
{
    return backoff->exhausted_at && backoff->exhausted_at >= answered_at;
}
