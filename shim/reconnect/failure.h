/* Why a connect failed. libpq tells nothing but a message, in the user's language, with a line or
 * more for each of its tries. Under PQERRORS_VERBOSE the server's SQLSTATE is in it. */
#pragma once

#include "libpq/copy.h"

enum failure {
    FAILURE_NO_ANSWER,   /* also from a pooler that cannot reach its server */
    FAILURE_NOT_NOW,     /* the server is starting, stopping or recovering */
    FAILURE_FULL,        /* perhaps only for this role or database */
    FAILURE_WRONG_KIND,  /* not what target_session_attrs asks for */
    FAILURE_NO_TLS,      /* the server offers none, and the options demand it */
    FAILURE_DISTRUST,    /* libpq objects to a certificate or an option, or lacks a descriptor */
    FAILURE_REFUSED,     /* the login, so that trying again is of no use */
    FAILURE_UNEXPLAINED, /* the server's words, with no SQLSTATE to go by */
};

enum failure failure_of(const struct libpq *pq, const PGconn *conn);

/* The same from the message alone. login_names are the role and the database, ended by NULL, if a
 * password was sent; otherwise the list is empty. */
enum failure failure_in(const char *message, const char *const *login_names);

/* Whether libpq got as far as looking for the host, and so took no offence at the options. */
bool failure_concerns_host(const struct libpq *pq, const PGconn *conn);

/* Whether each host let the login complete. One that does not leaves a hint or its own error. */
bool failure_met_every_host(const struct libpq *pq, const PGconn *conn);

/* Takes out of a message, in place, what PQERRORS_VERBOSE has added. */
void failure_make_plain(char *message);
