/* Every driver through every kind of loss. */
#include "drivers/driver.h"

#include <signal.h>

#define PROGRAMS "tests/drivers/programs/"
#define PYTHON(name) "/usr/bin/python3 " PROGRAMS "statements.py " name " $1"
#define PYTHON_C(name) "\"$PSYCOPG_C_PYTHON\" " PROGRAMS "statements.py " name " $1"

#define PSQL                                                                                       \
    "psql", "psql -XAtq -h 127.0.0.1 -U postgres -p $1",                                           \
        .exits_on_loss = true,                                                                     \
        .suffix = ";\n\\if :ERROR\n\\echo error\n\\else\n\\echo ok\n\\endif"
#define PSYCOPG2 "psycopg2", PYTHON("psycopg2"), .uses_transactions = true
#define PSYCOPG "psycopg", PYTHON("psycopg"), .uses_transactions = false
#define PSYCOPG_C "psycopg_c", PYTHON_C("psycopg_c"), .needs = "PSYCOPG_C_PYTHON"
#define ACTIVE_RECORD                                                                              \
    "active_record", "ruby " PROGRAMS "statements.rb active_record $1", .uses_transactions = false

static const struct driver drivers[] = {
    {PSQL},
    {PSYCOPG2},
    {PSYCOPG},
    {"psycopg_asyncio", PYTHON("psycopg_asyncio"), .uses_transactions = true},
    {PSYCOPG_C},
    {"psycopg_c_asyncio", PYTHON_C("psycopg_c_asyncio"), .needs = "PSYCOPG_C_PYTHON",
     .uses_transactions = true},
    {"django", PYTHON("django"), .uses_transactions = false},
    {"sqlalchemy", PYTHON("sqlalchemy"), .uses_transactions = true},
    {"php_pgsql", "php " PROGRAMS "statements.php pgsql $1", .uses_transactions = false},
    {"php_pdo", "php " PROGRAMS "statements.php pdo $1", .uses_transactions = false},
    {"ruby_pg", "ruby " PROGRAMS "statements.rb pg $1", .uses_transactions = false},
    {ACTIVE_RECORD},
    {"dbd_pg", "/usr/bin/perl " PROGRAMS "statements.pl $1", .uses_transactions = false},
    {"libpqxx", "\"$DRIVER_PROGRAMS/pqxx\" $1", .uses_transactions = true},
    {"psqlodbc", "\"$DRIVER_PROGRAMS/odbc\" $1", .uses_transactions = false},
};

#define INSERT_TENANT "INSERT INTO t SELECT current_setting('app.tenant')::int"

/* A driver that reconnected by itself would lose the setting. */
static struct session start_as_tenant(const struct driver *driver, struct server *server)
{
    struct session session = session_start(driver, server);
    assert_reply(session, "SET app.tenant = '7'", "ok");
    assert_reply(session, INSERT_TENANT, "ok");
    return session;
}

static void assert_healed_once(struct session session, const char *table)
{
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_table(session.server, table);
    assert_int_equal(log_count("event=healed"), 1);
}

TEST_ROWS(idle_loss_is_invisible, BLOCKING, drivers)
{
    struct session session = start_as_tenant(row, server_shared());
    session_terminate(session);
    assert_reply(session, INSERT_TENANT, "ok");
    assert_healed_once(session, "7,7");
    assert_connections(session.proxy, 2);
}

TEST_ROWS(statement_waits_out_a_restart, BLOCKING, drivers)
{
    struct session session = start_as_tenant(row, server_new());
    server_stop(session.server);
    proxy_await_closed(session.proxy);
    session_send(session, INSERT_TENANT);
    AWAIT(proxy_counts(session.proxy).connections > 1);
    server_start(session.server);

    struct text reply = session_reply(session);
    assert_string_equal(reply.text, "ok");
    assert_healed_once(session, "7,7");
}

TEST_ROWS(read_lost_in_flight_is_answered_once, BLOCKING, drivers)
{
    struct session session = start_as_tenant(row, server_shared());
    lose_row(session.proxy, "tenant-7");
    assert_reply(session, "SELECT 'tenant-' || current_setting('app.tenant')", "tenant-7 ok");
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
    assert_reply(session, INSERT_TENANT, "ok");
    assert_healed_once(session, "7,7");
    assert_connections(session.proxy, 2);
}

static void lose_commit(struct session session)
{
    lose_completion(session.proxy, session.driver->uses_transactions ? "COMMIT" : "INSERT 0 1");
}

TEST_ROWS(write_lost_in_flight_is_reported_and_not_doubled, BLOCKING, drivers)
{
    struct session session = start_as_tenant(row, server_shared());
    lose_commit(session);
    assert_reply(session, "INSERT INTO t VALUES (8)", row->exits_on_loss ? "exited" : "error");
    dialogue_finish(session.program);
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
    assert_sends(session.proxy, "VALUES (8)", 1);
    assert_table(session.server, "7,8");
}

/* Under this policy pgheal sends a COMMIT for a driver that sends none. */
TEST_ROWS(exact_policy_resolves_a_lost_commit, BLOCKING, drivers)
{
    set_policy("RETRY=exact");
    struct session session = start_as_tenant(row, server_shared());
    lose_completion(session.proxy, "COMMIT");
    assert_reply(session, "INSERT INTO t VALUES (8)", "ok");
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
    assert_reply(session, INSERT_TENANT, "ok");
    assert_healed_once(session, "7,7,8");
}

static const struct driver interactive[] = {{PSQL}, {PSYCOPG2}, {PSYCOPG}, {PSYCOPG_C}};

TEST_ROWS(ctrl_c_ends_the_wait_for_a_server, BLOCKING, interactive)
{
    set_policy("TIMEOUT=10min");
    struct session session = start_as_tenant(row, server_shared());
    proxy_retarget(session.proxy, 0);
    session_terminate(session);
    session_send(session, INSERT_TENANT);
    AWAIT(proxy_counts(session.proxy).connections > 3);

    REQUIRE(kill(session.program.pid, SIGINT) == 0);
    AWAIT(!process_is_alive(session.program.pid));
    /* psql's status for a lost connection; Python ends itself by the signal. */
    assert_int_equal(dialogue_finish(session.program), row->exits_on_loss ? 2 : 128 + SIGINT);
    assert_table(session.server, "7");
}

static const struct driver forking[] = {{ACTIVE_RECORD}};

TEST_ROWS(child_that_discards_the_connection_spares_its_parent, BLOCKING, forking)
{
    struct session session = start_as_tenant(row, server_shared());
    for (unsigned heals = 0; heals < 2; heals++) {
        assert_reply(session, "BEGIN", "ok");
        assert_reply(session, INSERT_TENANT, "ok");
        assert_reply(session, "fork", "ok");
        assert_reply(session, "COMMIT", "ok");
        assert_connections(session.proxy, heals + 1);
        session_terminate(session);
    }
    assert_table(session.server, "7,7,7");
}
