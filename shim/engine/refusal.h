/* Giving the program an honest connection error. */
#pragma once

#include "engine/connection.h"

/* Closes the connection if it is open, and ends all of the program's requests with the errors of
 * the loss. */
void refuse(struct connection *connection, enum reason reason);

/* Only logs it, unless it repeats on a closed connection. */
void refusal_note(struct connection *connection, enum reason reason);
