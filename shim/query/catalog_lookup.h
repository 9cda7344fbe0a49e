/* Follows names through the catalog, a round of definitions at a time, to learn what calling them
 * can do. It goes by name alone, so it reads every overload in every schema. */
#pragma once

#include "session/session.h"

enum catalog_lookup_aim {
    LOOKUP_PROOF, /* that statements reach no volatile function */
    LOOKUP_STATE, /* that routines left nothing in the session */
};

struct catalog_lookup {
    enum catalog_lookup_aim aim;
    struct session *session;
    struct table leads;
    const char *encoding; /* of the text being read */
    unsigned states;      /* enum sql_state that would matter in it */
    unsigned rounds;
    bool is_rerun;
    bool is_stored;  /* that text is from the catalog */
    bool is_stopped; /* it found what it hoped not to, or could not look */
    unsigned found;  /* enum sql_state */
    /* May be set after the start. Gets each text that is read, the program's and the catalog's. */
    void (*on_text)(void *context, struct sql_lexer text);
    void *context;
};

void catalog_lookup_start(struct catalog_lookup *lookup, enum catalog_lookup_aim aim,
                          struct session *session);

/* For a proof. conn tells how to read the text. */
void catalog_lookup_add_request(struct catalog_lookup *lookup, PGconn *conn,
                                const struct request *request, const struct plan *plan);
/* dialect is NULL for the connection's present one. */
void catalog_lookup_add_text(struct catalog_lookup *lookup, PGconn *conn, const char *sql,
                             const struct dialect *dialect);
void catalog_lookup_add_prepared(struct catalog_lookup *lookup, PGconn *conn,
                                 const struct prepared *prepared);
void catalog_lookup_add_journal(struct catalog_lookup *lookup, PGconn *conn);

/* For state: the session's routines, as far as they may have left any. */
void catalog_lookup_add_routines(struct catalog_lookup *lookup, bool replaying);

/* For state: what the routines of the open transaction, and of a statement that failed, may have
 * done that doing it again on the same backend would double. */
void catalog_lookup_add_rerun(struct catalog_lookup *lookup, const struct plan *failed);

/* Writes the next query, for use outside any transaction. False once there is nothing to ask. */
bool catalog_lookup_ask(struct catalog_lookup *lookup, PGconn *conn, struct buffer *sql);
void catalog_lookup_take(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer);

void catalog_lookup_free(struct catalog_lookup *lookup);
