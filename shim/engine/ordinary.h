/* The short way for an ordinary statement: one around which no step is due. It is queued like any
 * other, so that whatever else happens to it is left to the rest of the engine. */
#pragma once

#include "engine/connection.h"

/* Returns false if the backend may not be fit to be used. Otherwise the statement is sent at once,
 * and read while the server works, unless the policy may have a step for it. It then waits in the
 * queue. */
bool ordinary_send(struct connection *connection, const struct request *request, enum face face);

/* Takes its one result, or the NULL behind that. Anything else is left to the caller, and the
 * statement is then ordinary no more. */
bool ordinary_take(struct connection *connection, PGresult *result);
