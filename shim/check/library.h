/* The libpgheal.so that pgheal-check speaks for. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct library {
    char path[PATH_MAX];
    bool preloaded; /* already, so the command inherits it */
};

/* The one that is preloaded, else the one installed with this program. Proves that it loads, or
 * says why not on stderr. */
bool library_find(struct library *library);

/* Adds it to LD_PRELOAD, after what is there. */
bool library_preload(const struct library *library);
