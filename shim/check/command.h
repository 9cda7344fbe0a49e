/* Runs a command under pgheal, and reports on it to stderr. */
#pragma once

#include "check/library.h"
#include "check/options.h"
#include "policy/policy.h"

/* Returns the status to exit with. */
int command_check(const struct options *options, const struct library *library,
                  const struct policy *policy);
