/* The program's own PQreset: the same login, the settings, and nothing else. */
#pragma once

#include "engine/connection.h"

/* Drops all of the program's requests and results, and any heal. */
void reset_drop_work(struct connection *connection);

void reset_now(struct connection *connection);
int reset_start(struct connection *connection);
PostgresPollingStatusType reset_poll(struct connection *connection);
