/* From a lost connection to either a replacement or an honest error. It never blocks. */
#pragma once

#include "engine/connection.h"

/* Starts on the loss if need be. Ends with the batch restarted on a new backend, or ended. */
enum poll_status recovery_poll(struct connection *connection, struct wait *wait);

/* Starts to look for a backend to take the place of one that still works. If none is found in one
 * pass, the batch goes on where it was. False if the session could not be moved. rerun is for work
 * that the old one has been sent. */
bool recovery_move(struct connection *connection, enum rerun rerun);

/* For a forked child's first use of the link. request may be NULL. */
void recovery_leave_parents_link(struct connection *connection, const struct request *request);

/* The program has made a request during the heal of an idle connection, so it is decided anew. */
void recovery_reconsider(struct connection *connection);

/* Gives up, as when the program has interrupted the wait. */
void recovery_fail(struct connection *connection, enum reason reason);

/* Forgets it, and leaves the batch as it is. */
void recovery_end(struct connection *connection);
