/* What to do about a loss: one pure function of the policy, the session and the statement. */
#pragma once

#include "policy/policy.h"
#include "session/session.h"

enum statement_class {
    CLASS_SESSION, /* a prepare, describe, BEGIN, SET or ROLLBACK: nothing outlives the backend */
    CLASS_READ,    /* by its text; the catalog has yet to prove it */
    CLASS_WRITE,
    CLASS_COMMIT, /* or a string that holds one */
};

struct situation {
    enum retry_policy retry;
    bool replay;

    enum transaction_state transaction;
    enum reason unreplayable;

    enum statement_class class;
    bool hides_commit;   /* as a DO block may */
    bool rolls_back;     /* it starts with ROLLBACK, so the transaction's work is not wanted */
    bool stays_in_block; /* all that it does waits for a later COMMIT */

    enum reason stop; /* somebody meant the work to end */
    bool sent;
    bool resent;
    bool streamed;    /* rows were handed over, or COPY began */
    bool resumable;   /* a second run could go on from there */
    bool kept;        /* there is a copy to send */
    bool uncommitted; /* it is known that it did not and cannot commit */
    bool traceable;   /* the server can be asked whether it committed */
};

enum verdict {
    VERDICT_REPORT,
    VERDICT_SEND,
    VERDICT_PROVE, /* send it read-only, if the catalog shows that it is a read */
    VERDICT_ASK,
};

struct decision {
    enum verdict verdict;
    enum reason reason; /* for a report */
    bool replays;       /* the transaction's work must be done again first */
};

enum statement_class decision_class(const struct outline *outline);
struct decision decide(const struct situation *situation);
