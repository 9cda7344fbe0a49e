/* The copies of libpq in this process, and their real functions. */
#pragma once

#include "libpq/functions.h"

#include <stdbool.h>
#include <stdint.h>

/* Never freed, and its library is never unloaded. A function that it lacks is NULL. */
struct libpq {
#define X(type, name, parameters, arguments) type(*name) parameters;
    LIBPQ_ALL_FUNCTIONS(X)
#undef X
    int version;
    const char *path;
    uintptr_t code_start;
    uintptr_t code_end;
};

/* The copy that code at this return address would have reached without pgheal. Where the address
 * tells nothing, the copy that this thread used last, or any. NULL only if none is loaded. */
const struct libpq *libpq_for_caller(const void *return_address);

/* Notes the copy that this thread is about to call, whose tail calls may reach a wrapper. */
void libpq_enter(const struct libpq *pq);

/* Whether a wrapper was reached from inside this copy, or by its tail call from inside pgheal. */
bool libpq_is_calling(const struct libpq *pq, const void *return_address);
