/* Keeps cancel handles pointed at the connection's current backend, and counts their use. */
#pragma once

#include "libpq/copy.h"

/* Shared by a connection and its handles, any of which may be the last to go. */
struct canceller;

struct canceller *canceller_create(const struct libpq *pq);
void canceller_release(struct canceller *canceller);

/* Safe in a signal handler. Returns whether there is a backend to send the request to. */
bool canceller_note_request(struct canceller *canceller);
unsigned canceller_requests(const struct canceller *canceller);

/* While suspended, a cancel only ends the wait for a server. */
void canceller_suspend(struct canceller *canceller, bool suspended);
void canceller_redirect(struct canceller *canceller, PGconn *conn);

/* What pgheal knows about one PGcancel or PGcancelConn of the program's. */
struct ticket;

struct ticket *ticket_find(const void *handle);
const struct libpq *ticket_libpq(const struct ticket *ticket);

PGcancel *cancel_create(struct canceller *canceller, PGconn *conn);
int cancel_send(struct ticket *ticket, char *error, int size);
void cancel_free(struct ticket *ticket);

PGcancelConn *cancel_conn_create(struct canceller *canceller, PGconn *conn);

/* These two give the object to pass to libpq, or NULL if the cancel has already done its work. */
PGcancelConn *cancel_conn_start(struct ticket *ticket);
PGcancelConn *cancel_conn_in_use(const struct ticket *ticket);

/* For a program that waits before it polls such a cancel: a descriptor that is always ready. */
int cancel_conn_idle_socket(struct ticket *ticket);

void cancel_conn_reset(struct ticket *ticket);
void cancel_conn_finish(struct ticket *ticket);
