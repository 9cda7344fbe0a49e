/* Reads that lead a transaction need not repeat, and a cursor goes on only where it can. */
#include "support/case.h"

#include <string.h>

#define COUNT "SELECT count(*) FROM t"

static const struct {
    const char *name;
    const char *setup;
    const char *script;
    bool goes_on; /* although t has changed */
} reads[] = {
    {.name = "read_committed", "", "BEGIN\n" COUNT "\nTABLE t\nINSERT INTO u VALUES (1)", true},
    {.name = "among_settings_and_savepoints",
     "",
     "BEGIN\nSET LOCAL app.n = 1\nSAVEPOINT s\n" COUNT "\n!SELECT 1 / 0\nROLLBACK TO s\nTABLE t",
     true},
    {.name = "beside_one_that_reads_the_time",
     "",
     "BEGIN\n" COUNT "\nSELECT now() > '2001-01-01'\nTABLE t",
     true},
    {.name = "before_one_that_writes",
     "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'INSERT INTO u VALUES (1)'",
     "BEGIN\n" COUNT "\nSELECT f()",
     true},
    {.name = "repeatable_read", "", "BEGIN ISOLATION LEVEL REPEATABLE READ\n" COUNT},
    {.name = "serializable_by_default",
     "",
     "SET default_transaction_isolation = serializable\nBEGIN\n" COUNT},
    {.name = "after_a_write", "", "BEGIN\nINSERT INTO u VALUES (1)\n" COUNT},
    {.name = "after_a_hidden_write",
     "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'INSERT INTO u VALUES (1)'",
     "BEGIN\nSELECT f()\n" COUNT},
    {.name = "row_lock", "", "BEGIN\nTABLE t FOR SHARE"},
    {.name = "row_lock_in_a_view", "CREATE VIEW w AS SELECT * FROM t FOR UPDATE", "BEGIN\nTABLE w"},
    {.name = "time", "", "BEGIN\nSELECT CURRENT_TIMESTAMP"},
    {.name = "time_as_a_literal", "", "BEGIN\nSELECT 'now'::timestamptz"},
    {.name = "time_in_a_view", "CREATE VIEW w AS SELECT now() AS n", "BEGIN\nTABLE w"},
    {.name = "id", "", "BEGIN\nSELECT txid_current()"},
    {.name = "id_in_a_function",
     "CREATE FUNCTION f() RETURNS int8 STABLE LANGUAGE sql AS 'SELECT txid_current()'",
     "BEGIN\nSELECT f()"},
    {.name = "snapshot", "", "BEGIN\nSELECT txid_current_snapshot()"},
    {.name = "backend", "", "BEGIN\nSELECT pg_backend_pid()"},
};

TEST_ROWS(leading_read_is_left_out_only_if_it_left_no_mark, BLOCKING | PIPELINED, reads)
{
    server_query(server_shared(), text_of("CREATE TABLE u (v int); %s", row->setup).text);
    struct scene scene = scene_after("TRANSACTIONS=replay", row->script);
    scene_terminate(scene);
    server_query(scene.server, "INSERT INTO t VALUES (1)");
    if (!row->goes_on) {
        assert_lost(scene.client, "COMMIT");
        assert_logged("reason=replay_differs", 1);
        return;
    }
    assert_runs(scene.client, "COMMIT");
    assert_sends(scene.proxy, COUNT, 1);
    struct reply written = client_query(scene.client, "SELECT count(*) FROM u");
    assert_rows(written, strstr(row->script, "INSERT") || *row->setup ? "1" : "0");
}

static const struct {
    const char *name;
    const char *script;
    bool tells_time;
} clocks[] = {
    {"statement", "BEGIN\nSELECT (SELECT v FROM t WHERE v = 1), statement_timestamp()", false},
    {"in_a_view", "BEGIN\nTABLE w", false},
    {"in_a_condition", "BEGIN\nSELECT FROM u WHERE at < (STATEMENT_TIMESTAMP())", true},
};

TEST_ROWS(transaction_never_begins_after_a_clock_that_it_read, BLOCKING, clocks)
{
    server_query(server_shared(), "CREATE TABLE u (id serial, at timestamptz DEFAULT now());"
                                  "CREATE VIEW w AS SELECT clock_timestamp()");
    struct scene scene = scene_after("TRANSACTIONS=replay", row->script);
    scene_terminate(scene);
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    if (row->tells_time)
        assert_script(scene.client, "INSERT INTO u DEFAULT VALUES\nSELECT now()");
    else
        assert_lost(scene.client, "INSERT INTO u DEFAULT VALUES");
}

TEST(leading_read_that_makes_a_setting_is_run_again, ALL_FACES)
{
    struct scene scene =
        scene_after("TRANSACTIONS=replay",
                    "BEGIN\nSELECT set_config('app.tenant', count(*) || '', true) FROM t\n" COUNT);
    scene_terminate(scene);
    assert_yields(scene.client, "SHOW app.tenant", "0");
}

#define DECLARE "DECLARE c CURSOR FOR SELECT v FROM t ORDER BY v"
#define DECLARE_HELD "DECLARE \"c\" NO SCROLL CURSOR WITH HOLD FOR SELECT v FROM t ORDER BY v"

static struct scene scene_with_rows(const char *script)
{
    server_query(server_shared(),
                 "CREATE TABLE u (v int); INSERT INTO t SELECT generate_series(1, 9)");
    return scene_after("TRANSACTIONS=replay", script);
}

/* Each has fetched the rows 1 to 4. */
static const struct {
    const char *name;
    const char *script;
} cursors[] = {
    {"in_a_transaction", "BEGIN\n" DECLARE "\nFETCH 2 FROM c\nFETCH 2 FROM c"},
    {"held", DECLARE_HELD "\nFETCH FORWARD 2 FROM \"c\"\n" COUNT "\nFETCH FORWARD 2 FROM \"c\""},
    {"held_past_its_transaction", "BEGIN\n" DECLARE_HELD "\nFETCH 2 c\nCOMMIT\nMOVE 1 c\nFETCH c"},
    {"held_and_read_in_transactions",
     DECLARE_HELD "\nBEGIN\nFETCH 2 c\nROLLBACK\nBEGIN\nFETCH 2 c"},
};

TEST_ROWS(cursor_goes_on_where_it_stood, BOTH_FACES, cursors)
{
    struct scene scene = scene_with_rows(row->script);
    scene_terminate(scene);
    assert_yields(scene.client, "FETCH 2 c", "5,6");
    proxy_lose_reply(scene.proxy, "FETCH 1 c");
    assert_yields(scene.client, "FETCH 1 c", "7");
    scene_terminate(scene);
    assert_yields(scene.client, "FETCH ALL c", "8,9");
    proxy_lose_reply(scene.proxy, "CLOSE");
    assert_runs(scene.client, "CLOSE c");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT count(*) FROM pg_cursors WHERE name = 'c'", "0");
}

TEST_ROWS(cursor_ends_if_a_row_that_was_seen_has_changed, BLOCKING, cursors)
{
    struct scene scene = scene_with_rows(row->script);
    scene_terminate(scene);
    server_query(scene.server, "UPDATE t SET v = 20 WHERE v = 2");
    assert_lost(scene.client, "FETCH 2 c");
    assert_logged("_differs", 1);
}

TEST_ROWS(cursor_never_shows_what_the_process_wrote_later, BLOCKING, cursors)
{
    struct scene scene = scene_with_rows(row->script);
    struct client *other = client_connect("%s", scene.server->conninfo);
    assert_runs(other, "INSERT INTO t VALUES (10)");
    scene_terminate(scene);
    assert_lost(scene.client, "FETCH ALL c");
    assert_logged("reason=stream_differs", 1);
}

static const struct {
    const char *name;
    const char *script;
    const char *count; /* NULL for the loss */
} snapshots[] = {
    {"repeatable_read", "BEGIN ISOLATION LEVEL REPEATABLE READ\nTABLE u", NULL},
    {"after_an_own_write", "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO u VALUES (1)", NULL},
    {"not_yet_taken", "BEGIN ISOLATION LEVEL REPEATABLE READ\nSET LOCAL app.n = 1", "10"},
    {"read_committed", "BEGIN\nTABLE u", "10"},
};

TEST_ROWS(snapshot_never_shows_what_the_thread_wrote_later, BLOCKING | PIPELINED, snapshots)
{
    struct scene scene = scene_with_rows(row->script);
    assert_runs(client_connect("%s", scene.server->conninfo), "INSERT INTO t VALUES (10)");
    scene_terminate(scene);
    if (row->count)
        assert_yields(scene.client, COUNT, row->count);
    else
        assert_lost(scene.client, COUNT);
    assert_logged("reason=replay_differs", !row->count);
}

TEST(snapshot_of_a_failed_string_never_shows_what_the_thread_wrote_later, BLOCKING)
{
    struct scene scene =
        scene_with_rows("!BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE u; SAVEPOINT s; SELECT 1/0");
    assert_runs(client_connect("%s", scene.server->conninfo), "INSERT INTO t VALUES (10)");
    scene_terminate(scene);
    assert_lost(scene.client, "ROLLBACK TO s");
    assert_lost(scene.client, COUNT);
}

TEST(own_later_writes_are_replayed_behind_the_cursor, ALL_FACES)
{
    struct scene scene =
        scene_with_rows("BEGIN\n" DECLARE "\nFETCH 7 c\nINSERT INTO t VALUES (10)");
    scene_terminate(scene);
    assert_yields(scene.client, "FETCH ALL c", "8,9");
}

TEST(copy_to_the_program_is_no_write, BLOCKING)
{
    struct scene scene = scene_with_rows(DECLARE_HELD);
    struct client *other = client_connect("%s", scene.server->conninfo);
    assert_runs(other, "COPY t TO STDOUT");
    scene_terminate(scene);
    assert_yields(scene.client, "FETCH c", "1");
}

TEST(closed_cursor_holds_nothing_up, BOTH_FACES)
{
    struct scene scene = scene_with_rows(DECLARE_HELD "\nCLOSE c\nBEGIN\n" DECLARE "\nCLOSE c");
    assert_runs(client_connect("%s", scene.server->conninfo), "INSERT INTO u VALUES (1)");
    scene_terminate(scene);
    assert_runs(scene.client, "COMMIT");
}

static const struct {
    const char *name;
    const char *script;
} unknowns[] = {
    {"setting_changed", DECLARE_HELD "\nSET search_path = pg_catalog, public"},
    {"local_setting", "BEGIN\nSET LOCAL app.n = 1\n" DECLARE_HELD "\nCOMMIT"},
    {"moved_in_a_string", DECLARE_HELD "\nSELECT 1; FETCH c"},
    {"declared_in_a_string", "SELECT 1; " DECLARE_HELD},
    {"beside_one_from_a_string", "SELECT 1; DECLARE d CURSOR WITH HOLD FOR TABLE t\n" DECLARE_HELD},
    {"volatile", "DECLARE c CURSOR WITH HOLD FOR SELECT txid_current(), pg_notify('a', 'b')"},
    {"time", "DECLARE c CURSOR WITH HOLD FOR SELECT now()"},
};

TEST_ROWS(held_cursor_that_cannot_be_the_same_is_refused, BLOCKING | PIPELINED, unknowns)
{
    struct scene scene = scene_with_rows(row->script);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_int_equal(log_count("reason=held_cursor") + log_count("reason=stream_differs"), 1);
}

static const struct {
    const char *name;
    const char *setup;
    const char *read;
    bool moves;
} hidden_reads[] = {
    {"function", "", "SELECT take('c')", true},
    {"view", "CREATE VIEW w AS SELECT take('c')", "TABLE w", true},
    {"operator", "CREATE OPERATOR ### (rightarg = refcursor, function = take)",
     "SELECT ### 'c'::refcursor", true},
    {"built_in", "CREATE VIEW w AS SELECT cursor_to_xml('c', 1, true, true, '')", "TABLE w", true},
    {"harmless_view", "CREATE VIEW w AS SELECT v FROM t FETCH FIRST ROW ONLY", "TABLE w", false},
};

TEST_ROWS(held_cursor_that_a_read_may_have_moved_is_refused, BLOCKING, hidden_reads)
{
    struct scene scene = scene_with_rows(DECLARE_HELD);
    server_query(scene.server, "CREATE FUNCTION take(c refcursor, OUT v int) STABLE LANGUAGE "
                               "plpgsql AS $$BEGIN FETCH c INTO v; END$$");
    server_query(scene.server, row->setup);
    assert_runs(scene.client, row->read);
    scene_terminate(scene);
    if (!row->moves) {
        assert_yields(scene.client, "FETCH c", "1");
        return;
    }
    assert_lost(scene.client, "FETCH c");
    assert_logged("reason=held_cursor", 1);
}

TEST(held_cursor_of_a_rolled_back_transaction_stays_gone, ALL_FACES)
{
    struct scene scene = scene_with_rows("BEGIN\n" DECLARE_HELD "\nROLLBACK\nBEGIN\nCOMMIT");
    scene_terminate(scene);
    assert_error(client_query(scene.client, "FETCH c"), "34000");
}

TEST(declare_that_a_conflict_failed_is_run_again, BOTH_FACES)
{
    server_query(server_shared(),
                 "CREATE SEQUENCE s; CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS $$BEGIN "
                 "IF nextval('s') = 1 THEN RAISE serialization_failure; END IF; RETURN 7; END$$");
    struct scene scene =
        scene_after("CONFLICT_RETRIES=1", "DECLARE c CURSOR WITH HOLD FOR SELECT f()");
    assert_yields(scene.client, "FETCH c", "7");
}
