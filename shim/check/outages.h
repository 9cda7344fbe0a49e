/* Stages a drill's outages in the file that the command's processes watch. */
#pragma once

#include "check/options.h"
#include "monitor/trial.h"
#include "policy/policy.h"

#include <stdio.h>

/* Times are by clock_now. */
struct outages {
    struct drill_plan plan;
    struct trial *trial;
    unsigned random;
    int64_t next_at; /* 0 until the command has connected */
    int64_t ends_at;
};

void outages_init(struct outages *outages, struct drill_plan plan, struct trial *trial);

/* Call it every few milliseconds. */
void outages_advance(struct outages *outages);

/* Once the command has ended. */
void outages_print(FILE *report, const struct outages *outages, const struct policy *policy);
