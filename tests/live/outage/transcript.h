/* Compares all that a program can see of a script, with pgheal and without. */
#pragma once

#include "support/case.h"

struct script {
    const char *name;
    const char *setup;
    const char *statements[24];
};

enum weather {
    CALM,
    STORMY, /* under pgheal, the backend is terminated before every statement */
};

/* Runs the script by the simple protocol, with parameters and prepared, in processes of its own.
 * Call it before this process connects or starts a thread. */
void assert_same_as_unprotected(const struct script *script, const char *policy,
                                enum weather weather);
