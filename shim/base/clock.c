#include "base/clock.h"

#include "base/hash.h"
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

int64_t clock_jitter(int64_t duration)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t noise = hash_bytes(HASH_START, &now.tv_nsec, sizeof now.tv_nsec) >> 16;
    return duration - (int64_t)(noise % (uint64_t)(duration / 2 + 1));
}
