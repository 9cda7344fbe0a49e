/* The Makefile puts this before every file. */
#pragma once

#include <features.h>

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 26
/* Or these headers turn strdup and its like into calls of functions that musl lacks. */
#define __NO_STRING_INLINES

/* They also have a union with the tag of our struct wait. */
#define wait bsd_wait
#include <stdlib.h>
#include <sys/wait.h>
#undef wait
#endif

/* For a build against musl itself. */
#ifndef __GLIBC__
#define RTLD_DL_LINKMAP 2
#define TEMP_FAILURE_RETRY(call)                                                                   \
    __extension__({                                                                                \
        long outcome;                                                                              \
        do                                                                                         \
            outcome = (call);                                                                      \
        while (outcome == -1 && errno == EINTR);                                                   \
        outcome;                                                                                   \
    })
#endif

/* On arm64 the stack protector reads a variable of glibc's loader. Unless every reference is weak,
 * the linker names that loader as a library that we need, and musl cannot find it. */
#ifdef __aarch64__
__asm__(".weak __stack_chk_guard");
#endif
