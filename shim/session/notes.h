/* What the engine learns about a session from elsewhere than the plan of a statement. */
#pragma once

#include "session/session.h"

/* The session may hold these, of enum sql_state, and the server cannot be asked. */
void session_hold(struct session *session, unsigned states);

/* dialect is the one in force outside any transaction; NULL stands for a lack of memory. */
void session_note_dialect(struct session *session, const struct dialect *dialect);
void session_doubt_lexing(struct session *session);

/* path may be NULL. */
void session_note_default_path(struct session *session, const char *path);

/* The program has called a function by libpq's fast path, as for a large object. */
void session_note_function_call(struct session *session);

/* A statement has called this routine by name. */
void session_note_call(struct session *session, struct routine *routine);

/* The server may have set or written what is not on record. */
void session_note_misread(struct session *session);

/* The commit that ends a batch has failed. */
void session_abort_transaction(struct session *session);

/* The transaction may or may not have committed, with all that it did to the session. */
void session_commit_in_doubt(struct session *session);

/* The opener may not give the transaction's modes. */
void session_doubt_modes(struct session *session);

/* The program is about to roll back a lost transaction, so an empty one will do in its place. */
void session_empty_transaction(struct session *session);

/* PQreset has given it a backend on which nothing has run. */
void session_note_reset(struct session *session);
