/* What has happened, as the library writes it and pgheal-check reads it. */
#pragma once

#include "base/reason.h"

#include <stdatomic.h>
#include <stdint.h>

/* When a loss that was healed showed, or why else the session got a new backend. */
#define HEAL_MOMENTS(X)                                                                            \
    X(IDLE, "idle")                                                                                \
    X(BEFORE_SEND, "before_send")                                                                  \
    X(IN_FLIGHT, "in_flight")                                                                      \
    X(COMMITTED, "committed")                                                                      \
    X(FORKED, "forked")                                                                            \
    X(READ_ONLY, "read_only")

enum heal_moment {
#define X(constant, name) HEAL_##constant,
    HEAL_MOMENTS(X)
#undef X
    HEAL_MOMENT_COUNT
};

enum {
    /* A place for each reason, and the first for REASON_NONE. */
    REASON_PLACES = 1
#define X(constant, name, variable) +1 /* NOLINT(bugprone-macro-parentheses) */
        REASONS(X)
#undef X
};

static inline const char *heal_moment_name(enum heal_moment moment)
{
    static const char *const names[] = {
#define X(constant, name) name,
        HEAL_MOMENTS(X)
#undef X
    };
    return names[moment];
}

/* These only grow. */
struct totals {
    _Atomic int64_t opened;
    _Atomic int64_t heals[HEAL_MOMENT_COUNT];
    _Atomic int64_t refusals[REASON_PLACES];
    _Atomic int64_t unliftable[REASON_PLACES]; /* those refusals for which there was no hint */
    /* Connects and resets that waited: by why they gave up, or at REASON_NONE if they got through.
     */
    _Atomic int64_t connect_waits[REASON_PLACES];
    _Atomic int64_t heal_wait_ms;
    _Atomic int64_t connect_wait_ms;
};

/* Each open connection is in one of these. */
struct gauges {
    /* By what would keep the session from being healed; at REASON_NONE, nothing would. */
    _Atomic int64_t up[REASON_PLACES];
    _Atomic int64_t healing;
    _Atomic int64_t lost;
    _Atomic int64_t unprotected;
};
