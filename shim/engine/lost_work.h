/* Enters in the session what is left once the program's requests have failed with a loss. */
#pragma once

#include "engine/connection.h"

/* For all that are in the queue. */
void lost_work_record(struct connection *connection);

/* For one that fails before it gets there. */
void lost_work_record_request(struct connection *connection, const struct request *request);
