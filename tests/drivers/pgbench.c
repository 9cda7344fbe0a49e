/* pgbench in each of its protocols. Its script stops midway until the test lets it go on. */
#include "drivers/driver.h"

#include <stdlib.h>
#include <string.h>

static const char script[] = "SET app.tenant = '7';\n"
                             "INSERT INTO t VALUES (1);\n"
                             "\\shell echo paused && read line\n"
                             "SELECT 'tenant-' || current_setting('app.tenant');\n"
                             "INSERT INTO t SELECT current_setting('app.tenant')::int;\n";

#define PGBENCH(protocol)                                                                          \
    "pgbench -n -t 1 -f \"$SCRIPT\" -M " protocol " -h 127.0.0.1 -U postgres -p $1 postgres"

static const struct driver protocols[] = {
    {"pgbench_simple", PGBENCH("simple"), .exits_on_loss = true},
    {"pgbench_extended", PGBENCH("extended"), .exits_on_loss = true},
    {"pgbench_prepared", PGBENCH("prepared"), .exits_on_loss = true},
};

static struct session run_until_pause(const struct driver *driver, struct server *server)
{
    struct text path = scratch_path("script.sql");
    file_write(path.text, "w", script);
    setenv("SCRIPT", path.text, 1);

    struct session session = session_start(driver, server);
    for (;;) {
        struct text line = dialogue_hear(session.program);
        assert_string_not_equal(line.text, "exited");
        if (strcmp(line.text, "paused") == 0)
            return session;
    }
}

static void assert_finishes_healed(struct session session)
{
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_table(session.server, "1,7");
    assert_int_equal(log_count("event=healed"), 1);
}

TEST_ROWS(pgbench_misses_an_idle_loss, BLOCKING, protocols)
{
    struct session session = run_until_pause(row, server_shared());
    session_terminate(session);
    session_send(session, "go on");
    assert_finishes_healed(session);
}

TEST_ROWS(pgbench_waits_out_a_restart, BLOCKING, protocols)
{
    struct session session = run_until_pause(row, server_new());
    unsigned connections = proxy_counts(session.proxy).connections;
    server_stop(session.server);
    proxy_await_closed(session.proxy);
    session_send(session, "go on");
    AWAIT(proxy_counts(session.proxy).connections > connections);
    server_start(session.server);
    assert_finishes_healed(session);
}

TEST_ROWS(pgbench_gets_a_read_lost_in_flight, BLOCKING, protocols)
{
    struct session session = run_until_pause(row, server_shared());
    lose_row(session.proxy, "tenant-7");
    session_send(session, "go on");
    assert_finishes_healed(session);
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
}

TEST_ROWS(pgbench_reports_a_write_lost_in_flight, BLOCKING, protocols)
{
    struct session session = run_until_pause(row, server_shared());
    lose_completion(session.proxy, "INSERT 0 1");
    session_send(session, "go on");
    assert_int_equal(dialogue_finish(session.program), 2);
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
    assert_table(session.server, "1,7");
}
