/* Runs the user's command in the foreground. */
#pragma once

#include <stdbool.h>

struct run_outcome {
    bool started;
    int status; /* as a shell would give it */
};

/* Outlives a Ctrl-C and passes on signals that ask it to stop, so that a service gets its report
 * too. */
struct run_outcome run_command(char *const *command);
