/* Every driver through every kind of loss. */
#include "drivers/catalog.h"

static void assert_healed_once(struct session session, const char *table)
{
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_table(session.server, table);
    assert_int_equal(log_count("event=healed"), 1);
}

TEST_ROWS(idle_loss_is_invisible, BLOCKING, drivers)
{
    struct session session = session_start_as_tenant(row, server_shared());
    session_terminate(session);
    assert_reply(session, INSERT_TENANT, "ok");
    assert_healed_once(session, "7,7");
    assert_connections(session.proxy, 2);
}

TEST_ROWS(statement_waits_out_a_restart, BLOCKING, drivers)
{
    struct session session = session_start_as_tenant(row, server_new());
    server_stop(session.server);
    proxy_await_closed(session.proxy);
    session_send(session, INSERT_TENANT);
    AWAIT(proxy_counts(session.proxy).connections > 1);
    server_start(session.server);

    assert_next_reply(session, "ok");
    assert_healed_once(session, "7,7");
}

TEST_ROWS(read_lost_in_flight_is_answered_once, BLOCKING, drivers)
{
    struct session session = session_start_as_tenant(row, server_shared());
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
    struct session session = session_start_as_tenant(row, server_shared());
    lose_commit(session);
    assert_reply(session, "INSERT INTO t VALUES (8)", failure_reply(row));
    if (row->keeps_its_handle)
        assert_reply(session, "SHOW app.tenant", "7 ok");
    dialogue_finish(session.program);
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
    assert_sends(session.proxy, "VALUES (8)", 1);
    assert_table(session.server, "7,8");
}

/* Under this policy pgheal sends a COMMIT for a driver that sends none. */
TEST_ROWS(exact_policy_resolves_a_lost_commit, BLOCKING, drivers)
{
    set_policy("RETRY=exact");
    struct session session = session_start_as_tenant(row, server_shared());
    lose_completion(session.proxy, "COMMIT");
    assert_reply(session, "INSERT INTO t VALUES (8)", "ok");
    assert_int_equal(proxy_counts(session.proxy).faults, 1);
    assert_reply(session, INSERT_TENANT, "ok");
    assert_healed_once(session, "7,7,8");
}
