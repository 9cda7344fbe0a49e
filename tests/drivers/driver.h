/* The drivers under test. Each has a small program in programs/ that knows nothing of pgheal: it
 * reads a statement a line, prints the first column of the rows, and then "ok" or "error". */
#pragma once

#include "support/case.h"
#include "support/dialogue.h"

struct driver {
    const char *name;
    const char *command;    /* for sh, with the port in $1 */
    const char *suffix;     /* follows each statement */
    const char *needs;      /* the case is skipped unless this variable is set */
    bool uses_transactions; /* wraps each statement in BEGIN and COMMIT */
    bool exits_on_loss;
};

struct session {
    const struct driver *driver;
    struct server *server;
    struct proxy *proxy;
    struct dialogue program;
};

/* Starts the driver's program behind a new proxy. */
struct session session_start(const struct driver *driver, struct server *server);
void session_send(struct session session, const char *sql);
/* The rows and the last word, as "1 2 ok", "error" or "exited". */
struct text session_reply(struct session session);
/* Terminates the backend, and returns once the program's socket shows it. */
void session_terminate(struct session session);

#define assert_reply(session, sql, expected) check_session(HERE, session, sql, expected)
void check_session(const char *file, int line, struct session session, const char *sql,
                   const char *expected);

/* These strike the statement's execution, also with a driver that prepares it first. */
void lose_row(struct proxy *proxy, const char *value);
void lose_completion(struct proxy *proxy, const char *tag);

/* Makes psql, pgbench and the like those of the server's version. */
void use_server_programs(void);
