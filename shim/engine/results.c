#include "engine/results.h"

#include "base/assert.h"
#include "base/hot.h"

#include <stdlib.h>

bool results_grow(struct results *results)
{
    unsigned capacity = 2 * results_capacity(results);
    PGresult **more = calloc(capacity, sizeof(PGresult *));
    if (!more)
        return false;
    for (unsigned i = 0; i < results->count; i++)
        more[i] = *results_slot(results, i);
    free(results->more);
    results->more = more;
    results->capacity = capacity;
    results->first = 0;
    return true;
}

static void shrink_if_empty(struct results *results)
{
    if (results->count)
        return;
    results->first = 0;
    if (results->more) {
        free(results->more);
        results->more = NULL;
    }
}

HOT PGresult *results_fetch(struct results *results)
{
    if (!results->released)
        return NULL;
    ASSERT(results->released <= results->count);
    PGresult *first = results_first(results);
    results->first++;
    results->released--;
    results->count--;
    shrink_if_empty(results);
    return first;
}

void results_drop_held(struct results *results, const struct libpq *pq)
{
    while (results->count > results->released)
        pq->PQclear(results_take_last_held(results));
    shrink_if_empty(results);
}

void results_free(struct results *results, const struct libpq *pq)
{
    results->released = 0;
    results->owes_null = false;
    results_drop_held(results, pq);
}
