/* What the program has sent does run, or it is told: whatever pgheal had to put ahead of it. */
#include "live/outage/pending.h"
#include "support/newer.h"

#include <stdio.h>
#include <string.h>

#define EXACT "RETRY=exact TRANSACTIONS=replay"
#define WRITE "INSERT INTO t VALUES (1) " MARK

TEST(flush_goes_on_until_the_statement_has_left, ASYNC)
{
    struct scene scene = scene_after("", "");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .type = 'T'});
    int64_t sent_at = now_ms();
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    assert_true(PQflush(scene.client->conn) == 1 || now_ms() - sent_at >= 100);
    AWAIT(proxy_counts(scene.proxy).held > 0);
    proxy_release(scene.proxy);
    AWAIT(PQflush(scene.client->conn) == 0 && proxy_sends(scene.proxy, MARK));
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(flush_does_not_wait_for_a_full_pool, ASYNC)
{
    struct scene scene = scene_after("", "");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .type = 'T'});
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    AWAIT(PQflush(scene.client->conn) == 0 && proxy_counts(scene.proxy).held > 0);
    proxy_release(scene.proxy);
    assert_ok(client_collect(scene.client, 1));
    assert_table(scene.server, "1");
}

TEST(loss_of_an_unread_write_is_reported_by_the_next_call, BOTH_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    proxy_lose_request(scene.proxy, MARK);
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    PGresult *result = PQexec(scene.client->conn, "INSERT INTO t VALUES (2)");
    assert_int_equal(PQresultStatus(result), PGRES_FATAL_ERROR);
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    PQclear(result);
    assert_runs(scene.client, "INSERT INTO t VALUES (3)");
    assert_table(scene.server, "3");
}

static const struct {
    const char *name;
    const char *sql;
} updates[] = {
    {"plain", "UPDATE t SET v = v + 1"},
    {"with_rows", "UPDATE t SET v = v + 1 RETURNING v"},
    {"string", "SELECT 1; UPDATE t SET v = v + 1"},
};

TEST_ROWS(held_writes_of_one_row_cannot_hang_each_other, ASYNC, updates)
{
    struct scene scene = scene_after(EXACT, "INSERT INTO t VALUES (0)");
    struct client *other = client_connect("%s", scene.server->conninfo);
    assert_true(PQsendQuery(scene.client->conn, row->sql));
    server_await(scene.server, "SELECT count(*) > 0 FROM pg_stat_activity WHERE state = 'idle in "
                               "transaction' OR (SELECT v = 1 FROM t)");
    assert_runs(other, row->sql);
    assert_ok(client_collect(scene.client, 1));
    assert_table(scene.server, "2");
}

TEST(finish_sends_a_held_write_that_waits_for_the_programs_own_lock, BLOCKING)
{
    struct scene scene = scene_after(EXACT, "SELECT 1");
    struct observer gate = gate_close(scene.server);
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t SELECT 1 FROM " GATE));
    await_lock_waiters(scene.server, 1);
    client_finish(scene.client);
    gate_open(gate);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(row_mode_does_not_leak_into_a_held_write, BOTH_FACES)
{
    struct scene scene = scene_after(EXACT, "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_rows(
        client_collect(scene.client, PQsendQuery(conn, "SELECT 1") && PQsetSingleRowMode(conn)),
        "1");
    PGresult *result = PQexecParams(conn, "INSERT INTO t VALUES ($1) RETURNING v", 1, NULL,
                                    PARAMETERS("7"), NULL, NULL, 0);
    assert_int_equal(PQntuples(result), 1);
    PQclear(result);
}

TEST(notice_that_a_flush_has_read_comes_at_the_next_call_that_may_run_a_hook, ASYNC)
{
    struct scene scene = scene_after(
        EXACT, "CREATE FUNCTION say() RETURNS int LANGUAGE plpgsql AS $$BEGIN RAISE NOTICE 'said' "
               "USING HINT = 'once'; RETURN 1; END$$\nINSERT INTO t VALUES (say())");
    struct text expected = scene.client->notices;
    unsigned commits = proxy_sends(scene.proxy, "COMMIT");
    scene.client->notices.text[0] = '\0';
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t VALUES (say())"));
    AWAIT(PQflush(scene.client->conn) >= 0 && PQconsumeInput(scene.client->conn) &&
          proxy_sends(scene.proxy, "COMMIT") > commits);
    assert_string_equal(scene.client->notices.text, "");
    assert_ok(client_collect(scene.client, 1));
    assert_string_equal(scene.client->notices.text, "NOTICE:  said\nHINT:  once\n");
    assert_string_equal(expected.text, scene.client->notices.text);
}

TEST(cancel_during_a_heal_drops_the_statement_for_good, ASYNC)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    PGcancel *cancel = PQgetCancel(scene.client->conn);
    char error[256];
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    AWAIT(PQconsumeInput(scene.client->conn) && proxy_counts(scene.proxy).connections > 2);
    assert_true(PQisBusy(scene.client->conn));
    assert_int_equal(PQclientEncoding(scene.client->conn), pg_char_to_encoding("UTF8"));
    assert_true(PQcancel(cancel, error, sizeof error));
    PQfreeCancel(cancel);
    struct reply reply = client_collect(scene.client, 1);
    assert_loss(reply);
    assert_string_equal(reply.sqlstate, "57014");
    proxy_retarget(scene.proxy, scene.server->port);
    assert_yields(scene.client, "SELECT count(*) FROM t", "0");
}

TEST(finish_completes_a_heal_only_in_blocking_mode, BOTH_FACES)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    AWAIT(PQconsumeInput(scene.client->conn) && proxy_counts(scene.proxy).connections > 2);
    proxy_retarget(scene.proxy, scene.server->port);
    client_finish(scene.client);
    AWAIT(proxy_counts(scene.proxy).open == 0);
    assert_sends(scene.proxy, MARK, client_face == BLOCKING);
    if (client_face == BLOCKING)
        server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(trace_shows_only_the_programs_own_traffic, BOTH_FACES)
{
    struct scene scene = scene_after("PING_AFTER=0", "");
    struct text trace = {""};
    FILE *file = fmemopen(trace.text, sizeof trace.text - 1, "w");
    PQtrace(scene.client->conn, file);
    assert_runs(scene.client, "SELECT set_config('app.x', 'a' || 'b', false) AS mine");
    PQuntrace(scene.client->conn);
    fclose(file);
    assert_non_null(strstr(trace.text, "mine"));
    assert_null(strstr(trace.text, "pg_catalog"));
    assert_null(strstr(trace.text, "current_database"));
}
