/* Decides what is sent next: the program's request, or a command of pgheal's own around it. */
#pragma once

#include "engine/connection.h"

/* Starts steps until one has to wait. Returns whether anything changed. */
bool schedule_advance(struct connection *connection);

/* For a plain statement that was just queued. If no step can be due before it, sends it at once, so
 * that it is read while the server works. Makes the plan either way. */
void schedule_statement(struct connection *connection);
