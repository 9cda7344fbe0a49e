/* Live tests. A file of TESTs is a whole cmocka program: main comes from the runner.
 *
 *     TEST(idle_loss_is_invisible, BOTH_FACES)
 *     {
 *         set_policy("RETRY=unsent TIMEOUT=1s");
 *         struct scene scene = scene_open(server_shared());
 *         scene_terminate(scene);
 *         assert_runs(scene.client, "INSERT INTO t VALUES (1)");
 *         assert_table(scene.server, "1");
 *     }
 *
 * Each case runs in a new process with $LIBPGHEAL preloaded and no PG* variable set, and need
 * release nothing. It fails if a fault that it armed never struck. cmocka's assertions work on any
 * thread. Arguments choose cases by shell pattern: `build/tests/live/decision 'idle_loss*'`. With
 * TEST_VERBOSE=1, passing cases show their output.
 */
#pragma once

#include "support/client.h"
#include "support/observer.h"
#include "support/process.h"
#include "support/proxy.h"
#include "support/server.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name, faces)                                                                          \
    static void name(const void *row);                                                             \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        case_add(#name, NULL, faces, name, NULL);                                                  \
    }                                                                                              \
    static void name(__attribute__((unused)) const void *row)

/* One case for each element of an array of structs that have a "name". The body sees it as row. */
#define TEST_ROWS(test, faces, rows)                                                               \
    static void test(const __typeof__((rows)[0]) *row);                                            \
    static void run_##test(const void *row)                                                        \
    {                                                                                              \
        test(row);                                                                                 \
    }                                                                                              \
    __attribute__((constructor)) static void add_##test(void)                                      \
    {                                                                                              \
        for (size_t i = 0; i < COUNT_OF(rows); i++)                                                \
            case_add(#test, (rows)[i].name, faces, run_##test, &(rows)[i]);                        \
    }                                                                                              \
    static void test(const __typeof__((rows)[0]) *row)

void case_add(const char *test, const char *row_name, enum face faces, void (*run)(const void *),
              const void *row);
_Noreturn void case_skip(const char *reason);
/* A case is ended after two minutes, by SIGALRM, unless it asks for longer. */
void case_allow_seconds(unsigned seconds);

/* Sets PGHEAL_RETRY and so on from "RETRY=always TIMEOUT=1s". Call it before the first client
 * connects. For a value with spaces, use setenv. */
void set_policy(const char *settings);
/* How many lines that pgheal logged to stderr hold the text. */
unsigned log_count(const char *text);

/* The usual arrangement: a client that reaches a server through a proxy. */
struct scene {
    struct server *server;
    struct proxy *proxy;
    struct client *client;
};

struct scene scene_open(struct server *server);
/* On the shared server, under a policy for set_policy, after a script for assert_script. */
struct scene scene_after(const char *policy, const char *script);
/* A new client that has run such a script. */
struct client *client_after(const char *conninfo, const char *script);
/* Terminates the client's backend, and returns once the client's socket shows it. */
void scene_terminate(struct scene scene);
/* The next request that holds the text is not carried out, and is answered by FATAL 57P01. */
void scene_terminate_at(struct scene scene, const char *text);

/* Both end the backend and send a statement. culprit may be NULL. */
void assert_heals(struct scene scene);
void assert_refused(struct scene scene, const char *reason, const char *culprit);

/* What the story returns in a child process, which must succeed. Call it before this process has
 * a proxy or a client. */
struct text story_in_child(struct text (*story)(const void *), const void *row);
/* The same with PGHEAL=off. */
struct text story_unprotected(struct text (*story)(const void *), const void *row);

/* A comment by which the proxy tells the program's statement from those of pgheal. */
#define MARK "/* mark */"

#define HERE __FILE__, __LINE__

#define assert_ok(reply) check_reply(HERE, reply, NULL)
#define assert_rows(reply, rows) check_reply(HERE, reply, rows)
/* An ordinary error, which leaves the connection good. */
#define assert_error(reply, sqlstate) check_error(HERE, reply, sqlstate)
/* An error with a message, and CONNECTION_BAD. */
#define assert_loss(reply) check_loss(HERE, reply)
/* For a promise of "restored or refused". Evaluates to whether the rows came. */
#define assert_rows_or_loss(reply, rows) check_rows_or_loss(HERE, reply, rows)

#define assert_runs(client, sql) assert_ok(client_query(client, sql))
#define assert_yields(client, sql, rows) assert_rows(client_query(client, sql), rows)
#define assert_lost(client, sql) assert_loss(client_query(client, sql))
/* Sends each line by itself. One that starts with "!" must end in an ordinary error. */
#define assert_script(client, script) check_script(HERE, client, script)

#define assert_server(server, sql, rows) check_server(HERE, server, sql, rows)
#define assert_table(server, rows) assert_server(server, "SELECT v FROM public.t ORDER BY v", rows)
#define assert_connections(proxy, count) assert_int_equal(proxy_counts(proxy).connections, count)
#define assert_sends(proxy, text, count) assert_int_equal(proxy_sends(proxy, text), count)
#define assert_logged(text, count) assert_int_equal(log_count(text), count)

void check_reply(const char *file, int line, struct reply reply, const char *rows);
void check_error(const char *file, int line, struct reply reply, const char *sqlstate);
void check_loss(const char *file, int line, struct reply reply);
bool check_rows_or_loss(const char *file, int line, struct reply reply, const char *rows);
void check_script(const char *file, int line, struct client *client, const char *script);
void check_server(const char *file, int line, const struct server *server, const char *sql,
                  const char *rows);
