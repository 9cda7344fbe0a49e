/* A child program that a test talks to a line at a time. Its stderr is the case's own. */
#pragma once

#include "support/process.h"

#include <stdio.h>

struct dialogue {
    pid_t pid;
    FILE *input;
    FILE *output;
};

/* The program runs with $LIBPGHEAL preloaded. */
struct dialogue dialogue_start(const char *const *arguments);
void dialogue_say(struct dialogue dialogue, const char *line);
/* The next line without its newline, or "exited" once the program has closed its output. */
struct text dialogue_hear(struct dialogue dialogue);
/* Ends the program's input, and returns as process_wait does. */
int dialogue_finish(struct dialogue dialogue);

/* All that a program prints, which must succeed. The caller frees it. */
char *output_of(const char *const *arguments, bool preloaded);
