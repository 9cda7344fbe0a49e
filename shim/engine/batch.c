#include "engine/batch.h"

#include "base/hot.h"
#include "query/replay_script.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

HOT static void free_run(struct batch *batch, const struct libpq *pq)
{
    struct run *run = &batch->run;
    if (run->fatal || run->sync || run->preparing.settings || run->preparing.error) {
        pq->PQclear(run->fatal);
        pq->PQclear(run->sync);
        pq->PQclear(run->preparing.settings);
        pq->PQclear(run->preparing.error);
    }
    if (run->substitute)
        free(run->substitute);
    if (run->replay)
        replay_free(run->replay);
    if (batch->text.length || batch->hidden.length) {
        buffer_free(&batch->text);
        buffer_free(&batch->hidden);
    }
    if (run->is_checked)
        catalog_lookup_free(&batch->lookup);
}

void batch_clear_run(struct batch *batch, const struct libpq *pq)
{
    free_run(batch, pq);
    catalog_lookup_free(&batch->lookup);
    batch->run = (struct run){0};
}

HOT void batch_clear(struct batch *batch, const struct libpq *pq)
{
    free_run(batch, pq);
    if (batch->conflict.results) {
        results_free(batch->conflict.results, pq);
        free(batch->conflict.results);
    }
    if (batch->copy_input)
        command_free_observation(batch->copy_input);
    plan_clear(&batch->plan);
    memset(batch, 0, offsetof(struct batch, plan));
}

void batch_free(struct batch *batch, const struct libpq *pq)
{
    batch_clear(batch, pq);
    catalog_lookup_free(&batch->lookup);
    plan_free(&batch->plan);
    buffer_free(&batch->text);
    buffer_free(&batch->hidden);
}
