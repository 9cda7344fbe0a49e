/* A pipeline's requests are tracked, healed and sent again as any others are. */
#include "support/newer.h"

#include <string.h>

static struct scene scene_for_pipelines(const char *policy, const char *script)
{
    require_libpq(14);
    return scene_after(policy, script);
}

static void queue(struct client *client, const char *sql)
{
    assert_true(PQsendQueryParams(client->conn, sql, 0, NULL, NULL, NULL, NULL, 0));
}

static void assert_synced(struct client *client)
{
    assert_int_equal(client_collect(client, 1).status, RESULT_PIPELINE_SYNC);
}

/* Runs a whole pipeline, and returns a letter for each statement: ok, error or aborted. */
static struct text run_pipeline(struct client *client, const char *const *statements)
{
    assert_true(PQenterPipelineMode(client->conn));
    size_t count = 0;
    while (statements[count])
        queue(client, statements[count++]);
    assert_true(PQpipelineSync(client->conn));
    struct text outcomes = {""};
    for (size_t i = 0; i < count; i++) {
        struct reply reply = client_collect(client, 1);
        text_append(&outcomes,
                    reply.status == RESULT_PIPELINE_ABORTED ? "a"
                    : reply.ok                              ? "o"
                                                            : "e",
                    1);
    }
    assert_synced(client);
    assert_true(PQexitPipelineMode(client->conn));
    return outcomes;
}

#define assert_pipeline(client, outcomes, ...)                                                     \
    do {                                                                                           \
        struct text got = run_pipeline(client, PARAMETERS(__VA_ARGS__));                           \
        assert_string_equal(got.text, outcomes);                                                   \
    } while (0)

TEST(pipeline_heals_before_it_starts, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "PREPARE p AS INSERT INTO t VALUES (2)");
    scene_terminate(scene);
    assert_pipeline(scene.client, "ooo", "INSERT INTO t VALUES (1)", "EXECUTE p", "EXECUTE p");
    assert_table(scene.server, "1,2,2");
    assert_connections(scene.proxy, 2);
}

TEST(pipeline_mode_is_carried_over_an_idle_loss, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "");
    PGconn *conn = scene.client->conn;
    assert_true(PQenterPipelineMode(conn));
    assert_true(PQsendPrepare(conn, "add", "INSERT INTO t VALUES ($1) RETURNING v", 0, NULL));
    assert_true(PQpipelineSync(conn));
    assert_ok(client_collect(scene.client, 1));
    assert_synced(scene.client);

    for (int round = 1; round <= 2; round++) {
        scene_terminate(scene);
        /* psycopg reads before it sends. */
        assert_true(round == 1 || PQconsumeInput(conn));
        assert_true(PQsendQueryPrepared(conn, "add", 1, PARAMETERS("1"), NULL, NULL, 0));
        assert_true(PQpipelineSync(conn));
        assert_int_equal(PQpipelineStatus(conn), PQ_PIPELINE_ON);
        assert_rows(client_collect(scene.client, 1), "1");
        assert_synced(scene.client);
    }
    assert_table(scene.server, "1,1");
}

TEST(what_a_pipeline_does_to_the_session_is_tracked, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "");
    assert_pipeline(scene.client, "oo", "SET app.x = 'kept'",
                    "SELECT set_config('app.y', 'comp' || 'uted', false)");
    assert_pipeline(scene.client, "oea", "SET app.x = 'undone'", "SELECT 1 / 0",
                    "SET app.y = 'skipped'");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_setting('app.x'), current_setting('app.y')",
                  "kept|computed");

    assert_pipeline(scene.client, "oo", "BEGIN", "INSERT INTO t VALUES (1)");
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_runs(scene.client, "ROLLBACK");

    assert_pipeline(scene.client, "oo", "SELECT pg_advisory_lock(1)",
                    "SELECT pg_advisory_unlock(1)");
    scene_terminate(scene);
    assert_pipeline(scene.client, "o", "SELECT pg_advisory_lock(1)");
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (3)");
    assert_table(scene.server, "");
}

static void leave_pipeline_without_a_sync(struct client *client, const char *sql)
{
    assert_true(PQenterPipelineMode(client->conn));
    queue(client, sql);
    assert_true(PQsendFlushRequest(client->conn));
    assert_ok(client_collect(client, 1));
    assert_true(PQexitPipelineMode(client->conn));
}

/* The next simple query commits its work. From PostgreSQL 18 on, it joins an open transaction. */
TEST(pipeline_left_without_a_sync_ends_as_the_server_ends_it, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "SELECT 1");
    bool commits = scene.server->version < 18;
    leave_pipeline_without_a_sync(scene.client, "SET ROLE pg_monitor");
    assert_runs(scene.client, "SELECT 1");
    assert_false(client_query(scene.client, "SELECT 1/0").ok);
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_user = 'pg_monitor'", commits ? "t" : "f");
    assert_runs(scene.client, "RESET ROLE");

    leave_pipeline_without_a_sync(scene.client, "INSERT INTO t VALUES (1)");
    assert_runs(scene.client, "SELECT 1");
    scene_terminate(scene);
    if (commits)
        assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    else
        assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, commits ? "1,2" : "");
}

TEST(setting_that_a_lost_query_may_have_committed_is_not_dropped, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "SELECT 1");
    bool commits = scene.server->version < 18;
    leave_pipeline_without_a_sync(scene.client, "SET work_mem = '7MB'");
    proxy_lose_reply(scene.proxy, MARK);
    assert_lost(scene.client, "INSERT INTO t VALUES (1) " MARK);
    client_query(scene.client, "ROLLBACK");
    assert_rows_or_loss(client_query(scene.client, "SHOW work_mem"), commits ? "7MB" : "4MB");
    assert_table(scene.server, commits ? "1" : "");
}

TEST(ping_does_not_commit_a_pipeline_that_was_left_without_a_sync, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("RETRY=unsent PING_AFTER=0", "SELECT 1");
    leave_pipeline_without_a_sync(scene.client, "INSERT INTO t VALUES (1)");
    assert_runs(scene.client, "ROLLBACK");
    assert_table(scene.server, "");
}

static const struct {
    const char *name;
    const char *statements[5];
} endings[] = {
    {"failure", {"RESET ROLE", "SET app.x = 'new'", "CALL fail()"}},
    {"failure_after_reset_all", {"RESET ALL", "CALL fail()"}},
    {"commit_then_failure", {"SET app.x = 'new'", "CALL commit_()", "RESET ROLE", "SELECT 1/0"}},
    {"rollback", {"RESET ROLE", "DO 'BEGIN ROLLBACK; END'", "SET app.x = 'new'"}},
};

TEST_ROWS(routine_may_end_the_transaction_of_its_batch, BOTH_FACES, endings)
{
    struct scene scene = scene_for_pipelines(
        "", "CREATE PROCEDURE fail() LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END'\n"
            "CREATE PROCEDURE commit_() LANGUAGE plpgsql AS 'BEGIN COMMIT; END'\n"
            "SET ROLE tenant\nSET app.x = 'old'");
    const char *probe = "SELECT current_user, current_setting('app.x')";
    run_pipeline(scene.client, row->statements);
    struct reply before = client_query(scene.client, probe);
    assert_ok(before);
    scene_terminate(scene);
    assert_yields(scene.client, probe, before.rows.text);
}

static const struct {
    const char *name;
    const char *before;
    const char *change;
    const char *lock;
} dialects[] = {
    {"encoding", "SELECT 1", "SET client_encoding = sjis",
     "SELECT E'\x95\\', pg_advisory_lock(1), ''"},
    {"string_style", "SELECT 1", "SET standard_conforming_strings = off",
     "SELECT '\\'', pg_advisory_lock(1), ''"},
    {"reset", "SET standard_conforming_strings = off", "RESET ALL",
     "SELECT '\\', pg_advisory_lock(1), ''"},
};

TEST_ROWS(lock_is_not_lost_behind_a_change_of_dialect_in_its_batch, BOTH_FACES, dialects)
{
    struct scene scene = scene_for_pipelines("", row->before);
    assert_pipeline(scene.client, "oo", row->change, row->lock);
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    assert_table(scene.server, "");
}

TEST(change_of_dialect_before_a_batch_does_not_stop_healing, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "SET standard_conforming_strings = off\nBEGIN");
    assert_pipeline(scene.client, "ooo", "SELECT 1", "COMMIT", "SELECT E'\\''");
    scene_terminate(scene);
    assert_yields(scene.client, "SHOW standard_conforming_strings", "off");
}

TEST(setting_that_changed_no_dialect_does_not_stop_healing, BOTH_FACES)
{
    struct scene scene =
        scene_for_pipelines("", "BEGIN\nSET LOCAL standard_conforming_strings = on");
    assert_pipeline(scene.client, "ooo", "SELECT 1", "SELECT '\\'", "COMMIT");
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
}

TEST(pipeline_gives_a_name_to_another_statement_after_a_heal, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "PREPARE p AS SELECT 'old'");
    scene_terminate(scene);
    assert_pipeline(scene.client, "oo", "DEALLOCATE ALL", "PREPARE p AS SELECT 'new'");
    assert_yields(scene.client, "EXECUTE p", "new");
}

TEST(statement_that_a_failed_batch_kept_from_being_prepared_again_still_runs, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "PREPARE p AS INSERT INTO t VALUES (1)");
    PGconn *conn = scene.client->conn;
    scene_terminate(scene);
    assert_true(PQenterPipelineMode(conn));
    queue(scene.client, "SELECT 1/0");
    for (int batch = 0; batch < 2; batch++) {
        queue(scene.client, "EXECUTE p");
        assert_true(PQpipelineSync(conn));
    }
    assert_error(client_collect(scene.client, 1), "22012");
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_ABORTED);
    assert_synced(scene.client);
    assert_ok(client_collect(scene.client, 1));
    assert_synced(scene.client);
    assert_table(scene.server, "1");
}

TEST(statement_that_a_failed_batch_was_to_replace_is_the_old_one, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "PREPARE p AS SELECT 1");
    PGconn *conn = scene.client->conn;
    scene_terminate(scene);
    assert_true(PQenterPipelineMode(conn));
    queue(scene.client, "SELECT 1/0");
    queue(scene.client, "DEALLOCATE p");
    assert_true(PQsendPrepare(conn, "p", "SELECT 2", 0, NULL) && PQpipelineSync(conn));
    assert_true(PQsendQueryPrepared(conn, "p", 0, NULL, NULL, NULL, 0) && PQpipelineSync(conn));
    assert_error(client_collect(scene.client, 1), "22012");
    for (int skipped = 0; skipped < 2; skipped++)
        assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_ABORTED);
    assert_synced(scene.client);
    assert_rows(client_collect(scene.client, 1), "1");
}

static const struct {
    const char *name;
    bool heals;
    bool prepares_in_batch;
} displacements[] = {
    {"by_a_restore", true, false},
    {"by_a_restore_before_it_is_prepared", true, true},
    {"by_a_readback", false, false},
};

TEST_ROWS(failed_batch_leaves_no_query_of_pgheals_for_the_unnamed_statement, BOTH_FACES,
          displacements)
{
    static const char insert[] = "INSERT INTO t VALUES ($1)";
    struct scene scene = scene_for_pipelines(
        "", "PREPARE fail AS SELECT 1 / (random() * 0)::int\n"
            "PREPARE enter AS SELECT set_config('app.x', lower('KEPT'), false)");
    PGconn *conn = scene.client->conn;
    if (!row->prepares_in_batch)
        assert_ok(client_collect(scene.client, PQsendPrepare(conn, "", insert, 0, NULL)));
    assert_true(PQenterPipelineMode(conn));
    assert_true(PQsendQueryPrepared(conn, "enter", 0, NULL, NULL, NULL, 0) && PQpipelineSync(conn));
    assert_ok(client_collect(scene.client, 1));
    assert_synced(scene.client);
    if (row->heals)
        scene_terminate(scene);

    assert_true(PQsendQueryPrepared(conn, "fail", 0, NULL, NULL, NULL, 0));
    assert_true(!row->prepares_in_batch || PQsendPrepare(conn, "", insert, 0, NULL));
    for (int batch = 0; batch < 2; batch++)
        assert_true(PQsendQueryPrepared(conn, "", 1, PARAMETERS("7"), NULL, NULL, 0) &&
                    PQpipelineSync(conn));
    assert_error(client_collect(scene.client, 1), "22012");
    for (int skipped = 0; skipped <= row->prepares_in_batch; skipped++)
        assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_ABORTED);
    assert_synced(scene.client);
    assert_int_equal(client_collect(scene.client, 1).ok, !row->prepares_in_batch);
    assert_synced(scene.client);
    assert_true(PQexitPipelineMode(conn));
    assert_yields(scene.client, "SHOW app.x", "kept");
    assert_table(scene.server, row->prepares_in_batch ? "" : "7");
}

TEST(unnamed_statement_outlasts_the_return_of_one_that_it_runs, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "PREPARE p AS SELECT 7");
    PGconn *conn = scene.client->conn;
    scene_terminate(scene);
    assert_true(PQenterPipelineMode(conn) && PQsendPrepare(conn, "", "EXECUTE p", 0, NULL));
    assert_true(PQsendQueryPrepared(conn, "", 0, NULL, NULL, NULL, 0) && PQpipelineSync(conn));
    assert_ok(client_collect(scene.client, 1));
    assert_rows(client_collect(scene.client, 1), "7");
}

TEST(statement_that_a_routine_deallocated_is_the_programs_own_error, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "SELECT 1");
    scene_terminate(scene);
    assert_script(scene.client, "PREPARE p AS SELECT 1\nDO 'BEGIN DEALLOCATE ALL; END'");
    assert_pipeline(scene.client, "e", "EXECUTE p");
    assert_runs(scene.client, "SELECT 1");
    assert_connections(scene.proxy, 2);
}

TEST(rollback_in_a_pipeline_heals_a_lost_transaction, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "SELECT 1");
    for (int is_reported = 0; is_reported <= 1; is_reported++) {
        assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
        scene_terminate(scene);
        if (is_reported)
            assert_lost(scene.client, "SELECT 1");
        assert_pipeline(scene.client, "oo", "ROLLBACK", "INSERT INTO t VALUES (2)");
    }
    assert_table(scene.server, "2,2");
}

TEST(loss_in_a_pipeline_is_reported_and_its_rest_never_runs_alone, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("RETRY=always", "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_true(PQenterPipelineMode(conn));
    queue(scene.client, "INSERT INTO t VALUES (1) " MARK);
    assert_true(PQsendFlushRequest(conn));
    assert_ok(client_collect(scene.client, 1));
    scene_terminate(scene);

    int sent = PQsendQueryParams(conn, "INSERT INTO t VALUES (2)", 0, NULL, NULL, NULL, NULL, 0);
    PQpipelineSync(conn);
    assert_false(client_collect(scene.client, sent).ok);
    AWAIT(!PQconsumeInput(conn));
    assert_int_equal(PQstatus(conn), CONNECTION_BAD);
    assert_sends(scene.proxy, MARK, 1);
    assert_table(scene.server, "");
    assert_true(client_reset(scene.client));
    assert_int_equal(PQstatus(conn), CONNECTION_OK);
}

static const struct {
    const char *name;
    const char *before;
    const char *prepared_as;
    const char *prepared;
    const char *executed;
} lost_definitions[] = {
    {"unused_commit", "BEGIN", "c", "COMMIT", "w"},
    {"unused_rollback", "BEGIN", "c", "ROLLBACK", "w"},
    {"replaced_commit", "BEGIN", "", "INSERT INTO t VALUES (3)", ""},
    {"begin", "SELECT 1", "b", "BEGIN", "b"},
};

TEST_ROWS(lost_definition_lets_no_write_of_a_block_commit_alone, BOTH_FACES, lost_definitions)
{
    struct scene scene = scene_for_pipelines("", row->before);
    PGconn *conn = scene.client->conn;
    assert_ok(client_prepare(scene.client, "w", "INSERT INTO t VALUES (1)"));
    assert_ok(client_prepare(scene.client, "", "COMMIT"));
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_BEFORE, .type = 'S'});
    assert_true(PQenterPipelineMode(conn));
    assert_true(PQsendQueryPrepared(conn, "w", 0, NULL, NULL, NULL, 0));
    assert_true(PQsendPrepare(conn, row->prepared_as, row->prepared, 0, NULL));
    assert_true(PQsendQueryPrepared(conn, row->executed, 0, NULL, NULL, NULL, 0));
    assert_true(PQpipelineSync(conn));
    assert_loss(client_collect(scene.client, 1));
    assert_true(PQexitPipelineMode(conn));
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_runs(scene.client, "ROLLBACK");
    assert_table(scene.server, "");
}

TEST(write_of_a_pipeline_lost_in_flight_is_not_resent_by_default, BOTH_FACES)
{
    struct scene scene = scene_for_pipelines("", "SELECT 1");
    proxy_lose_reply(scene.proxy, MARK);
    assert_true(PQenterPipelineMode(scene.client->conn));
    queue(scene.client, "INSERT INTO t VALUES (1) " MARK);
    assert_true(PQpipelineSync(scene.client->conn));
    PGresult *result = client_next_result(scene.client);
    assert_int_equal(PQresultStatus(result), PGRES_FATAL_ERROR);
    PQclear(result);
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    assert_sends(scene.proxy, MARK, 1);
    assert_table(scene.server, "1");
}
