/* The results that the program has yet to fetch. The newest are held back for as long as their
 * statement may still be undone or sent again. In a pipeline, a NULL ends those of each command. */
#pragma once

#include "libpq/copy.h"

enum {
    RESULTS_INLINE = 32,
    /* What a loss or a failed commit may add with no room being made first. */
    RESULTS_RESERVE = 6,
};

struct results {
    unsigned first;
    unsigned count;
    unsigned released; /* the oldest this many may be fetched */
    unsigned capacity; /* of more; a power of two */
    bool owes_null;    /* libpq would be busy until it next parses its input */
    PGresult **more;   /* NULL while they fit in items */
    PGresult *items[RESULTS_INLINE];
};

static inline unsigned results_capacity(const struct results *results)
{
    return results->more ? results->capacity : RESULTS_INLINE;
}

static inline PGresult **results_slot(struct results *results, unsigned index)
{
    return (results->more ? results->more : results->items) +
           ((results->first + index) & (results_capacity(results) - 1));
}

bool results_grow(struct results *results);

/* False without memory. */
static inline bool results_make_room(struct results *results)
{
    return results->count + RESULTS_RESERVE < results_capacity(results) || results_grow(results);
}

static inline void results_add(struct results *results, PGresult *result)
{
    *results_slot(results, results->count++) = result;
}

static inline PGresult *results_first(struct results *results)
{
    return results->count ? *results_slot(results, 0) : NULL;
}

static inline PGresult *results_last_held(struct results *results)
{
    return results->count > results->released ? *results_slot(results, results->count - 1) : NULL;
}

/* Gives up ownership. */
static inline PGresult *results_take_last_held(struct results *results)
{
    return results->count > results->released ? *results_slot(results, --results->count) : NULL;
}

/* The oldest released one, or NULL. */
PGresult *results_fetch(struct results *results);

void results_drop_held(struct results *results, const struct libpq *pq);
void results_free(struct results *results, const struct libpq *pq);
