/* A replay that keeps a reading of the clock puts the transaction back before the time that the
 * new backend has for it. From then on each statement gets the first time, or is not run.
 * Other kept values do not tell that time, so a later statement that would return it is not run. */
#pragma once

#include "session/session.h"

static inline bool first_time_applies(const struct session *session)
{
    return session->journal.first_time.rule != FIRST_TIME_FREE;
}

/* Gives a reason if the request must not run. Otherwise substitute is NULL, or a request for free()
 * that is sent in its place and needs no prepared statement that it did not. */
enum reason first_time_admit(struct session *session, PGconn *conn, const struct request *request,
                             const struct plan *plan, struct request **substitute);

/* The same, given the first prepared statement that the request uses, or NULL. */
enum reason first_time_adapt(struct session *session, PGconn *conn, const struct request *request,
                             const struct prepared *prepared, struct request **substitute);
