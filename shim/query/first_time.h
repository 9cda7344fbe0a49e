/* A replay that keeps a value puts the transaction back before the time that the new backend has
 * for it. From then on each statement has the first time written into it, or is not run. */
#pragma once

#include "session/session.h"

struct timed_request {
    const struct request *request;
    const struct prepared *prepared; /* the first that it uses, or NULL */
    const struct copied *copied;     /* as far as the program has sent it, or NULL */
};

static inline bool first_time_applies(const struct session *session)
{
    return session->journal.first_time.is_held;
}

/* False if the request may read the time where none can be written in. substitute is NULL, or a
 * request for free() that is sent in its place and needs no prepared statement that it did not. */
bool first_time_write(struct session *session, PGconn *conn, struct timed_request timed,
                      struct request **substitute);

/* Whether the data of a COPY may read the time. copied may be NULL. */
bool first_time_may_be_copied(const struct copied *copied);
