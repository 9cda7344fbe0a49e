/* Follows names through the catalog, a round of definitions at a time, to learn what calling them
 * can do. It goes by name alone, so it reads every overload in every schema. */
#pragma once

#include "session/session.h"

enum inquiry_aim {
    INQUIRY_PROOF, /* that statements reach no volatile function */
    INQUIRY_STATE, /* that routines left nothing in the session */
};

struct inquiry {
    enum inquiry_aim aim;
    struct session *session;
    struct table leads;
    const char *encoding; /* of the text being read */
    unsigned states;      /* enum sql_state that would matter in it */
    unsigned rounds;
    bool is_rerun;
    bool is_stored;  /* that text is from the catalog */
    bool is_stopped; /* it found what it hoped not to, or could not look */
    unsigned found;  /* enum sql_state */
};

void inquiry_start(struct inquiry *inquiry, enum inquiry_aim aim, struct session *session);

/* For a proof. conn tells how to read the text. */
void inquiry_add_request(struct inquiry *inquiry, PGconn *conn, const struct request *request,
                         const struct plan *plan);
void inquiry_add_journal(struct inquiry *inquiry, PGconn *conn);

/* For state: the session's routines, as far as they may have left any. */
void inquiry_add_routines(struct inquiry *inquiry, bool replaying);

/* For state: what the routines of the open transaction, and of a statement that failed, may have
 * done that doing it again on the same backend would double. */
void inquiry_add_rerun(struct inquiry *inquiry, const struct plan *failed);

/* Writes the next query, for use outside any transaction. False once there is nothing to ask. */
bool inquiry_ask(struct inquiry *inquiry, PGconn *conn, struct buffer *sql);
void inquiry_take(struct inquiry *inquiry, PGconn *conn, const PGresult *answer);

void inquiry_free(struct inquiry *inquiry);
