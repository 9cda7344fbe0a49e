#include "bench/measure.h"

static struct entrant *enter(struct sitting *sitting, const struct row *row,
                             enum contender contender, unsigned size)
{
    bool is_bare = !contender_heals(contender);
    struct entrant *entrant = &sitting->entrants[sitting->count++];
    *entrant = (struct entrant){.contender = contender,
                                .work = is_bare && row->bare_work ? row->bare_work : row->work,
                                .size = size};
    return entrant;
}

static double compare(const struct row *row, const struct entrant *entrant,
                      const struct entrant *baseline)
{
    double results[MOST_ROUNDS];
    for (size_t round = 0; round < row->rounds; round++) {
        double sample = entrant->samples[round];
        if (row->comparison == RATIO)
            results[round] = sample / baseline->samples[round];
        else if (row->comparison == DIFFERENCE)
            results[round] = (sample - baseline->samples[round]) / row->unit->size;
        else
            results[round] = sample / row->unit->size;
    }
    return median(results, row->rounds);
}

/* Fills in a result for each contender, and returns the default policy's baseline. */
static double sit_once(const struct row *row, const struct stage *stage, double *results)
{
    struct sitting sitting = {.stage = stage, .rounds = row->rounds};
    struct entrant *entrants[CONTENDERS] = {0};
    struct entrant *baselines[CONTENDERS] = {0};
    for (enum contender c = 0; c < CONTENDERS; c++) {
        if (!row_has(row, c))
            continue;
        entrants[c] = enter(&sitting, row, c, row->size);
        baselines[c] =
            row->baseline_size ? enter(&sitting, row, c, row->baseline_size) : &sitting.entrants[0];
    }
    while (row->is_cold && sitting.count < MOST_ENTRANTS)
        enter(&sitting, row, sitting.count % 2 ? BARE : SAFE, row->size);
    REQUIRE(row->rounds <= MOST_ROUNDS && baselines[SAFE] != NULL);
    row->sit(&sitting);
    for (enum contender c = 0; c < CONTENDERS; c++)
        if (entrants[c] != NULL)
            results[c] = compare(row, entrants[c], baselines[c]);
    return median(baselines[SAFE]->samples, row->rounds) / row->unit->size;
}

struct figures measure_row(const struct row *row, const struct stage *stage, unsigned effort)
{
    size_t sittings = (size_t)row->sittings * effort;
    double *baselines = allocate_for_good(sittings * sizeof(double));
    double *results[CONTENDERS];
    for (enum contender c = 0; c < CONTENDERS; c++)
        results[c] = allocate_for_good(sittings * sizeof(double));

    for (size_t i = 0; i < sittings; i++) {
        double once[CONTENDERS] = {0};
        baselines[i] = sit_once(row, stage, once);
        for (enum contender c = 0; c < CONTENDERS; c++)
            results[c][i] = once[c];
    }

    struct figures figures = {.baseline = median(baselines, sittings)};
    for (enum contender c = 0; c < CONTENDERS; c++)
        figures.of[c] = estimate(results[c], sittings);
    return figures;
}
