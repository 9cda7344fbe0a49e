/* Ctrl-C and cancels in real drivers, during a heal and after one. */
#include "drivers/driver.h"

#include <signal.h>
#include <string.h>

/* Returns while the program waits, inside a statement, for a server that stays away. */
static struct session start_endless_heal(const char *driver)
{
    set_policy("TIMEOUT=10min");
    struct session session = session_start_as_tenant(driver_named(driver), server_shared());
    proxy_retarget(session.proxy, 0);
    proxy_cut(session.proxy);
    session_send(session, INSERT_TENANT);
    AWAIT(proxy_counts(session.proxy).connections > 3);
    return session;
}

/* psycopg2 waits inside libpq, and psql does so in turns. The others wait by themselves, and cancel
 * or just end, depending on where the signal finds them. */
static const struct {
    const char *name;
    const char *refusal;
} interrupted[] = {
    {"psql", "event=refused"}, {"psycopg2", "reason=interrupted"},
    {"psycopg", NULL},         {"psycopg_asyncio", NULL},
    {"psycopg_c", NULL},       {"ruby_pg", NULL},
};

/* Whether the program then sees the interrupt or the loss differs with the driver's version. */
TEST_ROWS(ctrl_c_ends_the_wait_for_a_server, BLOCKING, interrupted)
{
    struct session session = start_endless_heal(row->name);
    REQUIRE(kill(session.program.pid, SIGINT) == 0);
    struct text reply = session_reply(session);
    assert_true(strcmp(reply.text, "error") == 0 || strcmp(reply.text, "exited") == 0);
    dialogue_finish(session.program);
    if (row->refusal) {
        assert_logged(row->refusal, 1);
        assert_logged("event=refused", 1);
    }
    assert_table(session.server, "7");
}

/* Not ruby-pg, which writes its cancel request itself. */
static const struct {
    const char *name;
} cancelled_through_libpq[] = {{"psycopg2"}, {"psycopg"}, {"psycopg_c"}};

TEST_ROWS(cancel_from_another_thread_ends_the_wait_for_a_server, BLOCKING, cancelled_through_libpq)
{
    struct session session = start_endless_heal(row->name);
    REQUIRE(kill(session.program.pid, SIGUSR1) == 0);
    assert_next_reply(session, "error");
    dialogue_finish(session.program);
    assert_table(session.server, "7");
}

static const struct {
    const char *name;
    int signal; /* on which the program cancels */
} cancelling[] = {
    {"psql", SIGINT},       {"psycopg2", SIGUSR1}, {"psycopg", SIGUSR1},
    {"psycopg_c", SIGUSR1}, {"ruby_pg", SIGUSR1},
};

TEST_ROWS(cancel_after_a_heal_reaches_the_new_backend, BLOCKING, cancelling)
{
    struct session session = session_start_as_tenant(driver_named(row->name), server_shared());
    session_terminate(session);
    session_send(session, "INSERT INTO t SELECT 8 FROM pg_sleep(600)");
    server_await_waiting(session.server, "pg_sleep(600)");

    REQUIRE(kill(session.program.pid, row->signal) == 0);
    assert_next_reply(session, failure_reply(session.driver));
    dialogue_finish(session.program);
    assert_int_equal(proxy_counts(session.proxy).cancels, 1);
    assert_connections(session.proxy, 2);
    assert_table(session.server, "7");
}
