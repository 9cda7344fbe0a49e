/* Heals, waits and refusals, for people. */
#pragma once

#include "monitor/counts.h"
#include "policy/policy.h"

#include <stdio.h>

int64_t totals_sum(const _Atomic int64_t *counts, size_t length);

void totals_print_count(FILE *report, const char *label, int64_t count);

/* The variable to set, where the library has found that one would help. */
const char *totals_lifter(enum reason reason, const struct policy *policy);

/* Ends a line with what to set that variable to. It may be NULL. */
void totals_print_remedy(FILE *report, const char *variable);

/* A line for each reason whose count is not zero. */
void totals_print_reasons(FILE *report, const _Atomic int64_t counts[REASON_PLACES],
                          const struct policy *policy);

/* What was hidden from the program, and then what it saw. */
void totals_print(FILE *report, const struct totals *totals, const struct policy *policy);

void totals_print_waiting(FILE *report, const struct totals *totals);
