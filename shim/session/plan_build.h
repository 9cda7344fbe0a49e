/* Reads a request into a plan. */
#pragma once

#include "session/session.h"

/* Changes nothing that a heal depends on, so it may be repeated. */
void plan_build(struct plan *plan, struct session *session, PGconn *conn,
                const struct request *request);

/* What the request does. For a prepare, what its statement would do if it ran. */
struct outline plan_outline_of(struct session *session, PGconn *conn,
                               const struct request *request);
