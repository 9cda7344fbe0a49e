/* Lets one of a process's connections at a time probe a server that cannot serve them.
 * It starts as zeroes. */
#pragma once

#include "reconnect/sleepers.h"

#include <stdint.h>

enum {
    BACKOFF_WHEN_EXHAUSTED = 250 /* ms */
};

struct backoff {
    _Atomic int64_t pause; /* 0 since the last success */
    _Atomic int64_t closed_since;
    _Atomic int64_t closed_until;
    _Atomic int64_t held_until;
    _Atomic int64_t opened_at;
    _Atomic int64_t exhausted_at;
    struct sleepers sleepers;
};

enum admission {
    ADMISSION_DENIED,
    ADMISSION_ALONE, /* keep the backoff held, and leave it afterwards */
    ADMISSION_FREE,  /* the server has just come back */
};

/* denied_at is when the caller was last denied, or 0. However late it comes back, a success since
 * then lets it in. */
enum admission backoff_enter(struct backoff *backoff, int64_t denied_at);
void backoff_hold(struct backoff *backoff);
void backoff_leave(struct backoff *backoff);

/* After a success. Wakes the sleepers. */
void backoff_open(struct backoff *backoff);

/* After a failure that took this many microseconds of CPU. */
void backoff_close(struct backoff *backoff, int64_t cost);

static inline bool backoff_is_closed(const struct backoff *backoff)
{
    return backoff->pause != 0;
}

/* Whether it is closed, and a probe is under way or has only just failed. */
bool backoff_is_current(const struct backoff *backoff);

bool backoff_is_held(const struct backoff *backoff);

/* The soonest that a waiter who was denied could be admitted. */
int64_t backoff_next_chance(const struct backoff *backoff);

/* A call has used up its timeout, so later ones are to fail fast. */
void backoff_exhaust(struct backoff *backoff);

/* answered_at is when the caller's own connection last worked, which may be the later news. */
bool backoff_is_exhausted(const struct backoff *backoff, int64_t answered_at);
