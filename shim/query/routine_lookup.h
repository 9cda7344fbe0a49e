/* Makes the profiles that the session's calls are waiting for, on a healthy connection. */
#pragma once

#include "session/session.h"

/* Writes the query for the queue of routines, which is not empty. */
void routine_lookup_ask(struct session *session, struct buffer *sql);

/* Whatever the answer, the routines that were asked about leave the queue. Their callees may join
 * it. */
void routine_lookup_take(struct session *session, const PGresult *answer);
