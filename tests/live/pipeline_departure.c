/* A pipeline that the program has sent and flushed runs to its end, though nobody reads it. */
#include "live/outage/pending.h"
#include "support/newer.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define EXACT "RETRY=exact TRANSACTIONS=replay"
#define UPDATE "UPDATE t SET v = v + 1"
#define RETURNING "UPDATE t SET v = v + 1 RETURNING v"

static struct scene open_pipeline(const char *policy, const char *script)
{
    require_libpq(14);
    struct scene scene = scene_after(policy, script);
    assert_true(PQenterPipelineMode(scene.client->conn));
    return scene;
}

/* An empty string stands for a Sync. */
static void queue_all(PGconn *conn, const char *const *requests)
{
    for (; *requests; requests++)
        assert_true(**requests ? PQsendQueryParams(conn, *requests, 0, NULL, NULL, NULL, NULL, 0)
                               : PQpipelineSync(conn));
}

/* The last Sync is implied. */
static void send_all(PGconn *conn, const char *const *requests)
{
    queue_all(conn, requests);
    assert_true(PQpipelineSync(conn));
    AWAIT(PQflush(conn) == 0);
}

static void collect_all(struct client *client, const char *const *requests)
{
    for (; *requests; requests++) {
        struct reply reply = client_collect(client, 1);
        assert_true(**requests ? reply.ok : (int)reply.status == RESULT_PIPELINE_SYNC);
    }
    assert_int_equal(client_collect(client, 1).status, RESULT_PIPELINE_SYNC);
}

static const struct {
    const char *name;
    const char *requests[7];
    const char *left;
} unread[] = {
    {"plain", {"BEGIN", UPDATE, "COMMIT"}, "1"},
    {"rows", {"BEGIN", RETURNING, "COMMIT"}, "1"},
    {"slow", {"BEGIN", UPDATE " WHERE pg_sleep(0.15) IS NOT NULL", "COMMIT"}, "1"},
    {"synced", {"BEGIN", "SELECT v FROM t FOR UPDATE", "", UPDATE, "", "COMMIT"}, "1"},
    {"behind_a_read", {"SELECT 1", "", UPDATE}, "1"},
    {"twice", {"BEGIN", RETURNING, "COMMIT", "BEGIN", UPDATE, "COMMIT"}, "2"},
};

TEST_ROWS(transaction_commits_before_its_results_are_read, BOTH_FACES, unread)
{
    struct scene scene = open_pipeline(EXACT, "INSERT INTO t VALUES (0)");
    send_all(scene.client->conn, row->requests);
    server_await(scene.server, text_of("SELECT v = %s FROM t", row->left).text);
    collect_all(scene.client, row->requests);
    assert_table(scene.server, row->left);
    assert_connections(scene.proxy, 1);
}

TEST(row_mode_can_still_be_chosen_once_the_commit_has_left, BOTH_FACES)
{
    struct scene scene = open_pipeline(EXACT, "INSERT INTO t VALUES (1), (2)");
    PGconn *conn = scene.client->conn;
    send_all(conn, PARAMETERS("BEGIN", RETURNING, "COMMIT"));
    assert_ok(client_collect(scene.client, 1));
    assert_true(PQsetSingleRowMode(conn));
    PGresult *row_of_update = client_next_result(scene.client);
    assert_int_equal(PQresultStatus(row_of_update), PGRES_SINGLE_TUPLE);
    PQclear(row_of_update);
    assert_table(scene.server, "2,3");
}

static const struct {
    const char *name;
    void (*lose)(struct proxy *, const char *);
} cuts[] = {{"request", proxy_lose_request}, {"reply", proxy_lose_reply}};

TEST_ROWS(lost_commit_behind_unread_rows_is_resolved, BOTH_FACES, cuts)
{
    struct scene scene = open_pipeline(EXACT, "INSERT INTO t VALUES (0)");
    const char *const *requests = PARAMETERS("BEGIN", RETURNING, "COMMIT");
    row->lose(scene.proxy, "COMMIT");
    send_all(scene.client->conn, requests);
    AWAIT(proxy_counts(scene.proxy).faults);
    assert_true(poll(&(struct pollfd){PQsocket(scene.client->conn), POLLIN, 0}, 1, -1) > 0);
    assert_true(PQconsumeInput(scene.client->conn));
    collect_all(scene.client, requests);
    assert_table(scene.server, "1");
    assert_connections(scene.proxy, 2);
}

static void send_gated_transaction(struct scene scene)
{
    send_all(scene.client->conn,
             PARAMETERS("BEGIN", "INSERT INTO t SELECT v FROM gated", "COMMIT " MARK));
    await_lock_waiters(scene.server, 1);
    AWAIT(proxy_sends(scene.proxy, MARK));
}

static struct observer lock_gated_table(const struct server *server)
{
    struct observer holder = observer_open(server);
    observer_query(holder, "CREATE TABLE gated AS SELECT 1 AS v");
    observer_query(holder, "BEGIN; LOCK gated");
    return holder;
}

#define REPLAY "TRANSACTIONS=replay"
#define INSERT "INSERT INTO t VALUES (1)"

static const struct {
    const char *name;
    const char *policy;
    const char *requests[6];
} missed_begins[] = {
    {"refused", REPLAY, {"BEGIN ISOLATION LEVEL WRONG", "", INSERT}},
    {"skipped", REPLAY, {"SELECT 1 / 0", "BEGIN", "", INSERT}},
    {"timed_out", REPLAY, {"BEGIN", "", INSERT}},
    {"timed_out_under_exact", EXACT, {"BEGIN", "", INSERT}},
    {"timed_out_before_a_commit", EXACT, {"BEGIN", "", INSERT, "", "COMMIT"}},
};

static void outlast_timeout(void *unused)
{
    (void)unused;
    sleep_ms(1200);
}

/* The timeout runs from the BEGIN's Parse, and its Execute comes late. */
TEST_ROWS(write_behind_a_failed_begin_is_not_doubled, ASYNC, missed_begins)
{
    struct scene scene = open_pipeline(row->policy, "SET statement_timeout = 1000");
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, PASS, .type = 'B', .action = outlast_timeout});
    proxy_arm(scene.proxy, (struct fault){.direction = TO_CLIENT, .effect = HOLD});
    send_all(scene.client->conn, row->requests);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
    AWAIT(proxy_counts(scene.proxy).held);
    proxy_cut(scene.proxy);
    assert_false(client_collect(scene.client, 1).ok);
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    assert_sends(scene.proxy, INSERT, 1);
    assert_table(scene.server, "1");
}

TEST(batches_behind_a_begin_that_the_server_never_read_are_resent, ASYNC)
{
    struct scene scene = open_pipeline(REPLAY, "SELECT 1");
    const char *const *requests = PARAMETERS("BEGIN " MARK, "", INSERT);
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, HOLD, .text = MARK});
    send_all(scene.client->conn, requests);
    scene_terminate(scene);
    collect_all(scene.client, requests);
    send_all(scene.client->conn, PARAMETERS("COMMIT"));
    collect_all(scene.client, PARAMETERS("COMMIT"));
    assert_table(scene.server, "1");
}

TEST(commit_behind_a_request_that_the_server_stopped_is_run_again, BOTH_FACES)
{
    struct scene scene = open_pipeline(EXACT " RERUN_TERMINATED=always", "SELECT 1");
    struct observer holder = lock_gated_table(scene.server);
    send_gated_transaction(scene);
    scene_terminate(scene);
    observer_query(holder, "COMMIT");
    collect_all(scene.client, PARAMETERS("BEGIN", "INSERT", "COMMIT"));
    assert_table(scene.server, "1");
}

TEST(commit_that_left_ahead_of_its_probes_answer_is_never_run_again_on_a_guess, BOTH_FACES)
{
    struct scene scene = open_pipeline(EXACT, "SELECT 1");
    struct observer holder = lock_gated_table(scene.server);
    send_gated_transaction(scene);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .text = "INSERT 0 1",
                                          .keep_server_side = true});
    observer_query(holder, "COMMIT");
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
    struct reply reply;
    while ((reply = client_collect(scene.client, 1)).ok)
        continue;
    assert_string_equal(reply.sqlstate, "08007");
    assert_table(scene.server, "1");
}

TEST(backlog_that_no_socket_holds_never_blocks_a_read, ASYNC)
{
    enum {
        REQUESTS = 40,
        SIZE = 1 << 20
    };
    struct scene scene = open_pipeline("", "");
    PGconn *conn = scene.client->conn;
    struct observer gate = gate_close(scene.server);
    char *value = calloc(1, SIZE + 1);
    memset(value, 'x', SIZE);
    /* The identity query goes first, and keeps them all back. */
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .type = 'T'});
    assert_true(PQsendQueryParams(conn, "SELECT 1", 0, NULL, NULL, NULL, NULL, 0));
    for (int i = 0; i < REQUESTS; i++)
        assert_true(PQsendQueryParams(conn, "INSERT INTO t SELECT length($1) FROM " GATE, 1, NULL,
                                      PARAMETERS(value), NULL, NULL, 0));
    free(value);
    assert_true(PQpipelineSync(conn));
    AWAIT(PQflush(conn) == 0 && proxy_counts(scene.proxy).held);
    proxy_release(scene.proxy);
    /* A flush would send them all, and then wait at the gate, as it does without pgheal. */
    AWAIT(PQconsumeInput(conn) && !PQisBusy(conn));
    PGresult *first = PQgetResult(conn);
    assert_int_equal(PQresultStatus(first), PGRES_TUPLES_OK);
    PQclear(first);
    assert_null(PQgetResult(conn));
    AWAIT(PQconsumeInput(conn) && proxy_sends(scene.proxy, GATE));
    await_lock_waiters(scene.server, 1);
    gate_open(gate);
    for (int i = 0; i < REQUESTS; i++)
        assert_ok(client_collect(scene.client, 1));
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_SYNC);
    assert_server(scene.server, "SELECT count(*) FROM t", "40");
}

TEST(requests_behind_a_slow_commit_run_though_nobody_reads, BOTH_FACES)
{
    struct scene scene = open_pipeline(
        EXACT,
        "INSERT INTO t VALUES (0)\nCREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM " GATE "; RETURN NULL; END'\nCREATE CONSTRAINT TRIGGER wait AFTER UPDATE "
        "ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()");
    struct observer gate = gate_close(scene.server);
    const char *const *requests = PARAMETERS("BEGIN", UPDATE, "COMMIT", "BEGIN", UPDATE, "COMMIT");
    send_all(scene.client->conn, requests);
    gate_open(gate);
    server_await(scene.server, "SELECT v = 2 FROM t");
    collect_all(scene.client, requests);
    assert_connections(scene.proxy, 1);
}

static const struct {
    const char *name;
    const char *policy;
} policies[] = {{"safe", ""}, {"exact", EXACT}};

TEST_ROWS(unnamed_statement_behind_unread_rows_runs_though_nobody_reads, BOTH_FACES, policies)
{
    struct scene scene = open_pipeline(row->policy, "SELECT 1");
    PGconn *conn = scene.client->conn;
    const char *const *requests =
        PARAMETERS("BEGIN", "INSERT INTO t VALUES (0) RETURNING v", UPDATE, "COMMIT");
    for (const char *const *sql = requests; *sql; sql++) {
        assert_true(PQsendPrepare(conn, "", *sql, 0, NULL));
        assert_true(PQsendQueryPrepared(conn, "", 0, NULL, NULL, NULL, 0));
    }
    assert_true(PQpipelineSync(conn));
    AWAIT(PQflush(conn) == 0);
    server_await(scene.server, "SELECT sum(v) = 1 FROM t");
    for (int i = 0; i < 8; i++)
        assert_ok(client_collect(scene.client, 1));
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_SYNC);
}

TEST(statement_that_was_a_commit_until_this_batch_leaves_no_probe_behind, BOTH_FACES)
{
    struct scene scene = open_pipeline(EXACT, "INSERT INTO t VALUES (0)");
    PGconn *conn = scene.client->conn;
    assert_true(PQsendPrepare(conn, "s", "COMMIT", 0, NULL));
    assert_ok(client_collect(scene.client, PQpipelineSync(conn)));
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_SYNC);
    queue_all(conn, PARAMETERS("BEGIN", UPDATE, "DEALLOCATE s"));
    assert_true(PQsendPrepare(conn, "s", UPDATE, 0, NULL));
    assert_true(PQsendQueryPrepared(conn, "s", 0, NULL, NULL, NULL, 0));
    queue_all(conn, PARAMETERS("ROLLBACK", "BEGIN", UPDATE));
    assert_true(PQsendFlushRequest(conn) && PQflush(conn) >= 0);
    for (int i = 0; i < 8; i++)
        assert_ok(client_collect(scene.client, 1));
    proxy_lose_reply(scene.proxy, MARK);
    send_all(conn, PARAMETERS("COMMIT " MARK));
    struct reply reply = client_collect(scene.client, 1);
    assert_true(reply.ok || strcmp(reply.sqlstate, "08007") == 0);
    assert_table(scene.server, "1");
}
