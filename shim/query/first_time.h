/* A replay that keeps a value puts the transaction back before the time that the new backend has
 * for it. From then on each statement is held to the journal's enum first_time_rule. */
#pragma once

#include "session/session.h"

struct timed_request {
    const struct request *request;
    const struct prepared *prepared; /* the first that it uses, or NULL */
    const struct copied *copied;     /* as far as the program has sent it, or NULL */
};

enum time_verdict {
    TIME_ADMITTED,
    TIME_NEEDS_REPLAY, /* it can run once all before it has run again, with the new time */
    TIME_REFUSED,
};

static inline bool first_time_applies(const struct session *session)
{
    return session->journal.first_time.rule != FIRST_TIME_FREE;
}

static inline bool first_time_is_stored(const struct session *session)
{
    return first_time_applies(session) && session->journal.first_time.rule != FIRST_TIME_HIDDEN;
}

/* For a request that no digest covers. substitute is NULL, or a request for free() that is sent in
 * its place and needs no prepared statement that it did not. */
enum time_verdict first_time_admit(struct session *session, PGconn *conn,
                                   struct timed_request timed, struct request **substitute);

/* For all the data of an admitted COPY, before the server is told of its end. */
enum time_verdict first_time_admit_copy(struct session *session, const struct copied *copied);

/* False if the request may read the time where none can be written in. substitute is as above. */
bool first_time_write(struct session *session, PGconn *conn, struct timed_request timed,
                      struct request **substitute);

bool first_time_may_show(const struct session *session, PGconn *conn, struct timed_request timed);
