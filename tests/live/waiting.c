/* How long a call waits for a server, and how the program stops it. */
#include "live/outage/pending.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PROBE_INTERVAL_MS = 250,
    /* Far below the timeout of 1min, with room for a starved machine. */
    PROMPTLY_MS = 5000,
};

static struct scene scene_in_outage(const char *policy)
{
    struct scene scene = scene_after(policy, "SELECT 1");
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    return scene;
}

static unsigned connections(struct scene scene)
{
    return proxy_counts(scene.proxy).connections;
}

TEST(server_is_waited_for, ALL_FACES)
{
    set_policy("TIMEOUT=1min");
    struct scene scene = scene_open(server_new());
    assert_runs(scene.client, "SELECT 1");
    server_stop(scene.server);
    proxy_await_closed(scene.proxy);
    struct pending *write = pending_query(scene.client, "INSERT INTO t VALUES (1)");
    pending_await_retries(write, scene.proxy);
    server_start(scene.server);
    assert_ok(pending_reply(write));
    assert_table(scene.server, "1");
    assert_logged("event=healed", 1);
}

TEST(wait_is_bounded_and_later_calls_fail_fast_until_the_server_is_back, ALL_FACES)
{
    struct scene scene = scene_after("TIMEOUT=700ms", "SELECT 1");
    struct client *other = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(other, "SELECT 1");
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);

    int64_t start = now_ms();
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    assert_in_range(now_ms() - start, 700 - PROBE_INTERVAL_MS, PROMPTLY_MS);
    assert_in_range(connections(scene) - 2, 1, 20);
    assert_logged("event=refused reason=timeout", 1);

    unsigned before = connections(scene);
    start = now_ms();
    for (int i = 0; i < 100; i++)
        assert_lost(i % 2 ? scene.client : other, "INSERT INTO t VALUES (2)");
    assert_in_range(now_ms() - start, 0, PROMPTLY_MS);
    assert_in_range(connections(scene) - before, 0, 1 + (now_ms() - start) / PROBE_INTERVAL_MS);

    proxy_retarget(scene.proxy, scene.server->port);
    AWAIT(client_query(scene.client, "INSERT INTO t VALUES (3)").ok);
    assert_runs(other, "INSERT INTO t VALUES (4)");
    assert_table(scene.server, "3,4");
}

TEST(timeout_of_zero_makes_one_attempt, ALL_FACES)
{
    struct scene scene = scene_after("TIMEOUT=0", "SELECT 1");
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_connections(scene.proxy, 3);
}

TEST(loss_in_the_middle_of_a_heal_is_one_more_attempt, ALL_FACES)
{
    struct scene scene = scene_after("", "SET app.tenant = 5");
    scene_terminate(scene);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, 'Z', .during_login = true});
    proxy_lose_reply(scene.proxy, "app.tenant");
    assert_runs(scene.client, "INSERT INTO t VALUES (current_setting('app.' || 'tenant')::int)");
    assert_table(scene.server, "5");
    assert_connections(scene.proxy, 4);
}

static PGcancel *cancel_handle;
static volatile sig_atomic_t signals_handled;

static void cancel_statement(void)
{
    char error[256];
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): libpq documents it as safe */
    PQcancel(cancel_handle, error, sizeof error);
}

static void count_signal(int signal)
{
    (void)signal;
    signals_handled++;
}

static void cancel_on_signal(int signal)
{
    count_signal(signal);
    cancel_statement();
}

static void press_control_c(void)
{
    kill(getpid(), SIGINT);
}

static const struct interruption {
    const char *name;
    void (*act)(void);
    void (*handler)(int);
    bool host_is_frozen;
} interruptions[] = {
    {"cancel", cancel_statement, NULL, false},
    {"cancel_at_a_frozen_host", cancel_statement, NULL, true},
    {"control_c_that_sets_a_flag", press_control_c, count_signal, false},
    {"control_c_at_a_frozen_host", press_control_c, count_signal, true},
    {"control_c_that_cancels", press_control_c, cancel_on_signal, false},
};

struct interrupter {
    struct scene scene;
    const struct interruption *interruption;
    int64_t acted_at;
    unsigned connections;
};

static void interrupt_the_wait(void *argument)
{
    struct interrupter *interrupter = argument;
    struct scene scene = interrupter->scene;
    AWAIT(proxy_counts(scene.proxy).held > 0 || connections(scene) > 6);
    interrupter->acted_at = now_ms();
    interrupter->interruption->act();
    /* An event loop does its own waiting, so it sees the flag and decides for itself. */
    if (client_face == ASYNC && interrupter->interruption->handler == count_signal) {
        AWAIT(signals_handled);
        cancel_statement();
    }
    interrupter->connections = connections(scene);
}

TEST_ROWS(program_can_end_a_wait, BOTH_FACES, interruptions)
{
    struct scene scene = scene_in_outage("TIMEOUT=1min");
    cancel_handle = PQgetCancel(scene.client->conn);
    if (row->handler)
        signal(SIGINT, row->handler);
    if (row->host_is_frozen) {
        proxy_retarget(scene.proxy, scene.server->port);
        proxy_arm(scene.proxy,
                  (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true, .times = 99});
    }
    struct interrupter interrupter = {scene, .interruption = row};
    struct task *task = task_start(interrupt_the_wait, &interrupter);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    task_join(task);
    assert_in_range(now_ms() - interrupter.acted_at, 0, PROMPTLY_MS);
    assert_in_range(connections(scene), 0, interrupter.connections + 1);
    assert_int_equal(signals_handled, row->handler != NULL);

    proxy_disarm(scene.proxy);
    proxy_retarget(scene.proxy, scene.server->port);
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "2");
    PQfreeCancel(cancel_handle);
}

static void signal_then_serve(void *argument)
{
    struct scene *scene = argument;
    AWAIT(connections(*scene) > 3);
    kill(getpid(), SIGCHLD);
    AWAIT(signals_handled > 0 && connections(*scene) > 5);
    proxy_retarget(scene->proxy, scene->server->port);
}

TEST(unrelated_signal_does_not_end_a_wait, ALL_FACES)
{
    struct scene scene = scene_in_outage("TIMEOUT=1min");
    signal(SIGCHLD, count_signal);
    struct task *task = task_start(signal_then_serve, &scene);
    assert_yields(scene.client, "SELECT 1", "1");
    task_join(task);
}

static const struct {
    const char *name;
    bool shuts_down;
} stops[] = {{"cancel", false}, {"shutdown_of_the_socket", true}};

TEST_ROWS(statement_that_the_program_stopped_is_not_resent, BOTH_FACES, stops)
{
    struct scene scene = scene_after("RETRY=always", "SELECT 1");
    cancel_handle = PQgetCancel(scene.client->conn);
    int socket = row->shuts_down ? PQsocket(scene.client->conn) : -1;
    if (!row->shuts_down)
        proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'E'});
    struct pending *read = pending_query(scene.client, "SELECT pg_sleep(60) " MARK);
    server_await_waiting(scene.server, MARK);
    if (row->shuts_down)
        shutdown(socket, SHUT_RDWR);
    else
        cancel_statement();
    assert_loss(pending_reply(read));
    assert_sends(scene.proxy, MARK, 1);
    assert_connections(scene.proxy, 1);
    PQfreeCancel(cancel_handle);
}
