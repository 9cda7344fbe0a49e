/* A real PgBouncer. The proxy stands between the client and the pooler. */
#include "live/outage/pending.h"
#include "support/newer.h"
#include "support/pooler.h"

static const struct {
    const char *name;
    bool keeps_settings;
} modes[] = {{"session", true}, {"transaction", false}};

static struct scene scene_behind(struct pooler *pooler, struct server *server)
{
    struct proxy *proxy = proxy_start(pooler->port);
    struct client *client = client_connect("%s", proxy_conninfo(proxy));
    assert_runs(client, "SET lock_timeout = '77s'");
    return (struct scene){server, proxy, client};
}

static struct scene scene_pooled(struct server *server, const char *mode, const char *settings)
{
    return scene_behind(pooler_new(server, mode, settings), server);
}

static void assert_carries_on(struct scene scene, bool keeps_settings)
{
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    assert_table(scene.server, "1");
    assert_string_equal(scene.client->notices.text, "");
    if (keeps_settings)
        assert_yields(scene.client, "SHOW lock_timeout", "77s");
}

/* In session mode, a client that has a server is never idle. */
TEST(recycled_idle_client_is_healed, BOTH_FACES)
{
    struct scene scene = scene_pooled(server_shared(), "transaction", "client_idle_timeout = 1");
    proxy_await_closed(scene.proxy);
    assert_carries_on(scene, false);
}

TEST_ROWS(restart_of_the_pooler_is_invisible, BOTH_FACES, modes)
{
    struct pooler *pooler = pooler_new(server_shared(), row->name, "");
    struct scene scene = scene_behind(pooler, server_shared());
    pooler_restart(pooler);
    proxy_await_closed(scene.proxy);
    assert_carries_on(scene, row->keeps_settings);
    assert_connections(scene.proxy, 2);
}

static struct reply lose_server_during(struct scene scene, const char *sql)
{
    struct observer blocker = observer_open(scene.server);
    observer_query(blocker, "BEGIN; LOCK t");
    struct pending *pending = pending_query(scene.client, sql);
    await_lock_waiters(scene.server, 1);
    server_terminate(scene.server);
    observer_close(blocker);
    return pending_reply(pending);
}

TEST_ROWS(read_is_resent_when_the_pooler_loses_its_server, BOTH_FACES, modes)
{
    struct scene scene = scene_pooled(server_shared(), row->name, "");
    assert_rows(lose_server_during(scene, "SELECT count(*) FROM t"), "0");
    assert_carries_on(scene, row->keeps_settings);
}

TEST_ROWS(write_is_resent_when_the_pooler_passes_on_the_last_words_of_its_server, ALL_FACES, modes)
{
    struct scene scene = scene_pooled(server_shared(), row->name, "");
    assert_ok(lose_server_during(scene, "INSERT INTO t VALUES (9)"));
    assert_table(scene.server, "9");
    assert_runs(scene.client, "DELETE FROM t");
    assert_carries_on(scene, row->keeps_settings);
}

TEST_ROWS(other_write_is_reported_when_the_pooler_loses_its_server, BOTH_FACES, modes)
{
    struct scene scene = scene_pooled(server_shared(), row->name, "");
    assert_loss(lose_server_during(scene, "DO 'BEGIN INSERT INTO t VALUES (9); END'"));
    assert_sends(scene.proxy, "VALUES (9)", 1);
    assert_carries_on(scene, row->keeps_settings);
}

TEST_ROWS(login_at_the_pooler_is_not_taken_for_a_server, ALL_FACES, modes)
{
    set_policy("TIMEOUT=500ms");
    struct scene scene = scene_pooled(server_new(), row->name, "");
    server_stop(scene.server);
    proxy_cut(scene.proxy);
    assert_lost(scene.client, "INSERT INTO t VALUES (9)");
    assert_sends(scene.proxy, "INSERT", 0);
    assert_logged("event=healed", 0);
}

TEST_ROWS(server_behind_the_pooler_is_waited_for, ALL_FACES, modes)
{
    struct scene scene = scene_pooled(server_new(), row->name, "");
    server_stop(scene.server);
    proxy_cut(scene.proxy);
    struct pending *write = pending_query(scene.client, "INSERT INTO t VALUES (2)");
    AWAIT(proxy_counts(scene.proxy).connections > 1);
    server_start(scene.server);
    assert_ok(pending_reply(write));
    assert_rows(client_query(scene.client, "DELETE FROM t RETURNING v"), "2");
    assert_carries_on(scene, row->keeps_settings);
}

static const struct {
    const char *name;
    const char *policy;
} policies[] = {
    {"default", "PING_AFTER=1ms"},
    {"exact", "PING_AFTER=1ms RETRY=exact TRANSACTIONS=replay CONFLICT_RETRIES=2"},
};

TEST_ROWS(admin_console_is_unharmed, BOTH_FACES, policies)
{
    set_policy(row->policy);
    struct proxy *proxy = proxy_start(pooler_new(server_shared(), "session", "")->port);
    struct client *admin = client_connect("%s dbname=pgbouncer", proxy_conninfo(proxy));
    static const char *const commands[] = {"SHOW VERSION", "SHOW POOLS", "SET max_client_conn = 50",
                                           "PAUSE",        "RESUME",     "RELOAD"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        sleep_ms(2); /* past PGHEAL_PING_AFTER */
        assert_runs(admin, commands[i]);
    }
    assert_error(client_query(admin, "SHOW NONSENSE"), "08P01");
    assert_runs(admin, "SHOW POOLS");
    assert_connections(proxy, 1);
}

TEST(queue_at_a_full_pool_is_no_outage, ALL_FACES)
{
    set_policy("TIMEOUT=100ms PING_AFTER=1ms");
    struct scene idle = scene_pooled(server_shared(), "transaction", "default_pool_size = 1");
    struct client *holder = client_connect("%s", proxy_conninfo(idle.proxy));
    assert_runs(holder, "BEGIN");
    struct client *newcomer = client_connect("%s", proxy_conninfo(idle.proxy));
    struct pending *first_statement = pending_query(newcomer, "INSERT INTO t VALUES (1)");
    struct pending *after_ping = pending_query(idle.client, "INSERT INTO t VALUES (2)");
    assert_runs(holder, "SELECT pg_sleep(1.5); COMMIT");
    assert_ok(pending_reply(first_statement));
    assert_ok(pending_reply(after_ping));
    assert_table(idle.server, "1,2");
    assert_connections(idle.proxy, 3);
}

TEST_ROWS(queue_at_a_full_pool_never_blocks_an_event_loop, ASYNC, policies)
{
    set_policy(row->policy);
    struct scene holder = scene_pooled(server_shared(), "transaction", "default_pool_size = 1");
    assert_runs(holder.client, "BEGIN");
    struct client *queued = client_connect("%s", proxy_conninfo(holder.proxy));
    assert_true(PQsendQuery(queued->conn, "INSERT INTO t VALUES (1)"));
    assert_true(PQconsumeInput(queued->conn));
    assert_true(PQisBusy(queued->conn));
    assert_runs(holder.client, "COMMIT");
    assert_ok(client_collect(queued, 1));
    assert_table(holder.server, "1");
}

static void begin_work(void *client)
{
    assert_runs(client, "BEGIN; INSERT INTO t VALUES (2)");
}

/* The backend that committed is back in the pool, and serves another client by the time pgheal
 * asks what became of the write. */
TEST_ROWS(exact_write_is_resolved_without_harm_to_other_clients, ALL_FACES, modes)
{
    set_policy("RETRY=exact");
    struct scene scene = scene_pooled(server_shared(), row->name, "");
    struct client *other = client_connect("%s", proxy_conninfo(scene.proxy));
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_WHEN_ANSWERED, .text = "COMMIT",
                                          .action = begin_work, .argument = other});
    assert_rows(
        client_query_with(scene.client, "INSERT INTO t VALUES ($1) RETURNING v", PARAMETERS("1")),
        "1");
    assert_runs(other, "COMMIT");
    assert_table(scene.server, "1,2");
    assert_connections(scene.proxy, 3);
}

TEST_ROWS(transaction_is_replayed_through_the_pooler, ALL_FACES, modes)
{
    set_policy("RETRY=exact TRANSACTIONS=replay");
    struct scene scene = scene_pooled(server_shared(), row->name, "");
    assert_runs(scene.client, "BEGIN");
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    scene_terminate(scene);
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    proxy_lose_request(scene.proxy, "COMMIT");
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "1,2");
}

TEST(old_search_path_is_kept_except_on_a_backend_that_others_share, ALL_FACES)
{
    struct server *server = server_new();
    struct pooler *pooler = pooler_new(server, "transaction", "");
    struct scene scene = scene_behind(pooler, server);
    struct client *direct = client_connect("%s", server->conninfo);
    struct reply old = client_query(direct, "SHOW search_path");
    server_query(server, "ALTER ROLE postgres SET search_path = newer");
    pooler_restart(pooler);
    server_terminate(server);
    proxy_await_closed(scene.proxy);
    assert_yields(scene.client, "SHOW search_path", "newer");
    assert_yields(direct, "SHOW search_path", old.rows.text);
}

static const struct {
    const char *name;
    bool is_healed;
} beginnings[] = {{"first_use", false}, {"after_a_heal", true}};

/* PgBouncer 1.18 takes the backend away at any sync that is not followed by another. */
TEST_ROWS(unsynced_batch_keeps_its_pooled_backend, BOTH_FACES, beginnings)
{
    require_libpq(14);
    struct server *server = server_shared();
    struct proxy *proxy = proxy_start(pooler_new(server, "transaction", "")->port);
    struct client *client = client_connect("%s", proxy_conninfo(proxy));
    /* One in a thousand of its made-up pids could be a real one. */
    while ((unsigned)PQbackendPID(client->conn) <= 1U << 22)
        client = client_connect("%s", proxy_conninfo(proxy));
    if (row->is_healed) {
        assert_runs(client, "SELECT 1");
        proxy_cut(proxy);
    }
    PGconn *conn = client->conn;
    proxy_arm(proxy, (struct fault){TO_SERVER, PASS, 'S', .times = 100});
    assert_true(PQenterPipelineMode(conn));
    assert_true(PQsendPrepare(conn, "", "INSERT INTO t VALUES (1)", 0, NULL));
    assert_true(PQsendQueryPrepared(conn, "", 0, NULL, NULL, NULL, 0) && PQsendFlushRequest(conn));
    assert_ok(client_collect(client, 1));
    assert_ok(client_collect(client, 1));
    assert_int_equal(proxy_counts(proxy).faults, 0);
    assert_table(server, "");

    assert_true(PQpipelineSync(conn));
    assert_int_equal(client_collect(client, 1).status, RESULT_PIPELINE_SYNC);
    assert_true(PQexitPipelineMode(conn));
    proxy_cut(proxy);
    assert_yields(client, "TABLE t", "1");
}
