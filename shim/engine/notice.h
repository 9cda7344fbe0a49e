/* Decides which of the server's notices the program gets, and when. */
#pragma once

#include "engine/connection.h"

/* libpq's receiver. Results keep it and may outlive the connection, so it takes the handle. */
void notice_receive(void *handle, const PGresult *notice);

/* For the start of a call in which libpq too may run the program's hook. */
static inline void notice_deliver_deferred(struct connection *connection)
{
    if (connection->client.notices.length)
        client_deliver_notices(&connection->client, connection->live);
}
