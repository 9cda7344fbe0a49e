/* Reads a request into a plan. */
#pragma once

#include "session/session.h"

/* Changes nothing that a heal depends on, so it may be repeated. */
void plan_build(struct plan *plan, struct session *session, PGconn *conn,
                const struct request *request);

/* What the text would do if it ran, such as that of a statement which is being prepared. */
struct outline plan_outline_of(struct session *session, PGconn *conn, const char *sql);
