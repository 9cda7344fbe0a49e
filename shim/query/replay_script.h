/* What to send so that a backend has the program's held cursors and open transaction again, and
 * whether the answers are good enough. The caller does the I/O, and mutes the notices. */
#pragma once

#include "session/session.h"

struct replay_terms {
    bool is_on_same_backend; /* after a conflict, once the transaction is rolled back */
    int64_t patience;        /* otherwise, the ms to wait for a lock */
};

struct replay_request {
    const struct request *request;
    int row_mode;
    struct prepared *const *uses; /* to prepare first, in order, if absent; NULL or ends with it */
    const struct copied *copied;  /* what to feed a COPY FROM STDIN; never NULL */
};

struct replay_position {
    size_t number;    /* of the program's statement, from 1; 0 before the first */
    const char *kind; /* static: "read", "write", "copy", "cursor" or "other" */
};

struct replay;

/* Whether a new backend lacks anything. */
bool replay_is_due(const struct session *session);

/* conn is idle and has the session's settings; it is only asked for its status.
 * NULL without memory. */
struct replay *replay_start(struct session *session, PGconn *conn,
                            const struct replay_terms *terms);

/* The same one until replay_finish. NULL at the end, when replay_outcome tells how it went. */
const struct replay_request *replay_next(struct replay *replay);

/* These only borrow. If one of the uses cannot be prepared, pass that error, and finish. */
void replay_take(struct replay *replay, PGresult *result);
void replay_take_copy_row(struct replay *replay, const char *row, size_t size);
void replay_take_notice(struct replay *replay, const PGresult *notice);

/* After a request's last result. A reason ends the replay. */
enum reason replay_finish(struct replay *replay);

enum reason replay_outcome(const struct replay *replay);
struct replay_position replay_position(const struct replay *replay);

/* Takes NULL. */
void replay_free(struct replay *replay);
