/* The two files that pgheal-check shares with its command, for as long as that runs. */
#pragma once

#include "monitor/trial.h"

#include <limits.h>
#include <stdio.h>

struct scratch {
    char directory[PATH_MAX / 2];
    char log_path[PATH_MAX];
    char trial_path[PATH_MAX];
    FILE *log;
    struct trial *trial;
};

/* Exits if it fails. */
void scratch_create(struct scratch *scratch);

/* Takes the files' names away. What is open or mapped stays usable. */
void scratch_remove(const struct scratch *scratch);
