/* Sends the program's own requests. */
#pragma once

#include "engine/connection.h"

/* Sends the first request that waits. request is what goes out for it, or NULL for a Sync. */
void statement_put_on_wire(struct connection *connection, const struct request *request);

/* Moves the batch on behind a statement that has gone out, and whose plan is at hand. */
void statement_note_sent(struct connection *connection, struct command *command);
