/* Gives what libpq has returned to the command that it is for, unless it shows a loss. */
#pragma once

#include "engine/connection.h"

/* Takes ownership. command is the oldest that was sent, and is finished by its last result. */
void dispatch_result(struct connection *connection, struct command *command, PGresult *result);

/* The same for a command that libpq would not send. */
void dispatch_rejection(struct connection *connection, struct command *command);
