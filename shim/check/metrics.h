/* What running processes protect and have done, in Prometheus's text exposition format. */
#pragma once

#include "check/processes.h"

#include <stdio.h>

void metrics_print(FILE *report, const struct processes *processes);
