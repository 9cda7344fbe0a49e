/* PGHEAL_SERIALIZE: the advisory lock that a statement takes before it runs. */
#pragma once

#include "session/session.h"

struct serializer {
    const char *rules;
    struct session *session;
    PGconn *conn; /* tells how to read the text */
};

/* For a request of one statement. prepared is what a REQUEST_EXECUTE runs. Returns a request for
 * free(), or NULL if no rule matches. */
struct request *serialize_lock_for(const struct serializer *serializer,
                                   const struct request *request, const struct plan *plan,
                                   const struct prepared *prepared);

/* For one statement of a string. Returns whether a rule matches. */
bool serialize_add_lock(const struct serializer *serializer, struct sql_lexer statement,
                        struct buffer *sql);
