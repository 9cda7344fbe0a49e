/* Heals, waits and refusals, for people. */
#pragma once

#include "monitor/counts.h"
#include "policy/policy.h"

#include <stdio.h>

int64_t totals_sum(const _Atomic int64_t *counts, size_t length);

void totals_print_count(FILE *report, const char *label, int64_t count);

/* Ends a line with the setting that would lift the reason. */
void totals_print_remedy(FILE *report, enum reason reason, const struct policy *policy);

/* A line for each reason whose count is not zero. */
void totals_print_reasons(FILE *report, const _Atomic int64_t counts[REASON_PLACES],
                          const struct policy *policy);

/* What was hidden from the program, what it saw, and how long it waited. */
void totals_print(FILE *report, const struct totals *totals, const struct policy *policy);
