/* Turns a row's sittings into figures.
 *
 * A sitting gives the median of its rounds' paired comparisons, which discards disturbed turns. But
 * a process keeps its luck in memory layout for life, and so does its backend. So the figure is the
 * median over sittings, and only their scatter gives the interval. */
#pragma once

#include "bench/rows.h"
#include "bench/statistics.h"

struct figures {
    double baseline; /* of the default policy, in the row's unit */
    struct estimate of[CONTENDERS];
};

static inline bool row_has(const struct row *row, enum contender contender)
{
    return (row->contenders & 1U << contender) != 0;
}

/* Takes effort times the row's number of sittings. */
struct figures measure_row(const struct row *row, const struct stage *stage, unsigned effort);
