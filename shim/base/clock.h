/* Milliseconds since boot. */
#pragma once

#include <stdint.h>

int64_t clock_now(void);

/* A few milliseconds behind, and cheap enough for every statement. */
int64_t clock_roughly_now(void);

/* Between half of this and all of it, without touching the program's random numbers. */
int64_t clock_jitter(int64_t duration);
