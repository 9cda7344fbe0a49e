/* State that a new backend cannot be given stops healing for as long as it is held. */
#include "support/case.h"

#include <stdlib.h>

#define WRITE "INSERT INTO t VALUES (1)"

static const struct {
    const char *name;
    const char *take;
    const char *release; /* NULL if only a reset does */
    const char *reason;
} states[] = {
    {"lock", "SELECT pg_advisory_lock(1)", "SELECT pg_advisory_unlock(1)", "advisory_lock"},
    {"lock_taken_twice",
     "SELECT pg_advisory_lock(1), pg_advisory_lock(1)\nSELECT pg_advisory_unlock(1)",
     "SELECT pg_advisory_unlock_all()", "advisory_lock"},
    {"shared_lock", "SELECT pg_catalog.PG_TRY_ADVISORY_LOCK_SHARED(1, 2)", "DISCARD ALL",
     "advisory_lock"},
    {"lock_outlives_rollback", "BEGIN\nSELECT pg_advisory_lock(1)\nROLLBACK",
     "SELECT pg_advisory_unlock(1)", "advisory_lock"},
    {"lock_outlives_error", "!SELECT pg_advisory_lock(1), 1 / (random() * 0)::int",
     "SELECT pg_advisory_unlock(1)", "advisory_lock"},
    {"lock_by_prepared", "PREPARE p AS SELECT pg_advisory_lock(1)\nEXECUTE p",
     "SELECT pg_advisory_unlock(1)", "advisory_lock"},
    {"temporary_table", "CREATE TEMP TABLE t (v int)", "DROP TABLE t", "temporary_object"},
    {"select_into_temporary", "SELECT 1 INTO TEMPORARY scratch", "DISCARD TEMP",
     "temporary_object"},
    {"temporary_function", "CREATE FUNCTION pg_temp.f() RETURNS int LANGUAGE sql AS 'SELECT 1'",
     "DROP FUNCTION pg_temp.f", "temporary_object"},
    {"temporary_by_search_path", "SET search_path = pg_temp, public\nCREATE TABLE scratch ()",
     "DROP TABLE scratch", "temporary_object"},
    {"drop_rolled_back", "CREATE TEMP TABLE scratch ()\nBEGIN\nDROP TABLE scratch\nROLLBACK",
     "DROP TABLE scratch", "temporary_object"},
    {"cursor", "DECLARE c CURSOR WITH HOLD FOR SELECT 1", "CLOSE c", "held_cursor"},
    {"listener", "LISTEN jobs", "UNLISTEN jobs", "listen"},
    {"one_listener_of_two", "LISTEN a; LISTEN b\nUNLISTEN a", "UNLISTEN *", "listen"},
    {"library", "LOAD 'auto_explain'", NULL, "loaded_library"},
};

TEST_ROWS(held_state_stops_healing_until_released_or_reset, ALL_FACES, states)
{
    struct scene scene = scene_after("RETRY=always", row->take);
    scene_terminate(scene);
    assert_lost(scene.client, WRITE);
    assert_lost(scene.client, "ROLLBACK");
    assert_lost(scene.client, WRITE);
    assert_true(log_count(text_of("event=refused reason=%s", row->reason).text) > 0);
    assert_connections(scene.proxy, 1);

    assert_true(client_reset(scene.client));
    if (row->release)
        assert_script(scene.client, text_of("%s\n%s", row->take, row->release).text);
    scene_terminate(scene);
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "2");
    assert_connections(scene.proxy, 3);
}

static const struct {
    const char *name;
    const char *script;
} passing[] = {
    {"transaction_lock", "BEGIN\nSELECT pg_advisory_xact_lock(1)\nLOCK t\nCOMMIT"},
    {"lock_not_obtained", "SELECT pg_try_advisory_lock(7)"},
    {"table_dropped_on_commit", "BEGIN\nCREATE TEMP TABLE scratch () ON COMMIT DROP\nCOMMIT"},
    {"rolled_back", "BEGIN\nCREATE TEMP TABLE scratch ()\nLISTEN jobs\nROLLBACK"},
    {"plain_cursor", "BEGIN\nDECLARE c CURSOR WITHOUT HOLD FOR SELECT 1\nCOMMIT"},
    {"cursor_closed_before_a_rollback",
     "DECLARE c CURSOR WITH HOLD FOR SELECT 1\nBEGIN\nCLOSE c\nROLLBACK"},
    {"only_named", "SELECT 'pg_advisory_lock(1)' AS listen -- CREATE TEMP TABLE"},
    {"only_prepared", "PREPARE p AS SELECT pg_advisory_lock(1)"},
    {"notification", "NOTIFY jobs"},
};

TEST_ROWS(state_that_is_not_held_does_not_stop_healing, ALL_FACES, passing)
{
    observer_query(observer_open(server_shared()), "SELECT pg_advisory_lock(7)");
    struct scene scene = scene_after("", row->script);
    scene_terminate(scene);
    assert_runs(scene.client, WRITE);
    assert_table(scene.server, "1");
}

TEST(table_that_the_default_path_made_temporary_stops_healing, ALL_FACES)
{
    setenv("PGOPTIONS", "-c search_path=pg_temp,public", 1);
    struct scene scene = scene_after("", "CREATE TABLE t (v int)");
    scene_terminate(scene);
    assert_lost(scene.client, WRITE);
    assert_table(scene.server, "");
}

TEST(read_in_flight_is_not_resent_without_its_lock, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT pg_advisory_lock(1)");
    proxy_lose_reply(scene.proxy, MARK);
    assert_lost(scene.client, "SELECT 1 " MARK);
    assert_sends(scene.proxy, MARK, 1);
}

TEST(lock_taken_in_a_lost_transaction_outlives_its_rollback, ALL_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nSELECT pg_advisory_lock(1)");
    scene_terminate(scene);
    client_query(scene.client, "ROLLBACK");
    assert_lost(scene.client, WRITE);
    assert_table(scene.server, "");
}

static void assert_notified(struct client *client, const char *payload)
{
    PGnotify *notification;
    AWAIT(PQconsumeInput(client->conn) && (notification = PQnotifies(client->conn)));
    assert_string_equal(notification->extra, payload);
    PQfreemem(notification);
}

TEST(listener_resumes_on_request_and_keeps_unread_notifications, ALL_FACES)
{
    struct scene scene = scene_after("LISTEN=resume", "LISTEN \"Odd \"\"jobs\"; LISTEN dropped\n"
                                                      "UNLISTEN dropped\n"
                                                      "NOTIFY \"Odd \"\"jobs\", 'before'");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT pg_listening_channels()", "Odd \"jobs");
    server_query(scene.server, "NOTIFY \"Odd \"\"jobs\", 'after'");
    assert_notified(scene.client, "before");
    assert_notified(scene.client, "after");
    assert_null(PQnotifies(scene.client->conn));
    assert_true(log_count("listen") > 0);
}

TEST(idle_listener_learns_of_the_loss, ALL_FACES)
{
    struct scene scene = scene_after("", "LISTEN jobs");
    scene_terminate(scene);
    AWAIT(!PQconsumeInput(scene.client->conn));
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    assert_connections(scene.proxy, 1);
}

#define FUNCTION(name, body)                                                                       \
    "CREATE FUNCTION " name "() RETURNS void LANGUAGE plpgsql AS $f$BEGIN " body "; END$f$;"
#define LOCKER FUNCTION("locker", "PERFORM pg_advisory_lock(1)")
#define LEGACY_LOCKER FUNCTION("f", "PERFORM '\\'', pg_advisory_lock(1), '\\''")
#define LOCKS "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
#define TENANT "SELECT current_setting('app.tenant', true)"

static const struct routine {
    const char *name;
    const char *definitions; /* made by another session */
    const char *call;
    const char *probe;
    const char *rows;
} stateful[] = {
    {"lock", LOCKER, "SELECT locker()", LOCKS, "1"},
    {"lock_by_callee", LOCKER FUNCTION("caller", "PERFORM public.locker()"), "SELECT caller()",
     LOCKS, "1"},
    {"lock_by_procedure", "CREATE PROCEDURE p() LANGUAGE sql AS 'SELECT pg_advisory_lock(1)'",
     "CALL p()", LOCKS, "1"},
    {"lock_by_block", "", "DO $$BEGIN PERFORM pg_advisory_lock(1); END$$", LOCKS, "1"},
    {"lock_by_callee_of_block", LOCKER, "DO 'BEGIN PERFORM locker(); END'", LOCKS, "1"},
    {"lock_by_prepared", LOCKER, "PREPARE p AS SELECT locker()\nEXECUTE p", LOCKS, "1"},
    {"lock_then_rollback", LOCKER, "BEGIN\nSELECT locker()\nROLLBACK", LOCKS, "1"},
    {"lock_by_dynamic_sql", FUNCTION("f", "EXECUTE format('SELECT pg_advisory_lock(%s)', 1)"),
     "SELECT f()", LOCKS, "1"},
    {"lock_behind_a_backslash", "SET standard_conforming_strings = off;" LEGACY_LOCKER,
     "SET standard_conforming_strings = off\nSELECT f()", LOCKS, "1"},
    {"lock_under_a_local_string_style", "SET standard_conforming_strings = off;" LEGACY_LOCKER,
     "BEGIN\nSET LOCAL standard_conforming_strings = off\nSELECT f()\nCOMMIT", LOCKS, "1"},
    {"set_config", FUNCTION("f", "PERFORM set_config('app.tenant', 'acme', false)"), "SELECT f()",
     TENANT, "acme"},
    {"set_over_a_known_value", FUNCTION("f", "SET app.tenant = 'acme'"),
     "SET app.tenant = 'old'\nSELECT f()", TENANT, "acme"},
    {"set_again_after_a_rollback", FUNCTION("f", "SET app.tenant = 'acme'"),
     "BEGIN; SELECT f(); ROLLBACK; SELECT f()", TENANT, "acme"},
    {"set_by_block", "", "DO $$BEGIN SET app.tenant = 'acme'; END$$", TENANT, "acme"},
    {"role", FUNCTION("f", "EXECUTE 'SET ROLE ' || quote_ident('tenant')"), "SELECT f()",
     "SELECT current_user", "tenant"},
    {"temporary_table", FUNCTION("f", "CREATE TEMP TABLE t AS SELECT 5"), "SELECT f()", "TABLE t",
     "5"},
    {"listener", FUNCTION("f", "LISTEN jobs"), "SELECT f()", "SELECT pg_listening_channels()",
     "jobs"},
    {"prepared_statement", FUNCTION("f", "EXECUTE 'PREPARE p AS SELECT 5'"), "SELECT f()",
     "EXECUTE p", "5"},
};

static struct scene lose_after_call(const struct routine *routine)
{
    server_query(server_shared(), routine->definitions);
    struct scene scene = scene_after("", routine->call);
    scene_terminate(scene);
    return scene;
}

TEST_ROWS(state_made_in_a_routine_is_restored_or_refused, ALL_FACES, stateful)
{
    struct scene scene = lose_after_call(row);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_rows_or_loss(client_query(scene.client, row->probe), row->rows);
}

static const struct routine stateless[] = {
    {"writer", FUNCTION("f", "UPDATE t SET v = 2; " WRITE), "SELECT f()", "TABLE t", "1"},
    {"recursive", FUNCTION("f", "IF false THEN PERFORM f(); END IF"), "SELECT f()", LOCKS, "0"},
    {"transaction_lock", FUNCTION("f", "PERFORM pg_advisory_xact_lock(1)"), "SELECT f()", LOCKS,
     "0"},
    {"local_setting", FUNCTION("f", "SET LOCAL work_mem = '9MB'"), "SELECT f()", "SHOW work_mem",
     "4MB"},
    {"block", "", "DO $$BEGIN " WRITE "; END$$", "TABLE t", "1"},
    {"setting_discarded", FUNCTION("f", "SET app.tenant = 'acme'"), "SELECT f()\nDISCARD ALL",
     TENANT " = ''", "t"},
    {"only_defined", "", LOCKER, LOCKS, "0"},
    {"lock_released", LOCKER, "SELECT locker()\nSELECT pg_advisory_unlock_all()", LOCKS, "0"},
};

TEST_ROWS(routine_that_leaves_no_state_does_not_stop_healing, ALL_FACES, stateless)
{
    struct scene scene = lose_after_call(row);
    assert_yields(scene.client, row->probe, row->rows);
    assert_connections(scene.proxy, 2);
}
