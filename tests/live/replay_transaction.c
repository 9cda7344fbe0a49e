/* PGHEAL_TRANSACTIONS=replay: what is run again, and what is refused. */
#include "live/outage/pending.h"
#include "live/outage/transcript.h"

#include <libpq/libpq-fs.h>
#include <string.h>

static const struct script scripts[] = {
    {"reads_and_writes",
     "INSERT INTO t VALUES (1)",
     {"BEGIN", "SELECT v FROM t FOR UPDATE", "UPDATE t SET v = v + 1 RETURNING v",
      "DO $$ BEGIN RAISE NOTICE 'once'; INSERT INTO t VALUES (5); END $$", "COMMIT AND CHAIN",
      "DELETE FROM t WHERE v = 5", "SELECT sum(v) FROM t", "COMMIT"}},
    /* A constraint that came and went with t, unsurveyed, would refuse the heals. */
    {"savepoints_and_errors",
     "CREATE SCHEMA IF NOT EXISTS kept; CREATE TABLE IF NOT EXISTS kept.once (v int UNIQUE)",
     {"BEGIN", "INSERT INTO t VALUES (1)", "SAVEPOINT s", "INSERT INTO kept.once VALUES (1), (1)",
      "ROLLBACK TO s", "INSERT INTO t VALUES (2)", "RELEASE s", "COMMIT"}},
    {"settings",
     "",
     {"SET app.n = '1'", "BEGIN ISOLATION LEVEL REPEATABLE READ",
      "INSERT INTO t SELECT current_setting('app.n')::int", "SET LOCAL app.n = '2'",
      "SET application_name = 'kept'", "INSERT INTO t SELECT current_setting('app.n')::int",
      "SHOW transaction_isolation", "COMMIT", "SHOW app.n"}},
    {"lock_timeout",
     "",
     {"BEGIN", "INSERT INTO t VALUES (1)", "SAVEPOINT s", "SELECT 1 / 0", "ROLLBACK TO s",
      "INSERT INTO t VALUES (2)", "SHOW lock_timeout", "SET lock_timeout = '7s'",
      "INSERT INTO t VALUES (3)", "SHOW lock_timeout", "COMMIT", "SHOW lock_timeout"}},
    {"prepared_statements_and_cursors",
     "",
     {"PREPARE before AS INSERT INTO t VALUES (1)", "BEGIN", "EXECUTE before",
      "PREPARE within AS INSERT INTO t VALUES (2)", "EXECUTE within", "DEALLOCATE before",
      "DECLARE c CURSOR FOR SELECT v FROM t ORDER BY v", "FETCH c", "FETCH c", "COMMIT",
      "EXECUTE within"}},
};

TEST_ROWS(transaction_is_the_same_with_a_loss_before_every_statement, ALL_FACES, scripts)
{
    assert_same_as_unprotected(row, "TRANSACTIONS=replay", STORMY);
}

static struct scene begin(void)
{
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server_shared());
    server_query(scene.server,
                 "CREATE TABLE u (id serial, n int UNIQUE); INSERT INTO u (n) VALUES (1);"
                 "CREATE FUNCTION take_lock() RETURNS void LANGUAGE plpgsql AS"
                 "  $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$");
    assert_script(scene.client, "PREPARE p AS SELECT 1\nBEGIN\nINSERT INTO t VALUES (1)");
    return scene;
}

static void assert_only_this_transaction_is_refused(struct scene scene, const char *reason)
{
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_int_equal(log_count(text_of("event=refused reason=%s", reason).text), 1);
    /* The backend of a replacement that was closed takes a moment to leave. */
    server_await(scene.server, "SELECT count(*) = 0 FROM pg_locks WHERE relation = 't'::regclass");
    assert_false(client_query(scene.client, "COMMIT").ok);
    assert_table(scene.server, "");

    assert_runs(scene.client, "BEGIN");
    assert_runs(scene.client, "INSERT INTO t VALUES (3)");
    scene_terminate(scene);
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "3");
}

static const struct {
    const char *name;
    const char *statement;
    const char *meanwhile;
    const char *reason;
} obstacles[] = {
    {"other_value", "SELECT n FROM u FOR UPDATE", "UPDATE u SET n = 2", "replay_differs"},
    {"null_for_empty", "SELECT CASE n WHEN 1 THEN '' END FROM u", "UPDATE u SET n = 2",
     "replay_differs"},
    {"other_column_type", "SELECT n FROM u", "ALTER TABLE u ALTER n TYPE text", "replay_differs"},
    {"other_count", "DELETE FROM u", "INSERT INTO u (n) VALUES (2)", "replay_differs"},
    {"new_error", "INSERT INTO u (n) VALUES (2)", "INSERT INTO u (n) VALUES (2)", "replay_differs"},
    {"error_gone", "SAVEPOINT s; INSERT INTO u (n) VALUES (1)", "DELETE FROM u", "replay_differs"},
    {"time_that_was_read", "SELECT now()", "", "replay_differs"},
    {"value_that_cannot_be_kept", "INSERT INTO u (n) VALUES (2) RETURNING id + 1", "",
     "generated_value"},
    {"copy_to_a_file", "COPY t TO '/dev/null'", "", "replay_copy"},
    {"string_that_deallocates", "SELECT 1; DEALLOCATE p", "", "replay_mixed_string"},
    {"table_lock", "LOCK u", "", "replay_lock"},
    {"advisory_lock", "SELECT pg_advisory_xact_lock(1)", "", "replay_lock"},
    {"advisory_lock_in_a_function", "SELECT take_lock()", "", "replay_lock"},
    {"message", "SELECT pg_logical_emit_message(false, 'app', 'x') IS NULL", "",
     "replay_irrevocable"},
    {"setval", "SELECT setval('u_id_seq', 50)", "SELECT nextval('u_id_seq')", "replay_irrevocable"},
    {"large_object_function", "SELECT lo_from_bytea(0, 'x') > 0", "", "replay_large_object"},
};

TEST_ROWS(transaction_that_cannot_be_the_same_is_refused, ALL_FACES, obstacles)
{
    struct scene scene = begin();
    assert_false(client_query(scene.client, row->statement).connection_bad);
    scene_terminate(scene);
    server_query(scene.server, row->meanwhile);
    assert_only_this_transaction_is_refused(scene, row->reason);
}

static void copy_out(struct client *client)
{
    assert_int_equal(
        client_query(client, "COPY (SELECT n FROM u, generate_series(1, 20000)) TO STDOUT").status,
        PGRES_COPY_OUT);
    for (char *line; PQgetCopyData(client->conn, &line, 0) > 0;)
        PQfreemem(line);
    assert_ok(client_collect(client, 1));
}

TEST(copy_is_replayed_in_both_directions, ALL_FACES)
{
    struct scene scene = begin();
    assert_int_equal(client_query(scene.client, "COPY t FROM STDIN").status, PGRES_COPY_IN);
    assert_int_equal(PQputCopyData(scene.client->conn, "7\n", 2), 1);
    assert_ok(client_collect(scene.client, PQputCopyEnd(scene.client->conn, NULL)));
    copy_out(scene.client);
    scene_terminate(scene);
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "1,7");
}

TEST(copy_to_whose_rows_have_changed_is_refused, ALL_FACES)
{
    struct scene scene = begin();
    copy_out(scene.client);
    scene_terminate(scene);
    server_query(scene.server, "UPDATE u SET n = 2");
    assert_only_this_transaction_is_refused(scene, "replay_differs");
}

TEST(transaction_with_a_large_object_is_refused, ALL_FACES)
{
    struct scene scene = begin();
    assert_int_not_equal(lo_creat(scene.client->conn, INV_WRITE), InvalidOid);
    scene_terminate(scene);
    assert_only_this_transaction_is_refused(scene, "replay_large_object");
}

static void send_megabytes(struct client *client, unsigned count)
{
    static char megabyte[1000 * 1000];
    memset(megabyte, 'x', sizeof megabyte - 1);
    while (count-- > 0)
        assert_rows(client_query_with(client, "SELECT length($1)", PARAMETERS(megabyte)), "999999");
}

TEST(transaction_is_replayed_up_to_sixteen_megabytes, ALL_FACES)
{
    struct scene scene = begin();
    send_megabytes(scene.client, 15);
    scene_terminate(scene);
    send_megabytes(scene.client, 2);
    scene_terminate(scene);
    assert_only_this_transaction_is_refused(scene, "replay_too_large");
}

TEST(values_that_the_program_never_read_may_differ, ALL_FACES)
{
    struct scene scene = begin();
    assert_runs(scene.client, "INSERT INTO u (n) VALUES (2)");
    scene_terminate(scene);
    assert_runs(scene.client, "COMMIT");
    assert_server(scene.server, "SELECT id FROM u WHERE n = 2", "3");
}

TEST(parameters_are_replayed_as_they_were_sent, ALL_FACES)
{
    struct scene scene = begin();
    char value[] = "2";
    assert_ok(client_prepare(scene.client, "add", "INSERT INTO t VALUES ($1)"));
    assert_ok(client_execute(scene.client, "add", PARAMETERS(value)));
    value[0] = '3';
    assert_ok(client_query_with(scene.client, "INSERT INTO t VALUES ($1)", PARAMETERS(value)));
    value[0] = '4';
    proxy_lose_reply(scene.proxy, "add");
    assert_ok(client_execute(scene.client, "add", PARAMETERS(value)));
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "1,2,3,4");
    assert_connections(scene.proxy, 2);
}

TEST(row_locks_are_taken_again, ALL_FACES)
{
    struct scene scene = begin();
    assert_yields(scene.client, "SELECT n FROM u FOR UPDATE", "1");
    scene_terminate(scene);
    assert_server(scene.server, "SELECT n FROM u FOR UPDATE SKIP LOCKED", "1");
    assert_runs(scene.client, "SELECT 1");
    assert_server(scene.server, "SELECT n FROM u FOR UPDATE SKIP LOCKED", "");
}

TEST(rollback_replays_nothing, ALL_FACES)
{
    struct scene scene = begin();
    scene_terminate(scene);
    assert_runs(scene.client, "ROLLBACK");
    assert_sends(scene.proxy, "INSERT", 1);
    assert_table(scene.server, "");
}

TEST(replay_that_waits_for_a_lock_can_be_cancelled, ALL_FACES)
{
    struct scene scene = begin();
    PGcancel *cancel = PQgetCancel(scene.client->conn);
    scene_terminate(scene);
    observer_query(observer_open(scene.server), "BEGIN; LOCK t");
    struct pending *next = pending_query(scene.client, "INSERT INTO t VALUES (2)");
    await_lock_waiters(scene.server, 1);
    char problem[256];
    assert_true(PQcancel(cancel, problem, sizeof problem));
    assert_loss(pending_reply(next));
    assert_false(client_query(scene.client, "COMMIT").ok);
    assert_sends(scene.proxy, "VALUES (2)", 0);
    PQfreeCancel(cancel);
}

TEST(replay_waits_for_a_lock_no_longer_than_the_timeout, ALL_FACES)
{
    set_policy("TIMEOUT=300ms");
    struct scene scene = begin();
    scene_terminate(scene);
    observer_query(observer_open(scene.server), "BEGIN; LOCK t");
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_logged("reason=replay_blocked", 1);
}

TEST(statement_that_was_cancelled_is_not_replayed, ALL_FACES)
{
    struct scene scene = begin();
    PGcancel *cancel = PQgetCancel(scene.client->conn);
    struct observer gate = gate_close(scene.server);
    assert_runs(scene.client, "SAVEPOINT s");
    struct pending *stuck = pending_query(scene.client, "SELECT " GATE);
    await_lock_waiters(scene.server, 1);
    char problem[256];
    assert_true(PQcancel(cancel, problem, sizeof problem));
    assert_error(pending_reply(stuck), "57014");
    gate_open(gate);
    assert_runs(scene.client, "ROLLBACK TO s");
    scene_terminate(scene);
    assert_only_this_transaction_is_refused(scene, "cancelled");
    PQfreeCancel(cancel);
}

static const struct {
    const char *name;
    enum effect effect;
    const char *rows;
} commits[] = {{"request", CUT_BEFORE, ""}, {"reply", CUT_WHEN_ANSWERED, "1"}};

TEST_ROWS(commit_in_flight_is_still_an_error_without_exact, ALL_FACES, commits)
{
    struct scene scene = begin();
    proxy_arm(scene.proxy, (struct fault){.effect = row->effect, .text = "COMMIT"});
    assert_lost(scene.client, "COMMIT");
    assert_logged("reason=commit_in_flight", 1);
    assert_sends(scene.proxy, "INSERT", 1);
    assert_table(scene.server, row->rows);
}

static const struct {
    const char *name;
    const char *statement;
    bool is_in_flight;
    bool goes_on;
} notices[] = {
#define SAY(what) "DO $$BEGIN RAISE NOTICE '%', " what "; RAISE NOTICE 'end'; END$$"
    {"same", SAY("1"), false, true},
    {"time", SAY("now()"), false, false},
    {"same_in_flight", SAY("1"), true, true},
    {"time_in_flight", SAY("now()"), true, false},
};

TEST_ROWS(replay_says_what_the_program_has_heard, ALL_FACES, notices)
{
    struct scene scene = scene_after("TRANSACTIONS=replay", "BEGIN\nINSERT INTO t VALUES (2)");
    if (row->is_in_flight) {
        proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_AFTER, .type = 'N'});
    } else {
        assert_runs(scene.client, row->statement);
        scene_terminate(scene);
    }
    struct reply reply = client_query(scene.client, row->is_in_flight ? row->statement : "SELECT");
    if (row->goes_on)
        assert_ok(reply);
    else
        assert_loss(reply);
    assert_logged("event=refused reason=replay_differs", !row->goes_on);
}
