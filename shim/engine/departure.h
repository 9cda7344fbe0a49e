/* Sent means sent: a send or a flush sees off what pgheal has held back. */
#pragma once

#include "engine/connection.h"

/* For the end of a send. */
void departure_see_off(struct connection *connection);
