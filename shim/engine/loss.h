/* Noticing that the link is gone, and keeping the errors that the program would have got. */
#pragma once

#include "engine/connection.h"

/* By the connection's state and the severity, never by the text or the SQLSTATE alone. */
bool loss_shows_in(const struct connection *connection, const PGresult *result);

/* Takes in the server's FATAL, which may have come as a notice. */
void loss_note_farewell(struct connection *connection, const PGresult *fatal);

/* After a failed read: keeps libpq's message, to which later calls add "invalid socket". */
void loss_keep_wording(struct connection *connection);

/* Closes the live connection and keeps its errors, starting with this one, which may be NULL. */
void loss_collect(struct connection *connection, PGresult *first);

/* Closes a replacement that turned out to be of no use. The first loss is the one to show. */
void loss_return_to(struct connection *connection);

/* For a closed connection that the program goes on using: keeps what libpq says to that. */
void loss_renew(struct connection *connection);

void loss_drop_errors(struct connection *connection);

/* The program now knows. */
void loss_tell(struct connection *connection);
void loss_forget(struct connection *connection);
