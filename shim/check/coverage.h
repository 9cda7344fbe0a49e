/* How much of a command's work a loss would have spared. */
#pragma once

#include "monitor/trial.h"
#include "policy/policy.h"

#include <stdio.h>

/* Stops the clock for the connections of processes that ended without closing them. */
void coverage_notice_deaths(struct trial *trial);

/* Stops it for all of them. */
void coverage_stop(struct trial *trial);

void coverage_print(FILE *report, const struct trial *trial, const struct policy *policy);
