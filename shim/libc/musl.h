/* One file serves glibc and musl. It is linked against glibc; musl's loader takes glibc's
 * libraries for itself and ignores symbol versions. This folder makes up for the rest. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* Sanitizer runtimes call dlsym before instrumented code can run. */
#if __has_attribute(disable_sanitizer_instrumentation)
#define RUNS_EARLY __attribute__((disable_sanitizer_instrumentation, no_sanitize("address")))
#else
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

/* What musl's loader shows to debuggers. The lack of a function of glibc's would prove nothing,
 * since Alpine's gcompat supplies imitations. */
extern struct r_debug *const _dl_debug_addr __attribute__((weak));

RUNS_EARLY static inline bool libc_is_musl(void)
{
    return &_dl_debug_addr != NULL;
}

/* The rest may be called only under musl. None of it takes a lock or can fail for want of
 * memory or descriptors. */

/* musl's own definition, past any wrapper. The name must be one that musl defines. */
void *musl_function(const char *name);

/* The program. Its libraries follow by l_next. Each is its own handle, and stays loaded. */
struct link_map *musl_program(void);

/* The library that has this l_name, or NULL. */
struct link_map *musl_library(const char *name);
