/* Standbys that keep up, and standbys that fall behind. */
#pragma once

#include "support/case.h"

/* No commit on the primary returns before this new standby has it. */
struct server *standby_new_synchronous(struct server *primary);
/* A new standby that gets nothing more from the primary. */
struct server *standby_new_stale(struct server *primary);
