/* A superuser's view of a server. It speaks the protocol itself, on the Unix socket, so pgheal
 * never sees it: it reads no policy, logs nothing and is never healed. */
#pragma once

#include "support/server.h"

struct observer {
    int socket;
};

/* False if the server takes no connections now. */
bool observer_try_open(struct observer *observer, const struct server *server);
struct observer observer_open(const struct server *server);
/* All rows, as "a|b,c|d"; NULL is empty. An error fails the test. */
struct text observer_query(struct observer observer, const char *sql);
void observer_close(struct observer observer);

/* The same on a connection made for this one query. */
struct text server_query(const struct server *server, const char *sql);
/* Returns once the query gives "t". */
void server_await(const struct server *server, const char *sql);
/* Returns once a client's statement that holds this text is sleeping or waiting for a lock. */
void server_await_waiting(const struct server *server, const char *text);
