/* Reads the facts that make up a server's state. */
#pragma once

#include "query/facts.h"
#include "query/server_state.h"

/* Ignores a fact that is about something else. They must come in their order. */
void server_take_fact(struct server_state *server, enum fact fact, const struct libpq *pq,
                      const PGresult *result, int column);
