/* pgheal-check's command line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* as env and timeout give, apart from the command's statuses */
};

/* Durations are in milliseconds. */
struct drill_plan {
    int64_t interval; /* from the end of one outage to the next, on average */
    int64_t length;
    uint32_t seed;
};

struct options {
    char *const *command; /* ends with NULL, and may be empty */
    bool drills;
    struct drill_plan drill;
    bool asks; /* running processes */
    pid_t pid; /* 0 for all */
    bool prometheus;
};

/* Exits after --help, --version or a mistake. */
struct options options_read(int argc, char **argv);
