#include "bench/statistics.h"

#include <math.h>
#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The sign test's interval, which assumes no distribution. */
struct estimate estimate(double *values, size_t count)
{
    double middle = median(values, count);
    size_t outside = 0;
    double chance = pow(0.5, (double)count);
    for (double tail = chance;; outside++) {
        chance *= (double)(count - outside) / (double)(outside + 1);
        tail += chance;
        if (tail > 0.025)
            break;
    }
    return (struct estimate){middle, values[outside], values[count - 1 - outside],
                             values[count - 1]};
}
