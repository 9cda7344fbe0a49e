/* Decides what is sent next: the program's request, or a command of pgheal's own around it. */
#pragma once

#include "engine/connection.h"

/* Starts steps until one has to wait. Returns whether anything changed. */
bool schedule_advance(struct connection *connection);
