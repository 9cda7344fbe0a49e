/* Milliseconds since boot. */
#pragma once

#include <stdint.h>

int64_t clock_now(void);

/* A few milliseconds behind, and cheap enough for every statement. */
int64_t clock_roughly_now(void);

/* The CPU time of this thread, in microseconds. */
int64_t clock_thread_time(void);

/* A number below the bound, drawn without touching the program's random numbers. */
uint64_t clock_random(uint64_t bound);

/* Between half of this and all of it. */
int64_t clock_jitter(int64_t duration);

/* The earlier of two deadlines, where 0 stands for none. */
static inline int64_t clock_earlier(int64_t one, int64_t other)
{
    return !one || (other && other < one) ? other : one;
}

static inline int64_t clock_later(int64_t one, int64_t other)
{
    return one > other ? one : other;
}
