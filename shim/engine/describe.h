/* Learns the types of a statement that the program prepares, so that a heal can keep them. */
#pragma once

#include "engine/step.h"

/* False if it has been described before, with other types. */
bool describe_take(const struct connection *connection, struct prepared *prepared,
                   const PGresult *description);

/* The statement that the request in hand prepares, if its types can be asked for in the same round
 * trip. The second function then asks, just behind that request. */
struct prepared *describe_find_wanted(const struct connection *connection);
void describe_along(struct connection *connection, struct prepared *prepared);
