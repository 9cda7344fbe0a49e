/* The copies of libpq in this process, and their real functions. */
#pragma once

#include "libpq/functions.h"
#include "libpq/object.h"

#include <stdbool.h>

#define LIBPQ_MAX_COPIES 16

/* Never freed, and its library is never unloaded. A function that it lacks is NULL. */
struct libpq {
    struct address_range code;
    /* A later preload that wraps libpq too. The functions below lead through it. */
    struct address_range interposer;
    int version;
    int index;
    const char *path;
    /* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define X(type, name, parameters, arguments) type(*name) parameters;
    LIBPQ_ALL_FUNCTIONS(X)
#undef X
};

/* The copy that code at this return address would have reached without pgheal. Where the address
 * tells nothing, the copy that this thread used last, or any. NULL only if none is loaded.
 * It takes no lock for an address in a known copy, in pgheal or, after the first time, in the
 * program's own file. Otherwise it asks the loader, which takes microseconds. */
const struct libpq *libpq_for_caller(const void *return_address);

/* The copy that a handle from dlopen leads to, with no preload in between, or NULL. */
const struct libpq *libpq_for_handle(void *handle);

/* The same for the copy among a module's dependencies. */
const struct libpq *libpq_needed_by(const struct object *module);

const struct libpq *libpq_at_index(int index);

extern _Thread_local const struct libpq *libpq_last_entered
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Notes the copy that this thread is about to call, whose tail calls may reach a wrapper. */
static inline void libpq_enter(const struct libpq *pq)
{
    libpq_last_entered = pq;
}

/* The linker's bounds for the section that holds the functions of entry.c. */
extern const char __start_pgheal_entries[] __attribute__((visibility("hidden")));
extern const char __stop_pgheal_entries[] __attribute__((visibility("hidden")));

/* Whether a wrapper was reached from inside this copy, or by its tail call from inside pgheal. */
static inline bool libpq_is_calling(const struct libpq *pq, const void *return_address)
{
    struct address_range entries = {(uintptr_t)__start_pgheal_entries,
                                    (uintptr_t)__stop_pgheal_entries};

    /* An entry stands in for the program. */
    return range_holds(pq->code, return_address) || range_holds(pq->interposer, return_address) ||
           (is_in_pgheal(return_address) && !range_holds(entries, return_address));
}
