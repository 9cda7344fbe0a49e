/* Sorts the results of the program's own requests: hidden, skipped, held back or released. */
#pragma once

#include "engine/connection.h"

/* Whether the next result of the string is one of a statement that pgheal put into it. */
bool answers_hide_next(const struct batch *batch);

/* Takes ownership. */
void answers_take(struct connection *connection, struct command *command, PGresult *result);

/* After its last result. The command is in no list. */
void answers_finish(struct connection *connection, struct command *command);

/* Takes in a row of a COPY TO. Returns false if the program has it from an earlier run. */
bool answers_take_copy_row(struct connection *connection, const char *row, size_t size);

/* Whether a second run has yet to reach the point where the first was lost. */
static inline bool answers_are_repeating(const struct batch *batch)
{
    return batch->run.repeated.count < batch->handed.count;
}
