/* Acts out, on a connection that holds, one thing that the faulty run's losses may have meant. */
#pragma once

#include "differential/transcript.h"

/* Makes the requests that the faulty run made. Of the lost ones, only board->statements_run are
 * run. An ordinary error then aborts the transaction, as a connection error is promised to. */
void explain(struct board *board, const char *conninfo);
