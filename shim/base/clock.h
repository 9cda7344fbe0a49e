/* Milliseconds since boot. */
#pragma once

#include <stdint.h>

int64_t clock_now(void);

/* A few milliseconds behind, and cheap enough for every statement. */
int64_t clock_roughly_now(void);

/* Between half of this and all of it, without touching the program's random numbers. */
int64_t clock_jitter(int64_t duration);

/* The earlier of two deadlines, where 0 stands for none. */
static inline int64_t clock_earlier(int64_t one, int64_t other)
{
    return !one || (other && other < one) ? other : one;
}
