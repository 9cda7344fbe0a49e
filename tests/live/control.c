/* The controls: with pgheal off, each fault that the other tests use does break a program. */
#include "support/case.h"

#include <stdlib.h>

static struct scene open_unprotected(struct server *server)
{
    setenv("PGHEAL", "off", 1);
    return scene_open(server);
}

TEST(terminated_backend_breaks_an_unprotected_program, BOTH_FACES)
{
    struct scene scene = open_unprotected(server_shared());
    assert_rows(client_query_with(scene.client, "VALUES ($1, 'b'), ('c', 'd')", PARAMETERS("a")),
                "a|b,c|d");
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "");
    assert_connections(scene.proxy, 1);
    assert_true(client_reset(scene.client));
    assert_yields(scene.client, "SELECT 1", "1");
    assert_int_equal(log_count(""), 0);
}

static const struct {
    const char *name;
    struct fault fault;
    const char *table;
} faults[] = {
    {"request_dropped", {TO_SERVER, CUT_BEFORE, .text = "INSERT"}, ""},
    {"request_halved", {TO_SERVER, CUT_MIDWAY, .text = "INSERT"}, ""},
    {"request_delivered", {TO_SERVER, CUT_AFTER, .text = "INSERT"}, "1"},
    {"request_answered", {TO_SERVER, CUT_WHEN_ANSWERED, .text = "INSERT"}, "1"},
    {"request_late", {TO_SERVER, CUT_AND_HOLD, .text = "INSERT"}, "1"},
    {"reply_dropped", {TO_CLIENT, CUT_BEFORE, .after_request = "INSERT"}, "1"},
    {"reply_halved", {TO_CLIENT, CUT_MIDWAY, .type = 'C'}, "1"},
    {"second_reply_dropped", {TO_CLIENT, CUT_BEFORE, .skip = 1}, "1"},
};

TEST_ROWS(cut_link_breaks_an_unprotected_program, BOTH_FACES, faults)
{
    struct scene scene = open_unprotected(server_shared());
    proxy_arm(scene.proxy, row->fault);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    if (row->fault.effect == CUT_AND_HOLD) {
        AWAIT(proxy_counts(scene.proxy).held == 1);
        assert_table(scene.server, "");
        proxy_release(scene.proxy);
    }
    server_await(scene.server, "SELECT count(*) = 0 FROM pg_stat_activity WHERE client_port > 0");
    assert_table(scene.server, row->table);
    assert_sends(scene.proxy, "INSERT", 1);
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
}

TEST(crash_and_failover_break_an_unprotected_program, BLOCKING)
{
    struct scene scene = open_unprotected(server_new());
    struct server *standby = server_new_standby(scene.server);
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    server_await_replay(standby, scene.server);
    server_crash(scene.server);
    server_promote(standby);
    proxy_retarget(scene.proxy, standby->port);
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_true(client_reset(scene.client));
    assert_runs(scene.client, "INSERT INTO t VALUES (3)");
    assert_table(standby, "1,3");
}

TEST(unprotected_reset_falls_back_to_clear_text, BLOCKING)
{
    struct server *server = server_new();
    server_enable_tls(server);
    struct scene scene = open_unprotected(server);
    assert_true(PQsslInUse(scene.client->conn));
    assert_int_equal(proxy_counts(scene.proxy).clear_logins, 0);
    server_configure(server, "ssl = off");
    server_restart(server);
    assert_true(client_reset(scene.client));
    assert_int_equal(proxy_counts(scene.proxy).clear_logins, 1);
}
