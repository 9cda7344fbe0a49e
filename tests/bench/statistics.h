/* Medians, which a disturbed measurement cannot drag. Both functions sort the values. */
#pragma once

#include <stddef.h>

/* low and high are a 95% confidence interval for the median. */
struct estimate {
    double median, low, high, worst;
};

double median(double *values, size_t count);
/* Takes at least six values. */
struct estimate estimate(double *values, size_t count);
