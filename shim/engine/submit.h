/* Taking in the program's requests. */
#pragma once

#include "engine/connection.h"

/* Whether the last batch is over, or can be ended without waiting. If not, the complaint, or a loss
 * that the program has yet to see, is the connection's error message. */
bool submit_finds_idle(struct connection *connection, const char *complaint);

/* Queues a command of a pipeline, and sends it if it may go. Returns what libpq's send would. */
int submit_pipelined(struct connection *connection, struct command *command);
