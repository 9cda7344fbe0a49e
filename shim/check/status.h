/* What a running process protects and has done, for people. */
#pragma once

#include "check/processes.h"

#include <stdio.h>

void status_print(FILE *report, const struct process *process, bool with_defaults);
