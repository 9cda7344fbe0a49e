/* The SQL that a request runs, whether it came with the request or was prepared before. */
#pragma once

#include "session/session.h"

struct source {
    const struct request *request;
    const struct prepared *prepared; /* NULL unless the request executes one */
    struct sql_lexer text;           /* ends with a terminator */
};

/* prepared is the first statement that the request uses, or NULL. conn tells how to read the text.
 * False if it runs no SQL, or that was not kept. */
bool source_find(struct source *source, const struct libpq *pq, PGconn *conn,
                 const struct request *request, const struct prepared *prepared);

/* Whether the text, if it were sent now, would mean what it does. */
bool source_can_be_sent(const struct source *source, struct session *session, PGconn *conn);

/* A request for free() with other SQL and the same parameters. NULL without memory. */
struct request *source_with_text(const struct source *source, const char *sql);
