/* Throwaway PostgreSQL servers, of the version in $PG_BINDIR or else the newest installed.
 * Each trusts everyone on loopback, and has the table t(v int) and the login role "tenant". */
#pragma once

#include "support/check.h"

#include <sys/types.h>

struct server {
    char directory[256]; /* the data, the Unix socket, and the log in "server.log" */
    char conninfo[128];  /* host, port, user and dbname */
    int port;
    int version;                   /* such as 15 */
    pid_t pid;                     /* 0 while stopped */
    const char *network_namespace; /* may be set while stopped */
};

/* The running server that a program's cases share, emptied for this case. Do not stop or configure
 * it. Roles and databases that a case makes stay. */
struct server *server_shared(void);

/* Running servers of the caller's own. Those from server_new are copies of one cluster, so they
 * have the same system identifier as each other and as the shared one. */
struct server *server_new(void);
struct server *server_new_cluster(void);
/* Returns once it streams. Its application_name on the primary is "standby". */
struct server *server_new_standby(struct server *primary);

/* Each returns when it is done: the server takes connections, or all its processes are gone. */
void server_start(struct server *server);
void server_stop(struct server *server);
void server_restart(struct server *server);
/* Immediate shutdown: WAL that was not written is lost, and the next start recovers. */
void server_crash(struct server *server);
void server_promote(struct server *standby);
/* Makes a stopped server a standby of primary from its next start. */
void server_follow(struct server *server, const struct server *primary);
/* Returns once the standby has replayed all that the primary has written. */
void server_await_replay(struct server *standby, struct server *primary);

/* These three are in force on return, or from the next start for a stopped server. */
void server_configure(struct server *server, const char *lines);
/* Replaces the rules for TCP clients, such as "host all all 127.0.0.1/32 md5". */
void server_set_hba(struct server *server, const char *lines);
/* Self-signed for "localhost"; the certificate is "server.crt" in the directory. */
void server_enable_tls(struct server *server);

/* Terminates every client backend but the observers', and returns once their sockets are closed. */
void server_terminate(struct server *server);

/* The path of one of the server's programs, such as "pgbench". */
struct text server_program(const char *name);

/* For the runner: lets the processes that this one starts find the server with server_shared. */
void server_share(const struct server *server);
