/* Runs the victim of a deadlock or a serialization failure again. */
#pragma once

#include "engine/connection.h"

/* Makes it start over, if the policy allows one more try. */
bool conflict_retry(struct connection *connection, const PGresult *error);

/* Gives the program the victim's first error after all. */
void conflict_concede(struct connection *connection);
