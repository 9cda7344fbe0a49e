/* Most statements need no step before them, and that can be told without reading them. They are
 * sent first and read while the server works. */
#pragma once

#include "heal/link.h"

/* For a call that has its request and size. Polls the socket. */
bool express_is_possible(const struct link *link);
