/* Drives one of pgheal's own connects through libpq, up to the end of the login. */
#pragma once

#include "base/wait.h"
#include "reconnect/auth_hooks.h"

struct login {
    const struct libpq *pq;
    PGconn *handle; /* the program's */
    /* Up to version 17, a server that is shutting down waits for a client that has connected and
     * sent no startup packet. Since the program may be slow to poll again, a login that lingers
     * blocks for a moment to get that packet out. */
    bool lingers;
    bool is_reset; /* its success is to fire PGEVT_CONNRESET */

    PGconn *conn;
    short events; /* to wait for on its socket */
    int64_t lingers_until;
    bool limits_handshake;
    struct auth_relay relay;
};

/* Connects a candidate. NULL without memory. */
PGconn *login_start(struct login *login, const char *conninfo);

/* Connects the handle itself again. */
void login_restart(struct login *login);

/* Safe to call early. */
enum poll_status login_poll(struct login *login);

/* Whether the host has yet to accept the connection. */
bool login_is_dialing(const struct login *login);

/* Frees the candidate. */
void login_finish(struct login *login);

/* Makes libpq find a connection closed, whether it is up, connecting or has failed. */
void login_cut(const struct libpq *pq, PGconn *conn);

/* Both are false for a server before version 14, which does not say. */
bool login_reached_primary(const struct libpq *pq, const PGconn *conn);
bool login_reached_standby(const struct libpq *pq, const PGconn *conn);
