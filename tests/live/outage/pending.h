/* Statements that are left waiting while a test changes the world around them. */
#pragma once

#include "support/case.h"

/* Runs the statement on another thread. The client is not to be used until pending_reply. */
struct pending *pending_query(struct client *client, const char *sql);
bool pending_is_done(const struct pending *pending);
/* Waits for the end. */
struct reply pending_reply(struct pending *pending);

/* Returns once pgheal has come back to this proxy more than once, and is still waiting. */
void pending_await_retries(const struct pending *pending, struct proxy *proxy);

/* Until the gate is opened, a statement waits in GATE. */
#define GATE "pg_advisory_xact_lock_shared(4242)"
struct observer gate_close(const struct server *server);
void gate_open(struct observer gate);

/* Returns once this many backends are waiting for a lock. */
void await_lock_waiters(const struct server *server, unsigned count);
/* Ends the client, and returns once nothing that it sent can take effect any more. */
void finish_and_settle(struct client *client, const struct server *server);
