/* What a program's file tells about whether a preload can reach it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

enum program_kind {
    PROGRAM_DYNAMIC, /* or not known to be anything else */
    PROGRAM_LINKS_LIBPQ,
    PROGRAM_STATIC,
    PROGRAM_SETUID,
    PROGRAM_FOREIGN, /* for another architecture */
};

struct program {
    enum program_kind kind;
    char path[PATH_MAX]; /* for a script, its interpreter */
};

/* Looks command up in PATH, as execvp does. */
void program_inspect(const char *command, struct program *program);
