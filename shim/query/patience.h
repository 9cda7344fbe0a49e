/* Another may have taken a lock in the gap. The server bounds a replay's wait for it, so that no
 * event loop needs a timer. The limit is lifted before any savepoint or SET could keep or show it,
 * and one of the program's own is left alone. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* All zeroes is the state of a new transaction, and of one in which a statement has just failed. */
struct patience {
    bool is_bounded;
    int64_t lock_timeout; /* what pgheal has set to that end, or 0 */
};

/* Writes the query that starts or ends the bound, if one is needed. limit is in ms. */
bool patience_switch(struct patience *patience, bool is_bounded, int64_t limit, struct buffer *sql);

/* The query gives no row where the program has a lock_timeout of its own. */
void patience_take(struct patience *patience, bool has_row);
