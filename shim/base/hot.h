#pragma once

#include <stdbool.h>

/* For what every ordinary statement runs. The linker puts these side by side. That matters more
 * than their instructions, since the server's turn leaves the caches and the TLB cold. */
#define HOT __attribute__((hot))

/* For what most other statements run besides. These lie together too, but apart from the first. */
#define WARM __attribute__((section(".text.sorted.warm"), noinline))

/* For what those call only now and then. It is kept out of their pages, as is the way to it. */
#define COLD __attribute__((cold, noinline))

#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)
