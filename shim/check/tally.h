/* Counts the connections in a log that was written at level info. */
#pragma once

#include "base/log.h"

#include <stdio.h>

enum {
    TALLY_MAX_NAME = 2 * LOG_MAX_LINE
};

struct tally {
    unsigned connections;            /* that were opened, protected or not */
    char last_libpq[TALLY_MAX_NAME]; /* that was asked for one; empty if none was */
};

/* Prints a line for each copy of libpq and for each reason why connections were unprotected, after
 * the log's heals, refusals and warnings. */
struct tally tally_log(FILE *log, FILE *report);
