/* Event loops run on while pgheal waits for a server. Each program in programs/loops.* reads its
 * input as one more task of its loop, and knows nothing of pgheal:
 *
 *     ping        prints "pong", whatever else is going on
 *     connect     opens a connection in place of any other, and prints "ok"
 *     SQL         prints "ok" or "error"
 *     hurry SQL   the same, or after 200 ms gives up, closes the connection and prints "timeout"
 */
#include "drivers/driver.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define C_LOOP(name) "\"$DRIVER_PROGRAMS/loops\" " name " $1"
#define PYTHON_LOOP(python, name) python " tests/drivers/programs/loops.py " name " $1"

static const struct driver loops[] = {
    {"select", C_LOOP("select"), .needs = NULL},
    {"poll", C_LOOP("poll"), .needs = NULL},
    {"epoll_level", C_LOOP("epoll_level"), .needs = NULL},
    {"epoll_edge", C_LOOP("epoll_edge"), .needs = NULL},
    {"libuv", C_LOOP("libuv"), .needs = NULL},
    {"libevent", C_LOOP("libevent"), .needs = NULL},
    {"psycopg_asyncio", PYTHON_LOOP("/usr/bin/python3", "psycopg"), .needs = NULL},
    {"psycopg_uvloop", PYTHON_LOOP("/usr/bin/python3", "psycopg_uvloop"), .needs = NULL},
    {"psycopg_c_asyncio", PYTHON_LOOP("\"$PSYCOPG_C_PYTHON\"", "psycopg"),
     .needs = "PSYCOPG_C_PYTHON"},
    {"psycopg2_asyncio", PYTHON_LOOP("/usr/bin/python3", "psycopg2"), .needs = NULL},
    {"psycopg2_gevent", PYTHON_LOOP("/usr/bin/python3", "psycopg2_gevent"), .needs = NULL},
    {"ruby_threads", "ruby tests/drivers/programs/loops.rb $1", .needs = NULL},
    {"php_stream_select", "php tests/drivers/programs/loops.php $1", .needs = NULL},
    {"dbd_pg_select", "/usr/bin/perl tests/drivers/programs/loops.pl $1",
     .connects_blocking = true},
};

static struct session loop_start(const struct driver *loop, struct server *server)
{
    /* A call that blocks then fails the case, where it would otherwise only be slow. */
    set_policy("TIMEOUT=10min");
    struct session session = session_start(loop, server);
    assert_reply(session, "connect", "ok");
    assert_reply(session, "SET app.tenant = '7'", "ok");
    assert_reply(session, INSERT_TENANT, "ok");
    return session;
}

static void send_server_away(struct session session)
{
    proxy_retarget(session.proxy, 0);
    proxy_cut(session.proxy);
}

static void bring_server_back(struct session session)
{
    proxy_retarget(session.proxy, session.server->port);
}

static void await_attempts(struct session session, unsigned count)
{
    unsigned before = proxy_counts(session.proxy).connections;
    AWAIT(proxy_counts(session.proxy).connections >= before + count);
}

/* The search goes on with no input to wake the loop, and the loop with no server. */
static void assert_loop_outlasts_outage(struct session session)
{
    await_attempts(session, 2);
    session_send(session, "ping");
    assert_string_equal(dialogue_hear(session.program).text, "pong");
    await_attempts(session, 1);
    bring_server_back(session);
    assert_next_reply(session, "ok");
}

static void check_idle_loss(struct session session, const char *sql)
{
    send_server_away(session);
    dialogue_say(session.program, sql);
    assert_loop_outlasts_outage(session);
}

/* More than a socket takes at once, for a program that was told that all had been sent. */
static void check_large_statement(struct session session)
{
    char *sql = NULL;
    REQUIRE(asprintf(&sql, "%s /*%*s*/", INSERT_TENANT, 6 << 20, "") > 0);
    check_idle_loss(session, sql);
    free(sql);
}

/* The FATAL and the end of the link may come in one event, while the loop is waiting. */
static void check_loss_in_flight(struct session session)
{
    struct observer locker = observer_open(session.server);
    observer_query(locker, "BEGIN; LOCK t");
    session_send(session, "SELECT count(*) FROM t");
    server_await_waiting(session.server, "count(*)");
    proxy_retarget(session.proxy, 0);
    server_terminate(session.server);
    observer_close(locker);
    assert_loop_outlasts_outage(session);
}

TEST_ROWS(loop_runs_on_while_a_statement_waits, BLOCKING, loops)
{
    struct session session = loop_start(row, server_shared());
    check_idle_loss(session, INSERT_TENANT);
    check_loss_in_flight(session);
    check_large_statement(session);
    assert_reply(session, INSERT_TENANT, "ok");
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_table(session.server, "7,7,7,7");
    assert_logged("event=healed", 3);
}

TEST_ROWS(loop_runs_on_while_a_connect_waits, BLOCKING, loops)
{
    struct session session = loop_start(row, server_shared());
    if (!row->connects_blocking)
        check_idle_loss(session, "connect");
    /* ruby-pg takes a new look at the descriptor in a connection's first statement. */
    assert_reply(session, "connect", "ok");
    check_idle_loss(session, "INSERT INTO t VALUES (8)");
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_table(session.server, "7,8");
}

TEST_ROWS(loop_times_out_and_its_write_never_runs, BLOCKING, loops)
{
    struct session session = loop_start(row, server_shared());
    send_server_away(session);
    session_send(session, "hurry INSERT INTO t VALUES (8)");
    assert_string_equal(dialogue_hear(session.program).text, "timeout");
    bring_server_back(session);
    assert_reply(session, "connect", "ok");
    assert_reply(session, "INSERT INTO t VALUES (9)", "ok");
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_sends(session.proxy, "VALUES (8)", 0);
    assert_table(session.server, "7,9");
}

static double cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    REQUIRE(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* The share is taken over five seconds of a real outage, so it is left out of the usual run. */
static void waiting_loop_uses_under_two_percent_of_a_cpu(const void *loop)
{
    struct session session = loop_start(loop, server_new());
    server_stop(session.server);
    proxy_await_closed(session.proxy);
    session_send(session, INSERT_TENANT);
    await_attempts(session, 1);

    double before = cpu_seconds(session.program.pid);
    int64_t began = now_ms();
    sleep_ms(5000);
    double seconds = (double)(now_ms() - began) / 1000;
    double percent = 100 * (cpu_seconds(session.program.pid) - before) / seconds;
    printf("%s used %.2f%% of a CPU\n", session.driver->name, percent);
    assert_true(percent < 2);

    server_start(session.server);
    assert_next_reply(session, "ok");
    assert_table(session.server, "7,7");
}

__attribute__((constructor)) static void add_long_cases(void)
{
    for (size_t i = 0; getenv("DRIVERS_LONG") && i < COUNT_OF(loops); i++)
        case_add("waiting_loop_uses_under_two_percent_of_a_cpu", loops[i].name, BLOCKING,
                 waiting_loop_uses_under_two_percent_of_a_cpu, &loops[i]);
}
