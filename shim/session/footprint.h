/* The names by which a session may have taken an advisory lock unseen, in a form that the heal of
 * another connection can read. The process numbers each name, and a footprint is a set of numbers.
 */
#pragma once

#include "sql/classify.h"

#include <stdint.h>

enum {
    FOOTPRINT_WORDS = 8,
    FOOTPRINT_BITS = 64 * FOOTPRINT_WORDS, /* further names share their numbers with earlier ones */
};

struct footprint {
    uint64_t words[FOOTPRINT_WORDS];
    bool is_marked;
    bool has_changed; /* its reader clears this */
};

/* False without memory. encoding must be static. */
bool footprint_add(struct footprint *footprint, enum sql_mention kind, const char *name,
                   const char *encoding);

static inline void footprint_clear(struct footprint *footprint)
{
    if (footprint->is_marked)
        *footprint = (struct footprint){.has_changed = true};
}

/* Visits at least each name that was added. */
void footprint_visit(const struct footprint *footprint,
                     void (*visit)(void *context, enum sql_mention kind, const char *name,
                                   const char *encoding),
                     void *context);
