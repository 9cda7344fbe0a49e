/* Counts the connections in a log that was written at level info. */
#pragma once

#include <stdio.h>

struct tally {
    unsigned protected_count;
    unsigned unprotected_count;
};

/* Prints a line for each copy of libpq and for each reason why connections were unprotected, after
 * the log's heals, refusals and warnings. */
struct tally tally_log(FILE *log, FILE *report);
