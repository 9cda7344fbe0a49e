/* Reads a request into a plan. */
#pragma once

#include "session/session.h"

/* Changes nothing that a heal depends on, so it may be repeated. pending is what a REQUEST_EXECUTE
 * names, if a pipeline has yet to see it prepared. */
void plan_build(struct plan *plan, struct session *session, PGconn *conn,
                const struct request *request, struct prepared *pending);
