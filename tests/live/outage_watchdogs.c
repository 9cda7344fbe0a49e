/* PGHEAL_DEAD_PEER and PGHEAL_PING_AFTER where nothing is wrong. */
#include "live/outage/pending.h"
#include "live/outage/trips.h"
#include "support/newer.h"
#include "support/pooler.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

enum {
    LARGE = 16 << 20, /* more than the kernel's buffers at both ends hold */
    LINE = 64 << 10,
};

static const char *large_statement(void)
{
    static const char start[] = "INSERT INTO t VALUES (1) --";
    char *sql = allocate_for_good(LARGE + 1);
    memset(sql, 'x', LARGE);
    memcpy(sql, start, sizeof start - 1);
    return sql;
}

static void copy_in_much(void *argument)
{
    struct client *client = argument;
    char line[LINE];
    memset(line, 'x', sizeof line);
    line[sizeof line - 1] = '\n';
    assert_int_equal(client_query(client, "COPY slow FROM STDIN").status, PGRES_COPY_IN);
    for (unsigned i = 0; i < LARGE / LINE; i++) {
        assert_int_equal(PQputCopyData(client->conn, line, sizeof line), 1);
        while (PQflush(client->conn) > 0)
            poll(&(struct pollfd){.fd = client->socket, .events = POLLOUT}, 1, PATIENCE_MS);
    }
    assert_string_equal(client_collect(client, PQputCopyEnd(client->conn, NULL) > 0).tag,
                        "COPY 256");
}

static void pipeline_much(void *argument)
{
    if (PQlibVersion() < 140000)
        return;
    struct client *client = argument;
    const char *filler = large_statement() + LARGE - LINE;
    assert_true(PQenterPipelineMode(client->conn));
    for (unsigned i = 0; i < LARGE / LINE; i++)
        assert_true(PQsendQueryParams(client->conn, "INSERT INTO slow VALUES ($1)", 1, NULL,
                                      &filler, NULL, NULL, 0));
    assert_true(PQpipelineSync(client->conn));
    for (unsigned i = 0; i < LARGE / LINE; i++)
        assert_string_equal(client_collect(client, 1).tag, "INSERT 0 1");
}

static void set_tcp_option(int socket, int name, int value)
{
    REQUIRE(setsockopt(socket, IPPROTO_TCP, name, &value, sizeof value) == 0);
}

/* All wait at once, to save time. The canary has a plain TCP_USER_TIMEOUT of twice the limit, and
 * its death shows that the stall was long and full enough to do harm. */
TEST(dead_peer_spares_every_peer_that_is_only_slow, BOTH_FACES)
{
    set_policy("DEAD_PEER=1s TIMEOUT=0");
    struct server *server = server_shared();
    server_query(server, "CREATE TABLE slow (line text);"
                         "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS"
                         "  $$ BEGIN PERFORM " GATE "; RETURN NEW; END $$;"
                         "CREATE TRIGGER stall BEFORE INSERT ON slow"
                         "  FOR EACH ROW EXECUTE FUNCTION stall()");
    struct observer gate = gate_close(server);
    int pooler = pooler_new(server, "transaction", "default_pool_size = 1")->port;
    struct client *holder = client_connect("%s port=%d", server->conninfo, pooler);
    struct client *queued = client_connect("%s port=%d", server->conninfo, pooler);
    struct client *canary =
        client_connect("%s port=%d tcp_user_timeout=2000", server->conninfo, pooler);
    /* Some builds of libpq accept the option and ignore it. */
    set_tcp_option(PQsocket(canary->conn), TCP_USER_TIMEOUT, 2000);
    canary->face = BLOCKING; /* after a failed write, early builds of libpq 12 stay busy for good */
    assert_runs(queued, "SELECT 1");
    assert_runs(canary, "SELECT 1");
    assert_runs(holder, "BEGIN");

    struct pending *large = pending_query(queued, large_statement());
    struct pending *slow =
        pending_query(client_connect("%s", server->conninfo), "SELECT pg_sleep(2)");
    struct pending *locked = pending_query(client_connect("%s", server->conninfo), "SELECT " GATE);
    struct task *copy = task_start(copy_in_much, client_connect("%s", server->conninfo));
    struct task *pipeline = task_start(pipeline_much, client_connect("%s", server->conninfo));
    assert_loss(client_query(canary, large_statement()));

    gate_open(gate);
    assert_runs(holder, "COMMIT");
    assert_ok(pending_reply(large));
    assert_ok(pending_reply(slow));
    assert_ok(pending_reply(locked));
    task_join(copy);
    task_join(pipeline);
    assert_table(server, "1");
    assert_logged("event=healed", 0);
}

static int tcp_option(int socket, int name)
{
    int value = 0;
    REQUIRE(getsockopt(socket, IPPROTO_TCP, name, &value, &(socklen_t){sizeof value}) == 0);
    return value;
}

static const struct {
    const char *name;
    const char *policy;
    const char *before;
    int user_timeout;
} timeouts[] = {
    {"default", "", "SELECT 1", 30000},
    {"given", "DEAD_PEER=7s", "SELECT 1", 7000},
    {"off", "DEAD_PEER=off", "SELECT 1", 0},
    {"default_in_a_transaction", "", "BEGIN; INSERT INTO t VALUES (1)", 0},
    {"default_with_a_session_lock", "", "SELECT pg_advisory_lock(1)", 0},
    {"given_in_a_transaction", "DEAD_PEER=7s", "BEGIN; INSERT INTO t VALUES (1)", 7000},
};

TEST_ROWS(dead_peer_applies_where_it_helps_or_was_asked_for, BOTH_FACES, timeouts)
{
    set_policy(row->policy);
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    int socket = PQsocket(client->conn);
    assert_runs(client, row->before);
    struct observer blocker = observer_open(server);
    observer_query(blocker, "CREATE TABLE locked ()");
    observer_query(blocker, "BEGIN; LOCK locked");
    struct pending *read = pending_query(client, "TABLE locked");
    await_lock_waiters(server, 1);
    assert_int_equal(tcp_option(socket, TCP_USER_TIMEOUT), row->user_timeout);
    observer_close(blocker);
    assert_ok(pending_reply(read));
}

static void assert_timed_behind_a_lock(struct client *client, int socket, const char *sql)
{
    struct observer blocker = observer_open(server_shared());
    observer_query(blocker, "BEGIN; LOCK t");
    struct pending *read = pending_query(client, sql);
    AWAIT(tcp_option(socket, TCP_USER_TIMEOUT) == 30000);
    observer_close(blocker);
    assert_ok(pending_reply(read));
}

TEST(dead_peer_applies_again_once_a_lock_is_given_up, BLOCKING)
{
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    int socket = PQsocket(client->conn);
    assert_runs(client, "SELECT pg_advisory_lock(1)");
    for (int i = 0; i < 2; i++)
        assert_ok(client_collect(client, PQsendQuery(client->conn, "TABLE t")));
    assert_int_equal(tcp_option(socket, TCP_USER_TIMEOUT), 0);
    assert_runs(client, "SELECT pg_advisory_unlock(1)");
    assert_runs(client, "TABLE t");
    assert_timed_behind_a_lock(client, socket, "TABLE t");
}

TEST(dead_peer_applies_to_a_string_whose_first_result_comes_at_once, BLOCKING)
{
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    int socket = PQsocket(client->conn);
    assert_script(client, "SELECT 1\nINSERT INTO t VALUES (1)\nINSERT INTO t VALUES (1)");
    assert_timed_behind_a_lock(client, socket, "SELECT 1; SELECT repeat('x', 9000); TABLE t");
}

/* A write leaves the socket without a limit. */
TEST(dead_peer_applies_to_a_step_ahead_of_a_statement, BOTH_FACES)
{
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    int socket = PQsocket(client->conn);
    assert_runs(client, "PREPARE p AS TABLE t");
    server_terminate(server);
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_int_equal(tcp_option(socket, TCP_USER_TIMEOUT), 0);
    assert_timed_behind_a_lock(client, socket, "EXECUTE p");
}

static const struct {
    const char *name;
    const char *policy;
    int user_timeout;
} streams[] = {
    {"default", "", 0},
    {"given", "DEAD_PEER=7s", 7000},
    {"resumable", "TRANSACTIONS=replay", 30000},
};

TEST_ROWS(dead_peer_spares_a_stream_that_could_not_be_resumed, BOTH_FACES, streams)
{
    set_policy(row->policy);
    struct client *client = client_connect("%s", server_shared()->conninfo);
    int socket = PQsocket(client->conn);
    assert_runs(client, "VALUES (1), (2)");
    assert_true(PQsendQuery(client->conn, "VALUES (1), (2)") && PQsetSingleRowMode(client->conn));
    PQclear(client_next_result(client));
    assert_int_equal(tcp_option(socket, TCP_USER_TIMEOUT), row->user_timeout);
    assert_rows(client_collect(client, 1), "2");
    if (!*row->policy)
        assert_timed_behind_a_lock(client, socket, "TABLE t");
}

TEST(options_that_the_program_set_on_the_socket_are_left_alone, BOTH_FACES)
{
    struct client *client = client_connect("%s", server_shared()->conninfo);
    int socket = PQsocket(client->conn);
    set_tcp_option(socket, TCP_USER_TIMEOUT, 99000);
    set_tcp_option(socket, TCP_KEEPIDLE, 77);
    /* pgheal would lift its own for the second, and put them back after the third. */
    const char *statements[] = {"BEGIN", large_statement(), "COMMIT"};
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        assert_runs(client, statements[i]);
        assert_int_equal(tcp_option(socket, TCP_USER_TIMEOUT), 99000);
        assert_int_equal(tcp_option(socket, TCP_KEEPIDLE), 77);
    }
}

TEST(keepalive_of_the_program_is_kept_across_a_heal, BOTH_FACES)
{
    set_policy("DEAD_PEER=7s");
    struct server *server = server_shared();
    struct client *client = client_connect("%s keepalives_idle=77", server->conninfo);
    assert_runs(client, "SELECT 1");
    assert_int_equal(tcp_option(PQsocket(client->conn), TCP_KEEPIDLE), 77);
    server_terminate(server);
    assert_runs(client, "SELECT 1");
    assert_int_equal(tcp_option(PQsocket(client->conn), TCP_KEEPIDLE), 77);
}

static const struct {
    const char *name;
    const char *policy;
    unsigned trips;
} pings[] = {
    {"idle_for_long", "PING_AFTER=20ms", 2},
    {"idle_briefly", "PING_AFTER=1min", 1},
    {"off", "PING_AFTER=off", 1},
};

TEST_ROWS(ping_costs_one_round_trip_and_only_after_idling, BOTH_FACES, pings)
{
    set_policy(row->policy);
    struct scene scene = scene_open(server_shared());
    assert_ok(client_prepare(scene.client, "add", "INSERT INTO t VALUES (1)"));
    struct trips *trips = trips_watch(scene.proxy);
    sleep_ms(30);
    assert_ok(client_execute(scene.client, "add", NULL));
    assert_int_equal(trips_take(trips), row->trips);
    assert_table(scene.server, "1");
}
