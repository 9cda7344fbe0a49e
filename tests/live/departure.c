/* What the program has sent does run, or it is told: whatever pgheal had to put ahead of it. */
#include "live/outage/pending.h"
#include "support/newer.h"

#include <poll.h>
#include <stdatomic.h>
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

#define GATED_WRITE "INSERT INTO t SELECT 1 FROM " GATE

static void queue(PGconn *conn, const char *sql)
{
    assert_true(PQsendQueryParams(conn, sql, 0, NULL, NULL, NULL, NULL, 0));
}

static const struct {
    const char *name;
    const char *string;
    const char *batch[4];
} unfinished[] = {
    {"string", .string = "BEGIN; " GATED_WRITE "; COMMIT"},
    {"batch", .batch = {GATED_WRITE}},
    {"batch_with_commit", .batch = {"BEGIN", GATED_WRITE, "COMMIT"}},
};

TEST_ROWS(finish_is_not_kept_by_held_work_that_no_cancel_would_free, BLOCKING, unfinished)
{
    require_libpq(row->string ? 12 : 14);
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    PGconn *conn = scene.client->conn;
    struct observer gate = gate_close(scene.server);
    assert_true(row->string ? PQsendQuery(conn, row->string) : PQenterPipelineMode(conn));
    for (const char *const *sql = row->batch; *sql; sql++)
        queue(conn, *sql);
    assert_true(row->string || PQpipelineSync(conn));
    await_lock_waiters(scene.server, 1);
    client_finish(scene.client);
    gate_open(gate);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(write_whose_bound_has_struck_is_not_held_again, ASYNC | PIPELINED)
{
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_true(!scene.client->is_pipelined || PQenterPipelineMode(conn));
    queue(conn, WRITE " RETURNING v");
    assert_true(!scene.client->is_pipelined || PQpipelineSync(conn));
    AWAIT(PQflush(conn) == 0 && proxy_sends(scene.proxy, MARK));
    proxy_await_closed(scene.proxy);
    AWAIT(PQconsumeInput(conn) && PQisBusy(conn) >= 0 && proxy_sends(scene.proxy, MARK) == 2);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
    assert_rows(client_collect(scene.client, 1), "1");
}

TEST(finish_sends_again_a_write_whose_bound_has_struck, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    assert_true(PQsendQuery(scene.client->conn, WRITE " RETURNING v"));
    AWAIT(PQflush(scene.client->conn) == 0 && proxy_sends(scene.proxy, MARK));
    proxy_await_closed(scene.proxy);
    client_finish(scene.client);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(rows_of_a_batch_whose_bound_has_struck_are_those_of_its_second_run, BLOCKING)
{
    require_libpq(14);
    struct scene scene = scene_after("RETRY=exact", "CREATE SEQUENCE s");
    PGconn *conn = scene.client->conn;
    assert_true(PQenterPipelineMode(conn));
    for (int i = 0; i < 2; i++)
        queue(conn, "INSERT INTO t VALUES (nextval('s')) RETURNING v");
    assert_true(PQpipelineSync(conn));
    proxy_await_closed(scene.proxy);
    assert_rows(client_collect(scene.client, 1), "3");
    assert_rows(client_collect(scene.client, 1), "4");
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_SYNC);
    assert_table(scene.server, "3,4");
}

TEST(lost_commit_of_a_write_in_single_row_mode_is_resolved, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    PGconn *conn = scene.client->conn;
    proxy_lose_request(scene.proxy, "COMMIT");
    assert_true(PQsendQuery(conn, WRITE " RETURNING v") && PQsetSingleRowMode(conn));
    assert_rows(client_collect(scene.client, 1), "1");
    assert_table(scene.server, "1");
}

TEST(held_write_that_somebody_terminated_is_not_run_again_for_being_read_late, BLOCKING)
{
    require_libpq(14);
    struct scene scene = scene_after("RETRY=exact RERUN_TERMINATED=0", "SELECT 1");
    PGconn *conn = scene.client->conn;
    struct observer gate = gate_close(scene.server);
    queue(conn, GATED_WRITE " RETURNING v");
    await_lock_waiters(scene.server, 1);
    scene_terminate(scene);
    gate_open(gate);
    sleep_ms(1000); /* for as long as the bound */
    assert_loss(client_collect(scene.client, 1));
    assert_table(scene.server, "");
}

TEST(cancel_in_a_pipeline_spares_the_requests_that_follow_it, BOTH_FACES)
{
    require_libpq(14);
    struct scene scene = scene_after("", "");
    PGconn *conn = scene.client->conn;
    gate_close(scene.server);
    assert_true(PQenterPipelineMode(conn));
    queue(conn, GATED_WRITE MARK);
    assert_true(PQpipelineSync(conn));
    AWAIT(PQconsumeInput(conn) && PQflush(conn) == 0 && proxy_sends(scene.proxy, MARK));
    await_lock_waiters(scene.server, 1);
    assert_true(PQrequestCancel(conn));
    await_lock_waiters(scene.server, 0);
    queue(conn, "INSERT INTO t VALUES (2)");
    assert_true(PQpipelineSync(conn));
    assert_error(client_collect(scene.client, 1), "57014");
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_SYNC);
    assert_ok(client_collect(scene.client, 1));
}

TEST(statement_follows_a_copy_that_was_read_by_lines, BLOCKING)
{
    struct scene scene = scene_after("", "");
    char line[16];
    PQclear(PQexec(scene.client->conn, "COPY (VALUES (1)) TO STDOUT"));
    for (int i = 0; i < 2; i++)
        assert_int_equal(PQgetline(scene.client->conn, line, sizeof line), 0);
    assert_string_equal(line, "\\.");
    assert_yields(scene.client, "SELECT 5", "5");
}

TEST(descriptor_stays_writable_while_a_copy_is_fed_during_a_heal, ASYNC)
{
    require_libpq(14); /* 12 takes the data of a closed link without a word */
    struct scene scene = scene_after(EXACT " TIMEOUT=1min", "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_int_equal(client_collect(scene.client, PQsendQuery(conn, "COPY t FROM STDIN")).status,
                     PGRES_COPY_IN);
    proxy_retarget(scene.proxy, 0);
    proxy_cut(scene.proxy);
    int rows = 0;
    /* libpq notices the loss only once it has enough to send. */
    char line[9002];
    snprintf(line, sizeof line, "%9000d\n", 1);
    AWAIT(PQputCopyData(conn, line, sizeof line - 1) == 1 && ++rows && PQflush(conn) == 0 &&
          proxy_counts(scene.proxy).connections > 1);
    assert_int_equal(PQputCopyEnd(conn, NULL), 1);
    assert_int_equal(poll(&(struct pollfd){PQsocket(conn), POLLOUT, 0}, 1, 0), 1);
    proxy_retarget(scene.proxy, scene.server->port);
    assert_ok(client_collect(scene.client, 1));
    assert_server(scene.server, "SELECT count(*) FROM t", text_of("%d", rows).text);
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
    int pid = PQbackendPID(scene.client->conn);
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    AWAIT(PQconsumeInput(scene.client->conn) && proxy_counts(scene.proxy).connections > 2);
    assert_true(PQisBusy(scene.client->conn));
    assert_int_equal(PQclientEncoding(scene.client->conn), pg_char_to_encoding("UTF8"));
    assert_int_equal(PQbackendPID(scene.client->conn), pid);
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

TEST(write_that_needs_its_own_backend_commits_though_nobody_reads_it, ASYNC | PIPELINED)
{
    struct scene scene = scene_after("RETRY=exact", "CREATE SEQUENCE s\nSELECT nextval('s')");
    PGconn *conn = scene.client->conn;
    assert_true(!scene.client->is_pipelined || PQenterPipelineMode(conn));
    queue(conn, "INSERT INTO t VALUES (currval('s')) RETURNING v");
    assert_true(!scene.client->is_pipelined || PQpipelineSync(conn));
    AWAIT(PQflush(conn) == 0);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
    assert_rows(client_collect(scene.client, 1), "1");
}

static void await_flag(void *flag)
{
    AWAIT(*(atomic_bool *)flag);
}

TEST(large_statement_cut_off_within_a_flush_is_sent_again_whole, ASYNC)
{
    enum {
        SIZE = 15 << 20 /* more than the kernel's buffers hold */
    };
    struct scene scene = scene_after("", "SELECT 1");
    PGconn *conn = scene.client->conn;
    char *value = allocate_for_good(SIZE + 1);
    memset(value, 'x', SIZE);
    atomic_bool is_stuck = false;
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_BEFORE, .type = 'P', .action = await_flag,
                                          .argument = &is_stuck});
    int sent =
        PQsendQueryParams(conn, "SELECT length($1)", 1, NULL, PARAMETERS(value), NULL, NULL, 0);
    assert_int_equal(PQflush(conn), 1);
    is_stuck = true;
    poll(&(struct pollfd){PQsocket(conn), POLLIN, 0}, 1, -1);
    assert_true(PQconsumeInput(conn));
    assert_int_equal(PQflush(conn), 0);
    while (PQisBusy(conn)) {
        assert_int_equal(poll(&(struct pollfd){PQsocket(conn), POLLIN, 0}, 1, PATIENCE_MS), 1);
        assert_true(PQconsumeInput(conn));
    }
    assert_rows(client_collect(scene.client, sent), "15728640");
}

TEST(write_in_a_block_that_a_pipeline_opened_without_a_sync_is_not_forgotten, BOTH_FACES)
{
    require_libpq(14);
    struct scene scene = scene_after("", "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_ok(client_prepare(scene.client, "write", WRITE));
    for (int i = 0; i < 3; i++)
        assert_ok(client_execute(scene.client, "write", NULL));
    assert_true(PQenterPipelineMode(conn));
    queue(conn, "BEGIN");
    assert_ok(client_collect(scene.client, PQsendFlushRequest(conn) && PQflush(conn) >= 0));
    assert_true(PQexitPipelineMode(conn));
    assert_ok(client_execute(scene.client, "write", NULL));
    scene_terminate(scene);
    assert_lost(scene.client, "COMMIT");
    assert_table(scene.server, "1,1,1");
}
