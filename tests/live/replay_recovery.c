/* What a crash or a promotion may have lost is not taken on trust by a replay. */
#include "live/outage/standby.h"

TEST(number_that_a_crash_hands_out_again_is_not_kept, BOTH_FACES)
{
    struct server *server = server_new();
    server_configure(server, "wal_writer_delay = 10s");
    server_query(server, "CREATE TABLE u (id serial)");
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server);
    assert_runs(scene.client, "BEGIN");
    assert_yields(scene.client, "INSERT INTO u DEFAULT VALUES RETURNING id", "1");
    server_crash(server);
    server_start(server);
    server_query(server, "SELECT nextval('u_id_seq')");
    assert_lost(scene.client, "COMMIT");
    assert_logged("reason=generated_value", 1);
    assert_sends(scene.proxy, "OVERRIDING", 0);
}

TEST(number_that_a_promoted_standby_never_saw_is_not_kept, BOTH_FACES)
{
    struct server *primary = server_new();
    server_query(primary, "CREATE TABLE u (id serial)");
    struct server *standby = standby_new_stale(primary);
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(primary);
    assert_runs(scene.client, "BEGIN");
    assert_yields(scene.client, "INSERT INTO u DEFAULT VALUES RETURNING id", "1");
    server_stop(primary);
    server_promote(standby);
    assert_server(standby, "SELECT nextval('u_id_seq')", "1");
    proxy_retarget(scene.proxy, standby->port);
    assert_lost(scene.client, "COMMIT");
    assert_logged("reason=generated_value", 1);
}

TEST(number_is_kept_through_a_promotion_only_if_no_crash_came_first, BLOCKING)
{
    struct server *primary = server_new();
    server_configure(primary, "wal_writer_delay = 10s");
    server_query(primary, "CREATE TABLE u (id serial)");
    struct server *standby = server_new_standby(primary);
    set_policy("TRANSACTIONS=replay");
    struct text hosts = text_of("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres dbname=postgres",
                                primary->port, standby->port);
    static const char draw[] = "BEGIN\nINSERT INTO u DEFAULT VALUES RETURNING id";
    struct client *crashed = client_after(hosts.text, draw);
    server_crash(primary);
    server_start(primary);
    struct client *switched = client_after(hosts.text, draw);
    sleep_ms(250); /* more than what a busy machine leaves unknown of the server's clock */
    server_query(primary, "INSERT INTO t VALUES (0)");
    server_await_replay(standby, primary);
    server_stop(primary);
    server_promote(standby);
    assert_runs(switched, "COMMIT");
    struct reply reply = client_query(crashed, "COMMIT");
    assert_server(standby, "SELECT id FROM u GROUP BY id HAVING count(*) > 1", "");
    assert_loss(reply);
    assert_logged("reason=generated_value", 1);
}

TEST(crash_is_remembered_through_a_later_clean_restart, BLOCKING)
{
    struct server *server = server_new();
    server_query(server, "CREATE TABLE u (id serial)");
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server);
    assert_script(scene.client, "BEGIN\nINSERT INTO u DEFAULT VALUES RETURNING id");
    server_crash(server);
    server_start(server);
    server_query(server, "SELECT nextval('u_id_seq')");
    AWAIT(PQconsumeInput(scene.client->conn) && log_count("event=healed"));
    server_restart(server);
    assert_lost(scene.client, "COMMIT");
    assert_sends(scene.proxy, "OVERRIDING", 0);
}

TEST(leading_read_is_compared_after_a_crash, BLOCKING)
{
    struct server *server = server_new();
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server);
    assert_script(scene.client, "BEGIN\nTABLE t");
    server_crash(server);
    server_start(server);
    server_query(server, "INSERT INTO t VALUES (1)");
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=replay_differs", 1);
}
