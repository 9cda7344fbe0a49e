/* Which host a session heals onto, with a real primary and a streaming standby. */
#include "live/outage/pending.h"
#include "support/newer.h"

#include <signal.h>
#include <stdlib.h>

/* The standby is behind a proxy, so that attempts on it can be counted. */
struct pair {
    struct server *primary;
    struct server *standby;
    struct proxy *to_standby;
};

static struct pair pair_new(void)
{
    struct server *primary = server_new();
    struct server *standby = server_new_standby(primary);
    return (struct pair){primary, standby, proxy_start(standby->port)};
}

static struct client *connect_to_both(int first_port, int second_port, const char *options)
{
    struct client *client =
        client_connect("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres dbname=postgres %s",
                       first_port, second_port, options);
    assert_runs(client, "SET app.tenant = 'blue'");
    return client;
}

static struct client *connect_to_pair(struct pair pair)
{
    return connect_to_both(pair.primary->port, proxy_port(pair.to_standby), "");
}

static void assert_session_is_on(struct client *client, const struct server *server)
{
    assert_yields(client, "SELECT current_setting('port'), current_setting('app.tenant')",
                  text_of("%d|blue", server->port).text);
}

TEST(crash_of_another_backend_is_invisible, BLOCKING | PIPELINED)
{
    struct scene scene = scene_open(server_new());
    assert_runs(scene.client, "SET app.tenant = 'blue'");
    struct text victim = observer_query(observer_open(scene.server), "SELECT pg_backend_pid()");
    REQUIRE(kill((pid_t)strtol(victim.text, NULL, 10), SIGKILL) == 0);
    proxy_await_closed(scene.proxy);
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    assert_session_is_on(scene.client, scene.server);
    assert_table(scene.server, "1");
    assert_string_equal(scene.client->notices.text, "");
}

TEST(session_waits_for_the_promotion_and_follows_it, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    struct client *client = connect_to_pair(pair);
    assert_ok(client_prepare(client, "add", "INSERT INTO t VALUES ($1)"));
    assert_ok(client_execute(client, "add", PARAMETERS("1")));
    struct client *midway = connect_to_pair(pair);
    assert_runs(midway, "BEGIN; INSERT INTO t VALUES (8)");
    /* A commit well after the session's, which a loaded machine dates too loosely to recognise. */
    server_query(pair.primary, "SELECT pg_sleep(0.5), pg_logical_emit_message(true, '', '')");
    server_stop(pair.primary);

    struct pending *read = pending_query(client, "SELECT pg_is_in_recovery()");
    pending_await_retries(read, pair.to_standby);
    server_promote(pair.standby);
    assert_rows(pending_reply(read), "f");
    assert_ok(client_execute(client, "add", PARAMETERS("2")));
    assert_session_is_on(client, pair.standby);
    assert_string_equal(PQport(client->conn), text_of("%d", proxy_port(pair.to_standby)).text);

    assert_lost(midway, "INSERT INTO t VALUES (9)");
    assert_false(client_query(midway, "COMMIT").ok);
    assert_session_is_on(midway, pair.standby);
    assert_table(pair.standby, "1,2");
}

TEST(standby_is_no_substitute_for_a_primary, BLOCKING | PIPELINED)
{
    set_policy("TIMEOUT=2s");
    struct pair pair = pair_new();
    struct client *client = connect_to_pair(pair);
    server_stop(pair.primary);
    assert_lost(client, "SELECT 'unanswered'");
    assert_sends(pair.to_standby, "unanswered", 0);
    assert_logged("PGHEAL_STANDBY", 1);

    assert_true(client_reset(client));
    assert_session_is_on(client, pair.standby);
}

TEST(demoted_primary_is_passed_over, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    struct client *client = connect_to_pair(pair);
    server_stop(pair.primary);
    server_promote(pair.standby);
    server_follow(pair.primary, pair.standby);
    server_start(pair.primary);
    assert_session_is_on(client, pair.standby);
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_table(pair.standby, "1");
}

TEST(frozen_host_is_passed_over, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    struct client *client = connect_to_pair(pair);
    pid_t backend = PQbackendPID(client->conn);
    server_promote(pair.standby);
    REQUIRE(kill(pair.primary->pid, SIGSTOP) == 0 && kill(backend, SIGTERM) == 0);
    AWAIT(!process_is_alive(backend));
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_table(pair.standby, "1");
}

TEST(host_from_the_policy_is_tried_and_a_stranger_among_them_is_not_adopted, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    struct server *stranger = server_new_cluster();
    set_policy(text_of("HOSTS=127.0.0.1:%d,localhost:%d", stranger->port, pair.standby->port).text);
    struct client *client = client_connect("%s", pair.primary->conninfo);
    assert_runs(client, "SET app.tenant = 'blue'");
    server_stop(pair.primary);
    server_promote(pair.standby);
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_session_is_on(client, pair.standby);
    assert_table(pair.standby, "1");
    assert_table(stranger, "");
}

TEST(host_from_the_policy_is_not_used_where_the_cluster_is_unknown, BLOCKING | PIPELINED)
{
    struct server *server = server_shared();
    set_policy(text_of("TIMEOUT=200ms HOSTS=127.0.0.1:%d", server->port).text);
    struct scene scene = scene_open(server);
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    assert_table(server, "");
}

static const struct {
    const char *name;
    const char *policy;
    bool heals;
} resolving[] = {
    {"by_default", "", true},
    {"unless_forbidden", "RESOLVE=off TIMEOUT=200ms", false},
};

TEST_ROWS(pinned_address_gives_way_to_the_name, BLOCKING | PIPELINED, resolving)
{
    set_policy(row->policy);
    struct server *server = server_new();
    server_configure(server, "listen_addresses = '127.0.0.2'");
    server_restart(server);
    struct client *client =
        client_connect("%s host=localhost hostaddr=127.0.0.2", server->conninfo);
    assert_runs(client, "SELECT 1");
    server_configure(server, "listen_addresses = '127.0.0.1'");
    server_restart(server);
    struct reply reply = client_query(client, "INSERT INTO t VALUES (1)");
    if (row->heals)
        assert_ok(reply);
    else
        assert_loss(reply);
    assert_table(server, row->heals ? "1" : "");
}

TEST(reads_go_to_a_standby_on_request_until_a_write_finds_the_primary, BOTH_FACES)
{
    set_policy("STANDBY=reads");
    struct pair pair = pair_new();
    struct client *client = connect_to_pair(pair);
    server_stop(pair.primary);
    assert_session_is_on(client, pair.standby);
    assert_session_is_on(client, pair.standby);
    assert_logged("server=standby", 1);

    server_start(pair.primary);
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_sends(pair.to_standby, "INSERT", 0);
    assert_session_is_on(client, pair.primary);
    assert_table(pair.primary, "1");
}

TEST(only_standalone_proven_reads_go_to_a_standby, BOTH_FACES)
{
    static const char *const others[] = {
        "INSERT INTO t VALUES (1)", "SELECT pg_advisory_lock(1)",  "SELECT * FROM locking_view",
        "SELECT * FROM unlogged",   "SELECT pg_current_wal_lsn()", "BEGIN; SELECT count(*) FROM t",
    };
    set_policy("STANDBY=reads");
    struct pair pair = pair_new();
    server_query(pair.primary, "CREATE VIEW locking_view AS SELECT pg_try_advisory_lock(2);"
                               "CREATE UNLOGGED TABLE unlogged ()");
    struct client *clients[COUNT_OF(others)];
    struct pending *waiting[COUNT_OF(others)];
    for (size_t i = 0; i < COUNT_OF(others); i++)
        clients[i] = connect_to_pair(pair);
    server_stop(pair.primary);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_session_is_on(clients[i], pair.standby);

    for (size_t i = 0; i < COUNT_OF(others); i++)
        waiting[i] = pending_query(clients[i], others[i]);
    sleep_ms(300); /* room for a wrong answer from the standby */
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (pending_is_done(waiting[i]))
            FAIL("did not wait for a primary: %s", others[i]);
    server_promote(pair.standby);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_ok(pending_reply(waiting[i]));
    assert_table(pair.standby, "1");
}

TEST(vain_wait_for_a_primary_does_not_fail_the_next_read, BOTH_FACES)
{
    set_policy("STANDBY=reads TIMEOUT=1s");
    struct pair pair = pair_new();
    struct client *client = connect_to_pair(pair);
    server_stop(pair.primary);
    assert_lost(client, "SELECT pg_try_advisory_lock(1)");
    assert_session_is_on(client, pair.standby);
}

TEST(session_that_began_on_a_standby_follows_its_target_session_attrs, BLOCKING | PIPELINED)
{
    require_libpq(14);
    struct pair pair = pair_new();
    int primary = pair.primary->port;
    int standby = proxy_port(pair.to_standby);
    struct client *any = connect_to_both(standby, primary, "");
    struct client *preferring =
        connect_to_both(primary, standby, "target_session_attrs=prefer-standby");
    struct client *insisting = connect_to_both(primary, standby, "target_session_attrs=standby");

    server_restart(pair.standby);
    proxy_await_closed(pair.to_standby);
    assert_session_is_on(preferring, pair.standby);
    assert_session_is_on(insisting, pair.standby);

    server_stop(pair.standby);
    proxy_await_closed(pair.to_standby);
    assert_session_is_on(any, pair.primary);
    assert_session_is_on(preferring, pair.primary);
    struct pending *read = pending_query(insisting, "SELECT pg_is_in_recovery()");
    pending_await_retries(read, pair.to_standby);
    server_start(pair.standby);
    assert_rows(pending_reply(read), "t");
}

TEST(read_write_session_passes_over_a_primary_that_was_made_read_only, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    struct client *client =
        connect_to_both(pair.primary->port, pair.standby->port, "target_session_attrs=read-write");
    server_configure(pair.primary, "default_transaction_read_only = on");
    server_promote(pair.standby);
    server_terminate(pair.primary);
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_table(pair.standby, "1");
}

TEST(read_write_session_only_visits_a_primary_that_was_made_read_only, BOTH_FACES)
{
    set_policy("STANDBY=reads");
    struct server *server = server_new();
    struct client *client = client_connect("%s target_session_attrs=read-write", server->conninfo);
    assert_runs(client, "SELECT 1");
    struct observer admin = observer_open(server);
    observer_query(admin, "ALTER DATABASE postgres SET default_transaction_read_only = on");
    server_terminate(server);
    assert_yields(client, "SELECT count(*) FROM t", "0");
    observer_query(admin, "ALTER DATABASE postgres RESET ALL");
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_table(server, "1");
}

TEST(reset_passes_over_a_standby_that_only_the_policy_names, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    set_policy(text_of("TIMEOUT=300ms HOSTS=127.0.0.1:%d", pair.standby->port).text);
    struct client *client = client_connect("%s", pair.primary->conninfo);
    assert_runs(client, "SET app.tenant = 'blue'");
    server_stop(pair.primary);
    assert_false(client_reset(client));
    server_promote(pair.standby);
    assert_true(client_reset(client));
    assert_session_is_on(client, pair.standby);
}

TEST(promotion_is_waited_for_where_the_default_is_serializable, BLOCKING | PIPELINED)
{
    struct pair pair = pair_new();
    struct client *client = connect_to_both(pair.primary->port, proxy_port(pair.to_standby),
                                            "options=-cdefault_transaction_isolation=serializable");
    server_stop(pair.primary);
    struct pending *write = pending_query(client, "INSERT INTO t VALUES (1)");
    pending_await_retries(write, pair.to_standby);
    server_promote(pair.standby);
    assert_ok(pending_reply(write));
    assert_table(pair.standby, "1");
}
