/* The results of one call that the program has yet to fetch. The newest are held back for as long
 * as the statement may still be undone or sent again. */
#pragma once

#include "libpq/copy.h"

enum {
    RESULTS_MOST_HELD = 28,
    RESULTS_CAPACITY = RESULTS_MOST_HELD + 4, /* with room for the errors of a loss */
};

struct results {
    unsigned count;
    unsigned released; /* the oldest this many may be fetched */
    PGresult *items[RESULTS_CAPACITY];
};

/* Ignores NULL. */
static inline void results_add(struct results *results, PGresult *result)
{
    if (result)
        results->items[results->count++] = result;
}

static inline PGresult *results_last_held(const struct results *results)
{
    return results->count > results->released ? results->items[results->count - 1] : NULL;
}

/* Gives up ownership. */
static inline PGresult *results_take_last_held(struct results *results)
{
    return results->count > results->released ? results->items[--results->count] : NULL;
}

static inline void results_drop_held(struct results *results, const struct libpq *pq)
{
    while (results->count > results->released)
        pq->PQclear(results->items[--results->count]);
}

/* to must be empty. */
static inline void results_move(struct results *to, struct results *from)
{
    *to = *from;
    from->count = from->released = 0;
}

/* The oldest released one, or NULL. */
static inline PGresult *results_fetch(struct results *results)
{
    if (!results->released)
        return NULL;
    PGresult *first = results->items[0];
    results->released--;
    results->count--;
    for (unsigned i = 0; i < results->count; i++)
        results->items[i] = results->items[i + 1];
    return first;
}
