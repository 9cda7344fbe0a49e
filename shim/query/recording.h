/* Enters the program's finished statements in the journal and the record of held cursors. */
#pragma once

#include "session/session.h"

struct finished_request {
    enum request_kind kind;
    const struct request *request; /* as sent, but never a substitute; NULL if too large to keep */
    const struct request *lock;    /* what pgheal sent just before it, or NULL */
    const struct plan *plan;
    struct observation *observation; /* left empty */
    struct transaction before;       /* the session's, before the plan was applied */
    int64_t answered_at;             /* by history_now: no earlier than its last result */
    struct last_draw drawn;
    int row_mode;
    unsigned completed;
    bool failed;
    bool is_pipelined;
    bool replays;        /* the policy is PGHEAL_TRANSACTIONS=replay */
    uint32_t oldest_xid; /* no older one was running when the server last told; 0 if it never did */
};

/* Under replay: whether a request that is about to be sent must be observed. In a pipeline each
 * one must. */
bool recording_observes(const struct session *session, const struct plan *plan);

/* Whether it may change the rows that a cursor or a stream of the process would read again. */
bool recording_counts_as_write(const struct session *session, const struct plan *plan);

/* Just before the request is sent, each time that it is. */
void recording_start(const struct session *session, struct observation *observation);

/* Between session_apply and session_settle, under replay or exact. */
void recording_add(struct session *session, PGconn *conn, const struct finished_request *finished);

/* Whether it only fetches from, moves or closes a held cursor that a heal reopens where it stood.
 * It can then be sent again, as a SET can. */
bool recording_covers(const struct session *session, PGconn *conn, const struct request *request,
                      const struct plan *plan);
