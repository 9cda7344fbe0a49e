/* What only the asynchronous API can do: read while idle, take rows as they come, never block. */
#include "support/newer.h"

#include <limits.h>
#include <poll.h>
#include <string.h>

#define READ "SELECT generate_series(1, 5) " MARK

TEST(loss_that_shows_while_reading_an_idle_connection_is_healed, BOTH_FACES)
{
    struct scene scene = scene_after("", "SET app.x = 5");
    PGconn *conn = scene.client->conn;
    scene_terminate(scene);
    for (int reads = 0; reads < 3; reads++) {
        assert_true(PQconsumeInput(conn));
        assert_false(PQisBusy(conn));
        assert_null(PQnotifies(conn));
        assert_null(PQgetResult(conn));
        assert_int_equal(PQstatus(conn), CONNECTION_OK);
        assert_int_equal(PQtransactionStatus(conn), PQTRANS_IDLE);
    }
    AWAIT(PQconsumeInput(conn) && log_count("event=healed reason=idle"));
    /* Else an event loop would spin. */
    assert_int_equal(poll(&(struct pollfd){PQsocket(conn), POLLIN, 0}, 1, 0), 0);
    assert_runs(scene.client, "INSERT INTO t VALUES (current_setting('app.x')::int)");
    assert_table(scene.server, "5");
    assert_string_equal(scene.client->notices.text, "");
    assert_connections(scene.proxy, 2);
}

TEST(loss_that_shows_while_reading_in_a_transaction_is_reported, BOTH_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nINSERT INTO t VALUES (1)");
    scene_terminate(scene);
    AWAIT(!PQconsumeInput(scene.client->conn));
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_lost(scene.client, "COMMIT");
    assert_table(scene.server, "");
}

TEST(program_may_free_its_arguments_once_they_are_sent, BOTH_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    struct text sql = text_of("SELECT length($1::bytea) " MARK);
    char bytes[] = {'a', 0, 'b'};
    proxy_lose_reply(scene.proxy, MARK);
    int sent = PQsendQueryParams(scene.client->conn, sql.text, 1, NULL, PARAMETERS(bytes),
                                 &(int){sizeof bytes}, &(int){1}, 0);
    memset(sql.text, 'x', 10);
    assert_rows(client_collect(scene.client, sent), "3");
    assert_sends(scene.proxy, MARK, 2);
}

static void dawdle(void *unused)
{
    (void)unused;
    sleep_ms(150);
}

TEST(statement_runs_although_the_program_finishes_without_reading, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    /* Keeps pgheal's first question open for longer than any send would wait for it. */
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, PASS, 'Z', .action = dawdle});
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t VALUES (1)"));
    client_finish(scene.client);
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(held_write_commits_although_the_program_resets_without_reading, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t VALUES (1)"));
    assert_true(client_reset(scene.client));
    server_await(scene.server, "SELECT count(*) = 1 FROM t");
}

TEST(statement_runs_although_the_program_only_consumes_input, ASYNC)
{
    struct scene scene = scene_after("", "");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, PASS, 'Z', .action = dawdle});
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t VALUES (1) " MARK));
    AWAIT(PQconsumeInput(scene.client->conn) && proxy_sends(scene.proxy, MARK));
    assert_ok(client_collect(scene.client, 1));
    assert_table(scene.server, "1");
}

static const struct mode {
    const char *name;
    int chunk;
    ExecStatusType status;
} modes[] = {{"single_row", 1, PGRES_SINGLE_TUPLE}, {"chunked", 2, RESULT_TUPLES_CHUNK}};

static struct scene scene_for(const struct mode *mode)
{
    if (mode->chunk > 1)
        require_libpq(17);
    return scene_after("", "SELECT 1");
}

static void take_first_rows(struct client *client, const struct mode *mode)
{
    assert_true(PQsendQuery(client->conn, READ));
    assert_true(mode->chunk > 1 ? PQsetChunkedRowsMode(client->conn, mode->chunk)
                                : PQsetSingleRowMode(client->conn));
    PGresult *first = client_next_result(client);
    assert_int_equal(PQresultStatus(first), mode->status);
    assert_int_equal(PQntuples(first), mode->chunk);
    PQclear(first);
}

TEST_ROWS(row_mode_holds_for_a_statement_that_is_healed, BOTH_FACES, modes)
{
    struct scene scene = scene_for(row);
    const char *rest = row->chunk > 1 ? "3,4,5" : "2,3,4,5";
    scene_terminate(scene);
    take_first_rows(scene.client, row);
    assert_rows(client_collect(scene.client, 1), rest);

    proxy_lose_reply(scene.proxy, MARK);
    take_first_rows(scene.client, row);
    assert_rows(client_collect(scene.client, 1), rest);
    assert_sends(scene.proxy, MARK, 3);
}

TEST_ROWS(row_that_was_handed_over_never_comes_twice, BOTH_FACES, modes)
{
    struct scene scene = scene_for(row);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'D', .skip = (unsigned)row->chunk});
    take_first_rows(scene.client, row);
    proxy_cut(scene.proxy);
    struct reply rest = client_collect(scene.client, 1);
    assert_loss(rest);
    assert_string_equal(rest.rows.text, "");
    assert_sends(scene.proxy, MARK, 1);
    assert_yields(scene.client, READ, "1,2,3,4,5");
}

TEST(result_that_was_handed_over_never_comes_twice, BOTH_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'T', .skip = 1});
    assert_true(PQsendQuery(scene.client->conn, "SELECT 1; SELECT 2 " MARK));
    PQclear(client_next_result(scene.client));
    proxy_cut(scene.proxy);
    assert_loss(client_collect(scene.client, 1));
    assert_sends(scene.proxy, MARK, 1);
}

TEST(write_that_lacks_only_its_last_message_is_not_resent, BOTH_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'Z'});
    assert_rows_or_loss(client_query(scene.client, "INSERT INTO t VALUES (1) " MARK), "");
    assert_yields(scene.client, "TABLE t", "1");
    assert_sends(scene.proxy, MARK, 1);
}

/* Each makes pgheal talk to the server on its own account. */
static const struct {
    const char *name;
    const char *policy;
    const char *before;
    bool is_healed;
    const char *sql;
} errands[] = {
    {"identity", "", "", false, "SELECT 1"},
    {"ping", "PING_AFTER=1ms", "SELECT 1", false, "INSERT INTO t VALUES (1)"},
    {"reading_back_a_setting", "", "SELECT 1", false, "SELECT set_config('app.x', 1 || '', false)"},
    {"reading_back_locks", "", "SELECT pg_advisory_lock(1)", false, "SELECT pg_advisory_unlock(1)"},
    {"preparing_again", "", "PREPARE p AS SELECT 1", true, "EXECUTE p"},
    {"exact_write", "RETRY=exact", "SELECT 1", false, "INSERT INTO t VALUES (abs(1))"},
    {"exact_commit", "RETRY=exact", "BEGIN\nINSERT INTO t VALUES (1)", false, "COMMIT"},
    {"exact_read", "RETRY=exact TRANSACTIONS=replay", "SELECT 1", false, "SELECT upper('a')"},
};

/* The server's messages move only between calls, so a call that waits for one never returns. */
static void collect_in_lockstep(struct scene scene)
{
    PGconn *conn = scene.client->conn;
    for (;;) {
        assert_in_range(PQflush(conn), 0, 1);
        assert_true(PQconsumeInput(conn));
        if (PQisBusy(conn)) {
            proxy_release(scene.proxy);
            sleep_ms(1);
            continue;
        }
        PGresult *result = PQgetResult(conn);
        if (!result)
            return;
        assert_int_not_equal(PQresultStatus(result), PGRES_FATAL_ERROR);
        PQclear(result);
    }
}

TEST_ROWS(no_call_blocks_on_a_healthy_connection, ASYNC, errands)
{
    case_allow_seconds(PATIENCE_MS / 1000);
    struct scene scene = scene_after(row->policy, row->before);
    if (row->is_healed) {
        scene_terminate(scene);
        assert_runs(scene.client, "SELECT 1");
    }
    sleep_ms(20); /* idle for long enough to be pinged */
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .times = UINT_MAX});
    for (int round = 0; round < 2; round++) {
        assert_true(PQsendQuery(scene.client->conn, round == 0 ? row->sql : "SELECT 1"));
        collect_in_lockstep(scene);
    }
    assert_connections(scene.proxy, 1 + row->is_healed);
}

TEST(no_call_of_a_pipeline_blocks, ASYNC)
{
    require_libpq(14);
    case_allow_seconds(PATIENCE_MS / 1000);
    struct scene scene = scene_after("", "");
    PGconn *conn = scene.client->conn;
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .times = UINT_MAX});
    assert_true(PQenterPipelineMode(conn));
    assert_true(PQsendQueryParams(conn, "SELECT set_config('app.x', 1 || '', false)", 0, NULL, NULL,
                                  NULL, NULL, 0));
    assert_true(PQpipelineSync(conn));
    collect_in_lockstep(scene);
    assert_false(PQexitPipelineMode(conn));
    collect_in_lockstep(scene);
    assert_true(PQexitPipelineMode(conn));
    assert_connections(scene.proxy, 1);
}

TEST(polled_reset_never_blocks, ASYNC)
{
    case_allow_seconds(PATIENCE_MS / 1000);
    struct scene scene = scene_after("", "SET app.x = 'kept'");
    PGconn *conn = scene.client->conn;
    proxy_arm(scene.proxy,
              (struct fault){TO_CLIENT, HOLD, .during_login = true, .times = UINT_MAX});
    assert_true(PQresetStart(conn));
    for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;) {
        assert_int_not_equal(status, PGRES_POLLING_FAILED);
        struct pollfd watched = {PQsocket(conn), status == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                                 0};
        if (poll(&watched, 1, 1) == 1)
            status = PQresetPoll(conn);
        else
            proxy_release(scene.proxy);
    }
    proxy_disarm(scene.proxy);
    scene.client->face = BLOCKING;
    assert_yields(scene.client, "SHOW app.x", "kept");
    assert_connections(scene.proxy, 2);
}
