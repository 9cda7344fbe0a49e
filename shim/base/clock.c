#include "base/clock.h"

#include "base/hot.h"

#include <time.h>

static int64_t milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_now(void)
{
    return milliseconds(CLOCK_MONOTONIC);
}

HOT int64_t clock_roughly_now(void)
{
    return milliseconds(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_thread_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint64_t clock_random(uint64_t bound)
{
    static _Atomic uint64_t draws;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t mixed = ((uint64_t)now.tv_nsec + (draws++ << 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed >> 33) % bound;
}

int64_t clock_jitter(int64_t duration)
{
    return duration - (int64_t)clock_random((uint64_t)duration / 2 + 1);
}
