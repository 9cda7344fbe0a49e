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
    bool connects_blocking; /* although its statements are asynchronous */
    bool keeps_its_handle;  /* after a reported loss, so that its next statement is healed */
};

struct session {
    const struct driver *driver;
    struct server *server;
    struct proxy *proxy;
    struct dialogue program;
};

/* One of those in catalog.h. */
const struct driver *driver_named(const char *name);
/* Makes its command ready to run, or skips the case. */
void driver_prepare(const struct driver *driver);
/* How the driver's program replies to a statement that a loss or a cancel ended. */
const char *failure_reply(const struct driver *driver);

#define INSERT_TENANT "INSERT INTO t SELECT current_setting('app.tenant')::int"

/* Starts the driver's program behind a new proxy. */
struct session session_start(const struct driver *driver, struct server *server);
/* Also sets the tenant to 7 and inserts it. A driver that reconnected by itself would lose it. */
struct session session_start_as_tenant(const struct driver *driver, struct server *server);
void session_send(struct session session, const char *sql);
/* Terminates the backend, and returns once the program's socket shows it. */
void session_terminate(struct session session);

/* A reply is the rows and the last word, as "1 2 ok", "error" or "exited". */
struct text session_reply(struct session session);
#define assert_next_reply(session, expected) check_next_reply(HERE, session, expected)
#define assert_reply(session, sql, expected)                                                       \
    (session_send(session, sql), assert_next_reply(session, expected))
void check_next_reply(const char *file, int line, struct session session, const char *expected);

/* These strike the statement's execution, also with a driver that prepares it first. */
void lose_row(struct proxy *proxy, const char *value);
void lose_completion(struct proxy *proxy, const char *tag);

/* Makes psql, pgbench and the like those of the server's version. */
void use_server_programs(void);
