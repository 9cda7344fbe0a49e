/* The program's own PQreset, or PQresetStart and PQresetPoll. */
#include "support/case.h"

static const struct {
    const char *name;
    bool after_a_loss;
} occasions[] = {{"of_a_good_connection", false}, {"after_a_loss", true}};

TEST_ROWS(reset_restores_settings_and_forgets_the_rest, BOTH_FACES, occasions)
{
    struct scene scene =
        scene_after("", "SET ROLE tenant; SET app.x = 'kept'; PREPARE p AS SELECT 1; LISTEN jobs\n"
                        "CREATE TEMP TABLE scratch (); SELECT pg_advisory_lock(1)\n"
                        "BEGIN; SET app.x = 'uncommitted'; INSERT INTO t VALUES (1)");
    if (row->after_a_loss) {
        scene_terminate(scene);
        assert_lost(scene.client, "SELECT 1");
    }
    assert_true(client_reset(scene.client));
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_connections(scene.proxy, 2);
    assert_yields(scene.client, "SELECT user, current_setting('app.x')", "tenant|kept");
    assert_ok(client_prepare(scene.client, "p", "INSERT INTO t VALUES (2)"));

    scene_terminate(scene);
    assert_ok(client_execute(scene.client, "p", NULL));
    assert_yields(scene.client, "SELECT user, current_setting('app.x')", "tenant|kept");
    assert_table(scene.server, "2");
}

TEST(reset_says_goodbye_to_the_old_backend, BOTH_FACES)
{
    static const char abandoned[] = "SELECT sum(sessions_abandoned) FROM pg_stat_database";
    struct scene scene = scene_open(server_new());
    assert_yields(scene.client, "SELECT 1", "1");
    if (scene.server->version < 15)
        case_skip("the server counts abandoned sessions late or never");
    struct text before = server_query(scene.server, abandoned);
    int old = PQbackendPID(scene.client->conn);
    assert_true(client_reset(scene.client));
    server_await(scene.server,
                 text_of("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = %d", old).text);
    assert_string_equal(server_query(scene.server, abandoned).text, before.text);
}

TEST(clean_reset_restores_nothing_then_or_later, BOTH_FACES)
{
    static const char probe[] = "SELECT user, current_setting('app.x', true) IS NULL";
    struct scene scene = scene_after("RESET=clean", "SET ROLE tenant; SET app.x = 'a'");
    assert_true(client_reset(scene.client));
    assert_yields(scene.client, probe, "postgres|t");
    scene_terminate(scene);
    assert_yields(scene.client, probe, "postgres|t");
}

TEST(reset_that_may_not_wait_keeps_the_settings_for_the_next, BOTH_FACES)
{
    struct scene scene = scene_after("TIMEOUT=1min CONNECT=off", "SET app.x = 'kept'");
    proxy_retarget(scene.proxy, 0);
    assert_false(client_reset(scene.client));
    assert_string_not_equal(PQerrorMessage(scene.client->conn), "");
    assert_connections(scene.proxy, 2);
    proxy_retarget(scene.proxy, scene.server->port);
    assert_true(client_reset(scene.client));
    assert_yields(scene.client, "SHOW app.x", "kept");
}

TEST(reset_gives_a_clean_session_after_one_reported_failure_to_restore, BOTH_FACES)
{
    struct scene scene = scene_after("", "CREATE ROLE passing\nSET ROLE passing");
    server_query(scene.server, "DROP ROLE passing");
    assert_false(client_reset(scene.client));
    assert_string_not_equal(PQerrorMessage(scene.client->conn), "");
    unsigned lines = log_count("");
    assert_true(client_reset(scene.client));
    assert_logged("", lines + 1);
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT user", "postgres");
}

TEST(reset_may_land_on_a_standby, BOTH_FACES)
{
    struct scene scene = scene_open(server_new());
    struct server *standby = server_new_standby(scene.server);
    assert_runs(scene.client, "SET app.x = 'kept'");
    proxy_retarget(scene.proxy, standby->port);
    assert_true(client_reset(scene.client));
    assert_yields(scene.client, "SELECT pg_is_in_recovery(), current_setting('app.x')", "t|kept");
}

TEST(connection_that_failed_at_first_is_protected_once_it_is_reset, BOTH_FACES)
{
    struct scene scene = {server_shared(), proxy_start(0), NULL};
    struct client client = {PQconnectdb(proxy_conninfo(scene.proxy)), client_face, .epoll = -1};
    assert_lost(&client, "SELECT 1");
    assert_connections(scene.proxy, 1);
    proxy_retarget(scene.proxy, scene.server->port);
    assert_true(client_reset(&client));
    assert_runs(&client, "SET app.x = 'kept'");
    scene_terminate(scene);
    assert_yields(&client, "SHOW app.x", "kept");
    client_finish(&client);
}
