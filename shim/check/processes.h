/* Finds the running processes that pgheal works in, and copies their boards. */
#pragma once

#include "monitor/board.h"

#include <sys/types.h>

/* Its texts are terminated, and hold no control characters. */
struct process {
    pid_t pid;
    char name[32];
    struct board board;
};

struct processes {
    struct process *each; /* by pid; the caller frees it */
    size_t count;
    size_t of_other_versions; /* which cannot be read, and were named on stderr */
};

/* The one with this pid or, for 0, all that this user may see. Root also sees into containers. */
struct processes processes_find(pid_t pid);

/* Says on stderr why this pid was not found. */
void processes_explain_absence(pid_t pid);
