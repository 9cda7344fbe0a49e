/* Connects that may fail or wait, and a stand-in for a server that turns logins away. */
#pragma once

#include "support/case.h"

/* Over the case's face. Returns the handle whether or not it is up. */
PGconn *try_connect(const char *conninfo);

/* The same on another thread. */
struct connecting *connecting_start(const char *conninfo);
/* Returns once it has come back to this proxy more than once, and is still waiting. */
void connecting_await_retries(const struct connecting *connecting, struct proxy *proxy);
PGconn *connecting_end(struct connecting *connecting);

/* A client for a handle that must be up. */
struct client *client_of(PGconn *conn);

/* A proxy to the server, through which this process has connected once. */
struct proxy *known_proxy(const struct server *server);

/* Returns a port where every login gets this FATAL. */
int refuser_start(const char *sqlstate, const char *message);

/* The same with any one message for an answer. Each "|" in its body stands for a zero byte. */
int responder_start(char type, const char *body);
