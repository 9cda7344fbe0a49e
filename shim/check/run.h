/* Runs the user's command in the foreground. */
#pragma once

#include <stdbool.h>

struct run_outcome {
    bool started;
    int status; /* as a shell would give it */
};

/* Outlives a Ctrl-C and passes on the signals that steer a service, so that one gets its report
 * too. They and SIGPIPE stay blocked afterwards, which lets the caller clean up. Unless it is NULL,
 * meanwhile is called every 10 ms. */
struct run_outcome run_command(char *const *command, void (*meanwhile)(void *), void *argument);
