/* Handing results to the program. */
#pragma once

#include "engine/connection.h"

/* The next released result, or NULL. */
PGresult *fetch_next(struct connection *connection);

void fetch_drop_released(struct connection *connection);

/* For the start of a call. If a signal handler or a notice hook jumped out of a blocking one, the
 * program's arguments are gone. */
static inline void fetch_take_up(struct connection *connection)
{
    struct command *statement = connection->batch.statement;
    if (statement)
        statement->request = statement->copy;
}
