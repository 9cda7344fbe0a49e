/* The results of runs, side by side. */
#pragma once

#include "chaos/trial.h"

double percent_unseen(const struct trial *trial);
/* trials holds the run with pgheal and, if count is 2, the run without. */
void report_trials(const struct trial *trials, size_t count);
/* Counts pgheal's refusals in the log by reason and by kind of fault, and quotes the first
 * violations. */
void report_log(const char *log);
