/* How hard a server that is down, starting or full is pressed, and which refusals are final. */
#include "live/outage/pending.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    CROWD = 200,
    PROBES_OF_ONE = 10,
    HEAL_ALL_MS = 2000,
};

struct crowd {
    struct server *server;
    struct proxy *proxy;
    struct client *clients[CROWD];
};

static void gather(struct crowd *crowd, struct server *server)
{
    crowd->server = server;
    crowd->proxy = proxy_start(server->port);
    for (size_t i = 0; i < CROWD; i++) {
        crowd->clients[i] = client_connect("%s", proxy_conninfo(crowd->proxy));
        assert_runs(crowd->clients[i], "SET app.tenant = 'blue'");
    }
}

static struct server *roomy_server(void)
{
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    struct server *server = server_new();
    server_configure(server, "max_connections = 250");
    server_restart(server);
    return server;
}

TEST(crowd_probes_like_one_connection_and_heals_together, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct scene single = scene_open(roomy_server());
    assert_runs(single.client, "SELECT 1");
    struct crowd crowd;
    int64_t started = now_ms();
    gather(&crowd, single.server);
    int64_t cost_of_connecting = now_ms() - started;
    server_stop(crowd.server);
    proxy_await_closed(crowd.proxy);
    proxy_await_closed(single.proxy);

    struct pending *writes[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        writes[i] = pending_query(crowd.clients[i], "INSERT INTO t VALUES (1)");
    struct pending *read = pending_query(single.client, "SELECT 1");
    AWAIT(proxy_counts(single.proxy).connections > PROBES_OF_ONE);
    unsigned probes = proxy_counts(crowd.proxy).connections - CROWD;

    server_start(crowd.server);
    started = now_ms();
    for (size_t i = 0; i < CROWD; i++)
        assert_ok(pending_reply(writes[i]));
    int64_t healing = now_ms() - started;
    printf("%d connections probed %u times while one probed %d times, and healed in %jd ms\n",
           CROWD, probes, PROBES_OF_ONE, (intmax_t)healing);
    assert_ok(pending_reply(read));
    assert_server(crowd.server, "SELECT count(*) FROM t", "200");
    assert_in_range(probes, 1, 3 * PROBES_OF_ONE);
    /* A busy machine is allowed the time that it needs to start so many backends at all. */
    assert_in_range(healing, 0, HEAL_ALL_MS + 4 * cost_of_connecting);
}

TEST(crowd_on_one_thread_waits_out_the_timeout_only_once, BOTH_FACES)
{
    set_policy("TIMEOUT=300ms");
    struct crowd crowd;
    gather(&crowd, roomy_server());
    server_stop(crowd.server);
    proxy_await_closed(crowd.proxy);
    assert_lost(crowd.clients[0], "SELECT 1");

    unsigned before = proxy_counts(crowd.proxy).connections;
    int64_t started = now_ms();
    for (size_t i = 1; i < CROWD; i++)
        assert_lost(crowd.clients[i], "SELECT 1");
    int64_t elapsed = now_ms() - started;
    assert_logged("reason=timeout", 1);
    assert_logged("reason=still_down", CROWD - 1);
    assert_in_range(proxy_counts(crowd.proxy).connections - before, 0, 1 + elapsed / 250);

    server_start(crowd.server);
    for (size_t i = 0; i < CROWD; i++) {
        AWAIT(client_query(crowd.clients[i], "SELECT 1").ok);
        assert_yields(crowd.clients[i], "SHOW app.tenant", "blue");
    }
}

TEST(server_is_not_taken_for_down_when_the_deadline_cuts_the_last_pass_short, BLOCKING)
{
    struct scene scene = scene_after("TIMEOUT=1500ms", "SET app.tenant = 'blue'");
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_BEFORE, .text = "app.tenant"});
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true, .skip = 1});
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=timeout", 1);

    /* A call that fails fast makes one pass at most. */
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, 'R', .during_login = true});
    assert_yields(scene.client, "SHOW app.tenant", "blue");
}

static void reset_until_the_fault_is_over(void *argument)
{
    const struct scene *scene = argument;
    AWAIT(proxy_counts(scene->proxy).held == 1);
    for (int64_t end = now_ms() + 2500; now_ms() < end; sleep_ms(100))
        assert_true(client_reset(scene->client));
    proxy_release(scene->proxy);
}

TEST(login_that_queues_while_others_get_in_is_not_started_again, BLOCKING)
{
    struct scene scene = scene_after("TIMEOUT=1min LOG_LEVEL=debug", "SELECT 1");
    struct scene other = {scene.server, scene.proxy,
                          client_connect("%s", proxy_conninfo(scene.proxy))};
    proxy_cut(scene.proxy);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true});
    struct task *task = task_start(reset_until_the_fault_is_over, &other);
    assert_yields(scene.client, "SELECT 1", "1");
    task_join(task);
    assert_logged("event=attempt", 0);
}

static void start_server(void *server)
{
    server_start(server);
}

TEST(server_that_is_starting_up_is_waited_for, BOTH_FACES)
{
    struct scene scene = scene_open(server_new());
    assert_runs(scene.client, "SELECT 1");
    server_stop(scene.server);
    proxy_await_closed(scene.proxy);
    file_write(text_of("%s/recovery.signal", scene.server->directory).text, "w", "");
    server_configure(scene.server,
                     "restore_command = 'until [ -e proceed ]; do sleep 0.02; done; false'");
    struct task *start = task_start(start_server, scene.server);

    proxy_arm(scene.proxy,
              (struct fault){TO_CLIENT, PASS, .text = "57P03", .during_login = true, .times = 2});
    struct pending *write = pending_query(scene.client, "INSERT INTO t VALUES (1)");
    AWAIT(proxy_counts(scene.proxy).faults == 2);
    file_write(text_of("%s/proceed", scene.server->directory).text, "w", "");
    task_join(start);
    assert_ok(pending_reply(write));
    assert_table(scene.server, "1");
}

TEST(server_with_too_many_clients_is_waited_for, BOTH_FACES)
{
    struct server *server = server_new();
    server_configure(server, "max_connections = 5");
    server_restart(server);
    struct scene scene = scene_open(server);
    assert_runs(scene.client, "SELECT 1");
    scene_terminate(scene);
    struct observer hogs[5];
    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        hogs[i] = observer_open(server);

    struct pending *write = pending_query(scene.client, "INSERT INTO t VALUES (1)");
    pending_await_retries(write, scene.proxy);
    observer_close(hogs[0]);
    assert_ok(pending_reply(write));
    assert_string_equal(observer_query(hogs[1], "TABLE t").text, "1");
}

static void write_password_file(const char *password)
{
    file_write(scratch_path("pgpass").text, "w", text_of("*:*:*:tenant:%s\n", password).text);
}

static struct scene log_in_with_password_file(void)
{
    struct server *server = server_new();
    server_query(server, "ALTER ROLE tenant PASSWORD 'first secret'");
    server_set_hba(server, "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5");
    write_password_file("first secret");
    struct proxy *proxy = proxy_start(server->port);
    struct client *client = client_connect("%s user=tenant passfile=%s", proxy_conninfo(proxy),
                                           scratch_path("pgpass").text);
    assert_runs(client, "SELECT 1");
    return (struct scene){server, proxy, client};
}

static const struct {
    const char *name;
    const char *change;
} refusals[] = {
    {"wrong_password", "ALTER ROLE tenant PASSWORD 'second secret'"},
    {"login_withdrawn", "ALTER ROLE tenant NOLOGIN"},
    {"connect_revoked", "REVOKE CONNECT ON DATABASE postgres FROM PUBLIC"},
};

TEST_ROWS(refused_login_is_tried_once_and_holds_up_no_other_role, BOTH_FACES, refusals)
{
    struct scene scene = log_in_with_password_file();
    struct client *other = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(other, "SELECT 1");
    server_query(scene.server, row->change);
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    assert_connections(scene.proxy, 3);
    assert_logged("event=refused", 1);
    assert_runs(other, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "2");
}

TEST(changed_password_file_is_used, BOTH_FACES)
{
    set_policy("LOG_LEVEL=debug");
    struct scene scene = log_in_with_password_file();
    server_query(scene.server, "ALTER ROLE tenant PASSWORD 'second secret'");
    write_password_file("second secret");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_user", "tenant");
    assert_connections(scene.proxy, 2);

    server_query(scene.server, "ALTER ROLE tenant PASSWORD 'third secret'");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    write_password_file("third secret");
    assert_yields(scene.client, "SELECT current_user", "tenant");
    assert_logged("secret", 0);
}

TEST(password_outlives_its_file, BOTH_FACES)
{
    struct scene scene = log_in_with_password_file();
    REQUIRE(remove(scratch_path("pgpass").text) == 0);
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_user", "tenant");
    assert_true(client_reset(scene.client));
    assert_yields(scene.client, "SELECT current_user", "tenant");
}

TEST(last_password_is_not_offered_to_another_host, BOTH_FACES)
{
    struct scene scene = log_in_with_password_file();
    struct client *client = client_connect(
        "hostaddr=127.0.0.1,127.0.0.1 port=%d,%d dbname=postgres user=tenant passfile=%s",
        proxy_port(scene.proxy), scene.server->port, scratch_path("pgpass").text);
    REQUIRE(remove(scratch_path("pgpass").text) == 0);
    proxy_retarget(scene.proxy, 0);
    assert_false(client_reset(client));
    assert_logged("reason=login_refused", 1);
}
