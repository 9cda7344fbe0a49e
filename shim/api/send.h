#pragma once

#include "heal/link.h"

/* Whether the last call is over, or can be ended without waiting. If not, sets the complaint as the
 * connection's error message. */
bool send_finds_idle(struct link *link, const char *complaint);
