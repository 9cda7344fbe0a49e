/* Which new connections wait for a server, for how long, and what the program holds meanwhile. */
#include "live/outage/connecting.h"
#include "live/outage/pending.h"

#include <dirent.h>
#include <libpq-events.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROMPTLY_MS = 10000 /* far below the timeout of 1min, with room for a starved machine */
};

static unsigned connections(struct proxy *proxy)
{
    return proxy_counts(proxy).connections;
}

static void assert_fails(const char *conninfo)
{
    PGconn *conn = try_connect(conninfo);
    assert_int_equal(PQstatus(conn), CONNECTION_BAD);
    assert_string_not_equal(PQerrorMessage(conn), "");
    PQfinish(conn);
}

static void assert_waits_and_connects(struct proxy *proxy, const struct server *server)
{
    struct connecting *connecting = connecting_start(proxy_conninfo(proxy));
    connecting_await_retries(connecting, proxy);
    proxy_retarget(proxy, server->port);
    struct client *client = client_of(connecting_end(connecting));
    assert_string_equal(PQerrorMessage(client->conn), "");
    assert_int_equal(PQsetErrorVerbosity(client->conn, PQERRORS_DEFAULT), PQERRORS_DEFAULT);
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_logged("event=connect_waited", 1);
    proxy_cut(proxy);
    assert_yields(client, "TABLE t", "1");
}

static const struct {
    const char *name;
    const char *policy;
    const char *sqlstate; /* NULL for no answer */
    const char *message;
    bool is_known;
    bool waits;
} outages[] = {
    {"known", "", .is_known = true, .waits = true},
    {"unknown", "", .waits = false},
    {"unknown_on_request", "CONNECT=always", .waits = true},
    {"known_but_off", "CONNECT=off", .is_known = true},
    {"known_with_no_timeout", "TIMEOUT=0", .is_known = true},
    {"starting", "", "57P03", "the database system is starting up", .waits = true},
    {"starting_in_german", "", "57P03", "das Datenbanksystem startet", .waits = true},
    {"starting_but_off", "CONNECT=off", "57P03", "das Datenbanksystem startet", .waits = false},
    {"full", "", "53300", "désolé, trop de clients sont déjà connectés", .waits = true},
    {"in_conflict", "", "40001", "canceling statement due to conflict with recovery",
     .waits = true},
    {"full_pooler", "", "08P01", "no more connections allowed (max_client_conn)", .waits = true},
    {"pooler_with_no_server", "", "08P01", "pgbouncer cannot connect to server", true, true},
};

TEST_ROWS(connect_waits_as_the_policy_says, BOTH_FACES, outages)
{
    set_policy(text_of("TIMEOUT=1min %s", row->policy).text);
    struct server *server = server_shared();
    struct proxy *proxy = row->is_known ? known_proxy(server) : proxy_start(0);
    proxy_retarget(proxy, row->sqlstate ? refuser_start(row->sqlstate, row->message) : 0);
    if (row->waits) {
        assert_waits_and_connects(proxy, server);
    } else {
        assert_fails(proxy_conninfo(proxy));
        assert_connections(proxy, 1 + row->is_known);
        assert_logged("event=connect_", 0);
    }
}

TEST(connect_rides_out_a_restart_over_tcp_and_a_unix_socket, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct server *server = server_new();
    struct proxy *proxy = known_proxy(server);
    struct text local = text_of("%s host=%s", server->conninfo, server->directory);
    client_finish(client_connect("%s", server->conninfo));
    client_finish(client_connect("%s", local.text));
    server_stop(server);
    struct connecting *all[] = {connecting_start(server->conninfo), connecting_start(local.text),
                                connecting_start(proxy_conninfo(proxy))};
    connecting_await_retries(all[2], proxy);
    server_start(server);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        assert_runs(client_of(connecting_end(all[i])), "INSERT INTO t VALUES (1)");
    assert_table(server, "1,1,1");
}

TEST(host_is_known_whether_or_not_the_driver_pins_its_address, BLOCKING)
{
    set_policy("TIMEOUT=100ms");
    struct proxy *proxy = proxy_start(server_shared()->port);
    client_connect("%s host=localhost", proxy_conninfo(proxy));
    proxy_retarget(proxy, 0);
    assert_fails(text_of("%s host=localhost hostaddr=127.0.0.2", proxy_conninfo(proxy)).text);
    assert_logged("event=connect_failed", 0);
    assert_fails(text_of("%s host=localhost hostaddr=127.0.0.1", proxy_conninfo(proxy)).text);
    assert_logged("event=connect_failed reason=timeout", 1);
}

TEST(child_waits_for_an_endpoint_that_its_parent_has_reached, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_retarget(proxy, 0);
    pid_t child = fork();
    if (!child)
        _exit(PQstatus(try_connect(proxy_conninfo(proxy))));
    AWAIT(connections(proxy) > 3);
    proxy_retarget(proxy, server_shared()->port);
    assert_int_equal(process_wait(child), CONNECTION_OK);
}

TEST(wait_is_bounded_and_heals_and_connects_then_fail_fast_together, BOTH_FACES)
{
    struct scene scene = scene_after("TIMEOUT=400ms", "SELECT 1");
    const char *conninfo = proxy_conninfo(scene.proxy);
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    int64_t start = now_ms();
    assert_fails(conninfo);
    assert_in_range(now_ms() - start, 399, PROMPTLY_MS);
    assert_logged("event=connect_failed reason=timeout", 1);

    unsigned before = connections(scene.proxy);
    assert_fails(conninfo);
    assert_connections(scene.proxy, before + 1);
    assert_logged("event=connect_failed reason=still_down", 1);
    assert_lost(scene.client, "SELECT 1");
    assert_logged("event=refused reason=still_down", 1);

    proxy_retarget(scene.proxy, scene.server->port);
    client_connect("%s", conninfo);
    assert_yields(scene.client, "SELECT 1", "1");
}

TEST(connect_timeout_ends_the_wait_and_makes_no_other_fail_fast, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_retarget(proxy, 0);
    int64_t start = now_ms();
    assert_fails(text_of("%s connect_timeout=1", proxy_conninfo(proxy)).text);
    assert_in_range(now_ms() - start, 700, PROMPTLY_MS);
    assert_waits_and_connects(proxy, server_shared());
}

TEST(retry_at_a_frozen_host_ends_with_connect_timeout, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, 'R', .during_login = true});
    proxy_arm(proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true});
    assert_fails(text_of("%s connect_timeout=2", proxy_conninfo(proxy)).text);
    assert_connections(proxy, 3);
    assert_logged("event=connect_failed reason=timeout", 1);
    AWAIT(proxy_counts(proxy).open == 0);
}

TEST(retry_that_connect_timeout_cuts_short_keeps_the_servers_last_error, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = proxy_start(refuser_start("57P03", "the database system is starting up"));
    proxy_arm(proxy, (struct fault){TO_CLIENT, HOLD, 'E', .skip = 2, .during_login = true});
    PGconn *conn = try_connect(text_of("%s connect_timeout=2", proxy_conninfo(proxy)).text);
    assert_int_equal(PQstatus(conn), CONNECTION_BAD);
    assert_non_null(strstr(PQerrorMessage(conn), "FATAL:  the database system is starting up\n"));
    assert_logged("event=connect_failed reason=timeout", 1);
    PQfinish(conn);
}

TEST(ping_and_replication_never_wait, BLOCKING)
{
    set_policy("TIMEOUT=1min CONNECT=always");
    struct proxy *proxy = proxy_start(0);
    assert_int_equal(PQping(proxy_conninfo(proxy)), PQPING_NO_RESPONSE);
    assert_fails(text_of("%s replication=database", proxy_conninfo(proxy)).text);
    assert_connections(proxy, 2);
}

static void ignore_signal(int signal)
{
    (void)signal;
}

static void press_control_c(void *proxy)
{
    AWAIT(connections(proxy) > 3);
    kill(getpid(), SIGINT);
}

TEST(control_c_ends_a_blocking_wait, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_retarget(proxy, 0);
    signal(SIGINT, ignore_signal);
    struct task *task = task_start(press_control_c, proxy);
    assert_fails(proxy_conninfo(proxy));
    task_join(task);
    assert_logged("event=connect_failed reason=interrupted", 1);
}

static void serve_after_retries(void *argument)
{
    const struct scene *scene = argument;
    unsigned before = connections(scene->proxy);
    AWAIT(connections(scene->proxy) > before + 3);
    proxy_retarget(scene->proxy, scene->server->port);
}

TEST(reset_waits_and_restores_the_settings, BOTH_FACES)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SET app.x = 'kept'");
    proxy_retarget(scene.proxy, 0);
    struct task *task = task_start(serve_after_retries, &scene);
    assert_true(client_reset(scene.client));
    task_join(task);
    assert_yields(scene.client, "SHOW app.x", "kept");
    assert_logged("event=connect_waited", 1);
}

static unsigned resets;

static int count_resets(PGEventId id, void *details, void *unused)
{
    (void)details, (void)unused;
    resets += id == PGEVT_CONNRESET;
    return 1;
}

TEST(reset_of_a_handle_that_was_never_up_waits_too, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct scene scene = {server_shared(), proxy_start(0), NULL};
    struct client client = {try_connect(proxy_conninfo(scene.proxy)), client_face, .epoll = -1};
    assert_true(PQregisterEventProc(client.conn, count_resets, "count", NULL));
    proxy_retarget(scene.proxy, refuser_start("57P03", "the database system is starting up"));
    struct task *task = task_start(serve_after_retries, &scene);
    assert_true(client_reset(&client));
    task_join(task);
    assert_int_equal(resets, 1);
    assert_runs(&client, "SELECT 1");
    client_finish(&client);
}

static unsigned count_descriptors(void)
{
    unsigned count = 0;
    DIR *directory = opendir("/proc/self/fd");
    REQUIRE(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

struct polled {
    PGconn *conn;
    PostgresPollingStatusType status;
};

static struct pollfd awaited_by(struct polled polled)
{
    bool is_over = polled.status == PGRES_POLLING_OK || polled.status == PGRES_POLLING_FAILED;
    return (struct pollfd){is_over ? -1 : PQsocket(polled.conn),
                           polled.status == PGRES_POLLING_READING ? POLLIN : POLLOUT, 0};
}

/* Polls each connect that is ready, once any is. Returns how many those were. */
static int poll_all(struct polled *all, struct pollfd *awaited, size_t count)
{
    for (size_t i = 0; i < count; i++)
        awaited[i] = awaited_by(all[i]);
    int ready = poll(awaited, count, PATIENCE_MS);
    REQUIRE(ready > 0);
    for (size_t i = 0; i < count; i++)
        if (awaited[i].revents)
            all[i].status = PQconnectPoll(all[i].conn);
    return ready;
}

TEST(polled_wait_keeps_one_descriptor_and_does_not_spin, ASYNC)
{
    set_policy("TIMEOUT=1min CONNECT=always");
    struct text conninfo = text_of("%s port=%d", server_shared()->conninfo, port_reserve());
    unsigned descriptors = count_descriptors();
    struct polled polled = {PQconnectStart(conninfo.text), PGRES_POLLING_WRITING};
    struct pollfd awaited;
    int number = PQsocket(polled.conn), polls = 0;
    for (int64_t end = now_ms() + 300; now_ms() < end; polls++) {
        poll_all(&polled, &awaited, 1);
        assert_int_equal(PQsocket(polled.conn), number);
        assert_int_equal(count_descriptors(), descriptors + 1);
        /* A call that comes too early does no harm. */
        polled.status = PQconnectPoll(polled.conn);
        assert_int_not_equal(PQstatus(polled.conn), CONNECTION_BAD);
    }
    assert_in_range(polls, 1, 40);
    PQfinish(polled.conn);
    assert_int_equal(count_descriptors(), descriptors);
}

TEST(nonblocking_mode_can_be_set_while_a_connect_waits, ASYNC)
{
    set_policy("TIMEOUT=1min CONNECT=always");
    struct proxy *proxy = proxy_start(0);
    struct polled polled = {PQconnectStart(proxy_conninfo(proxy)), PGRES_POLLING_WRITING};
    struct pollfd awaited;
    while (connections(proxy) < 3) {
        poll_all(&polled, &awaited, 1);
        assert_int_equal(PQsetnonblocking(polled.conn, 1), 0);
    }
    proxy_retarget(proxy, server_shared()->port);
    while (polled.status != PGRES_POLLING_OK)
        poll_all(&polled, &awaited, 1);
    assert_true(PQisnonblocking(polled.conn));
    PQfinish(polled.conn);
}

TEST(retry_sends_its_startup_packet_before_the_program_gets_control, ASYNC)
{
    enum {
        LINGER_MS = 24
    };
    set_policy("TIMEOUT=1min");
    struct proxy *proxy =
        proxy_start(refuser_start("57P03", "the database system is shutting down"));
    struct polled polled = {
        PQconnectStart(text_of("%s sslmode=prefer", proxy_conninfo(proxy)).text),
        PGRES_POLLING_WRITING};
    struct pollfd awaited;
    while (connections(proxy) < 2)
        poll_all(&polled, &awaited, 1);
    for (int64_t calm_at = 0; connections(proxy) < 6;) {
        poll_all(&polled, &awaited, 1);
        ConnStatusType status = PQstatus(polled.conn);
        if (status != CONNECTION_SSL_STARTUP && status != CONNECTION_MADE)
            calm_at = now_ms();
        else /* only a starved machine gets here */
            assert_true(now_ms() - calm_at >= LINGER_MS);
    }
    PQfinish(polled.conn);
    AWAIT(proxy_counts(proxy).open == 0);
}

static bool is_asleep(struct polled polled)
{
    struct pollfd awaited = awaited_by(polled);
    return polled.status == PGRES_POLLING_READING && PQstatus(polled.conn) == CONNECTION_STARTED &&
           poll(&awaited, 1, 0) == 0;
}

TEST(sleepers_that_come_back_late_do_not_go_one_at_a_time, ASYNC)
{
    enum {
        CROWD = 4,
        LATE_MS = 1100
    };
    struct polled crowd[CROWD];
    struct pollfd awaited[CROWD];
    set_policy("TIMEOUT=1min CONNECT=always");
    struct proxy *proxy = proxy_start(0);
    for (size_t i = 0; i < CROWD; i++) {
        crowd[i] = (struct polled){PQconnectStart(proxy_conninfo(proxy)), PGRES_POLLING_WRITING};
        while (!is_asleep(crowd[i]))
            poll_all(&crowd[i], awaited, 1);
    }
    proxy_retarget(proxy, server_shared()->port);
    client_of(try_connect(proxy_conninfo(proxy)));
    sleep_ms(LATE_MS);

    unsigned before = connections(proxy);
    proxy_arm(proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true, .may_miss = true});
    assert_int_equal(poll_all(crowd, awaited, CROWD), CROWD);
    AWAIT(connections(proxy) == before + CROWD);
    for (size_t i = 0; i < CROWD; i++)
        PQfinish(crowd[i].conn);
}

TEST(first_connect_that_gets_through_wakes_the_others, ASYNC)
{
    enum {
        CROWD = 30
    };
    struct polled crowd[CROWD];
    struct pollfd awaited[CROWD];
    set_policy("TIMEOUT=1min CONNECT=always");
    struct proxy *proxy = proxy_start(0);
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = (struct polled){PQconnectStart(proxy_conninfo(proxy)), PGRES_POLLING_WRITING};
    while (connections(proxy) < CROWD + 3)
        poll_all(crowd, awaited, CROWD);
    proxy_retarget(proxy, server_shared()->port);
    unsigned asleep = CROWD;
    for (bool is_through = false; !is_through;) {
        poll_all(crowd, awaited, CROWD);
        asleep = 0;
        for (size_t i = 0; i < CROWD; i++) {
            is_through |= crowd[i].status == PGRES_POLLING_OK;
            asleep += is_asleep(crowd[i]);
        }
    }
    /* One that was to probe next sleeps until then. */
    assert_in_range(asleep, 0, 3);
    for (size_t i = 0; i < CROWD; i++)
        PQfinish(crowd[i].conn);
}
