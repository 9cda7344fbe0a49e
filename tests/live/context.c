/* What a statement does may depend on the settings of its moment, and on defaults. A heal keeps
 * that meaning, or is refused. */
#include "support/case.h"

#include <stdlib.h>

#define LOCKS "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
#define LOCKING_VIEW(name) "CREATE VIEW " name " AS SELECT pg_advisory_lock(1)::text;"
#define LOCKER(name)                                                                               \
    "CREATE FUNCTION " name "() RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_lock(1)';"
#define MAKE "EXECUTE format('CREATE TABLE %I.t AS SELECT 5', s)"
#define MAKER                                                                                      \
    "CREATE FUNCTION make(s text) RETURNS void LANGUAGE plpgsql AS $$BEGIN " MAKE "; END$$;"
#define ROUTINE(signature, body)                                                                   \
    "CREATE FUNCTION " signature " LANGUAGE plpgsql AS $$BEGIN " body "; END$$;"
#define TRIGGER(body)                                                                              \
    "CREATE TABLE u ();" ROUTINE(                                                                  \
        "f() RETURNS trigger",                                                                     \
        body "; RETURN NULL") "CREATE TRIGGER g AFTER DELETE ON u EXECUTE FUNCTION f();"
#define TEMP_NAME "'pg_' || 'temp'"
#define SETTER "SELECT set_config('app.x', 'late', false)"
#define DATED "PREPARE p AS SELECT timestamptz '2003-02-01 00:00'"
#define READ_ONLY "SHOW transaction_read_only"

/* These bytes are one letter in UTF-8, and two in LATIN1. */
#define BYTES "\xc4\xb5"
#define AS_LATIN1 "\xc3\x84\xc2\xb5"

static const struct {
    const char *name;
    const char *definitions; /* by another session */
    const char *script;
    const char *probe;
    const char *rows;
    bool may_refuse;
} stories[] = {
    {"prepared_behind_a_time_zone", "", "SET TIME ZONE 'Asia/Tokyo'; " DATED, "EXECUTE p",
     "2003-02-01 00:00:00+09", true},
    {"prepared_behind_the_end_of_a_local_one", "",
     "SET TIME ZONE 'Asia/Tokyo'\nBEGIN\nSET LOCAL TIME ZONE 'CET'\nCOMMIT; " DATED, "EXECUTE p",
     "2003-02-01 00:00:00+09", true},
    {"prepared_behind_a_routine",
     "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$SET TIME ZONE 'Asia/Tokyo'$$",
     "SELECT f(); " DATED, "EXECUTE p", "2003-02-01 00:00:00+09", true},
    {"prepared_with_no_date", "", "SET TIME ZONE 'Asia/Tokyo'; PREPARE p AS SELECT 'open', 1",
     "EXECUTE p", "open|1", false},
    {"prepared_behind_another_setting", "",
     "SET TIME ZONE 'Asia/Tokyo'\nSET search_path = public; " DATED, "EXECUTE p",
     "2003-02-01 00:00:00+09", false},
    {"block_behind_a_string_style", "",
     "SET standard_conforming_strings = off; "
     "DO $$BEGIN PERFORM '\\'', pg_advisory_lock(1), '\\''; END$$",
     LOCKS, "1", true},
    {"block_behind_the_same_style", "",
     "SET standard_conforming_strings = on; SET standard_conforming_strings TO 'on';"
     " DO $$BEGIN PERFORM '\\'; END$$",
     LOCKS, "0", false},
    {"name_of_a_prepared_statement_in_its_own_encoding", LOCKING_VIEW(BYTES),
     "PREPARE p AS TABLE " BYTES "\nSET NAMES 'LATIN1'\nEXECUTE p", LOCKS, "1", true},
    {"same_bytes_for_a_later_view", "CREATE TABLE " BYTES " ();" LOCKING_VIEW(AS_LATIN1),
     "TABLE " BYTES "\nSET NAMES 'LATIN1'\nTABLE " BYTES, LOCKS, "1", true},
    {"same_bytes_for_an_earlier_view", "CREATE TABLE " AS_LATIN1 " ();" LOCKING_VIEW(BYTES),
     "TABLE " BYTES "\nSET NAMES 'LATIN1'\nSELECT FROM " BYTES, LOCKS, "1", true},
    {"same_bytes_for_a_routine",
     "CREATE FUNCTION " BYTES "() RETURNS int LANGUAGE sql AS 'SELECT 1';" LOCKER(AS_LATIN1),
     "SELECT " BYTES "()\nSET NAMES 'LATIN1'\nSELECT " BYTES "()", LOCKS, "1", true},
    {"setting_in_two_encodings", "",
     "SET app.\xc3\xa9 = 1\nSET NAMES 'LATIN1'\nSET app.\xe9 = 2\n"
     "BEGIN\nSET NAMES 'UTF8'\nRESET app.\xc3\xa9\nCOMMIT",
     "SHOW app.\xc3\xa9", "", true},
    {"prepared_statement_in_two_encodings", "",
     "PREPARE \xc3\xa9 AS SELECT pg_advisory_lock(1)\nSET NAMES 'LATIN1'\nEXECUTE \xe9", LOCKS, "1",
     true},
    {"failure_on_bytes_that_are_no_name", "", "!TABLE \xff", "SELECT 1", "1", false},
    {"chain_keeps_the_old_default", "",
     "SET default_transaction_read_only = on\nBEGIN\nSET default_transaction_read_only = off\n"
     "COMMIT AND CHAIN",
     READ_ONLY, "on", true},
    {"chain_behind_reset_all", "",
     "SET default_transaction_read_only = on\nBEGIN\nRESET ALL\nCOMMIT AND CHAIN", READ_ONLY, "on",
     true},
    {"chain_behind_set_config", "",
     "BEGIN\nSELECT set_config('transaction_read_only', 'on', true)\nCOMMIT AND CHAIN", READ_ONLY,
     "on", true},
    {"chain_behind_a_block", "",
     "BEGIN\nDO 'BEGIN SET TRANSACTION READ ONLY; END'\nCOMMIT AND CHAIN", READ_ONLY, "on", true},
    {"chain_behind_a_routine", ROUTINE("f() RETURNS void", "SET TRANSACTION READ ONLY"),
     "BEGIN\nSELECT f()\nCOMMIT AND CHAIN", READ_ONLY, "on", true},
    {"chain_behind_a_routine_that_sets_the_default",
     ROUTINE("f() RETURNS void", "SET default_transaction_read_only = on"),
     "BEGIN\nSELECT f()\nCOMMIT AND CHAIN", READ_ONLY, "off", true},
    {"chain_behind_a_trigger", TRIGGER("SET TRANSACTION READ ONLY"),
     "BEGIN\nDELETE FROM u\nCOMMIT AND CHAIN", READ_ONLY, "on", true},
    {"chain_behind_harmless_code", TRIGGER("NULL") ROUTINE("h() RETURNS void", "NULL"),
     "BEGIN\nDELETE FROM u\nSELECT h()\nCOMMIT AND CHAIN", READ_ONLY, "off", false},
    {"chain_that_has_ended", TRIGGER("SET TRANSACTION READ ONLY"),
     "BEGIN\nDELETE FROM u\nCOMMIT AND CHAIN\nCOMMIT\nBEGIN", READ_ONLY, "off", false},
    {"cursor_that_sets_at_its_fetch", "",
     "SET app.x = old\nBEGIN\nDECLARE c CURSOR FOR " SETTER "\nSET app.x = early\nFETCH c\nCOMMIT",
     "SHOW app.x", "late", false},
    {"cursor_of_a_block_that_sets_at_its_fetch", "",
     "SET app.x = early\nBEGIN\nDO $$DECLARE c refcursor = 'c'; BEGIN OPEN c FOR " SETTER
     "; END$$\nSET app.x = b\nFETCH c\nCOMMIT",
     "SHOW app.x", "late", false},
    {"path_computed_for_a_transaction", "",
     "BEGIN\nSELECT set_config('search_path', 'pg_' || 'temp', true)\n"
     "CREATE TABLE t AS SELECT 5\nCOMMIT",
     "TABLE t", "5", true},
    {"path_computed_in_a_routine",
     "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS "
     "'SET LOCAL search_path = pg_temp; CREATE TABLE t AS SELECT 5'",
     "SELECT f()", "TABLE t", "5", true},
    {"schema_given_to_a_routine", MAKER, "SELECT make('pg_temp')", "TABLE t", "5", true},
    {"schema_in_a_variable", "", "DO $$DECLARE s text = 'pg_temp'; BEGIN " MAKE "; END$$",
     "TABLE t", "5", true},
    {"schema_computed_for_a_routine", MAKER, "SELECT make(" TEMP_NAME ")", "TABLE t", "5", true},
    {"schema_computed_in_a_trigger",
     TRIGGER("EXECUTE format('CREATE TABLE %I.t AS SELECT 5', " TEMP_NAME ")"), "DELETE FROM u",
     "TABLE t", "5", true},
    {"path_computed_in_a_trigger",
     TRIGGER("EXECUTE format('SET LOCAL search_path = %I', " TEMP_NAME
             "); CREATE TABLE t AS SELECT 5"),
     "DELETE FROM u", "TABLE t", "5", true},
    {"path_computed_by_a_routine_for_the_program",
     ROUTINE("f() RETURNS void", "PERFORM set_config('search_path', " TEMP_NAME ", true)"),
     "BEGIN\nSELECT f()\nCREATE TABLE t AS SELECT 5\nCOMMIT", "TABLE t", "5", true},
    {"path_computed_by_the_program_for_a_routine",
     ROUTINE("f() RETURNS void", "CREATE TABLE t AS SELECT 5"),
     "BEGIN\nSELECT set_config('search_path', " TEMP_NAME ", true)\nSELECT public.f()\nCOMMIT",
     "TABLE t", "5", true},
    {"partition_in_a_computed_schema",
     "CREATE TABLE p (v int) PARTITION BY LIST (v);" TRIGGER(
         "EXECUTE format('CREATE TABLE %I.q PARTITION OF p DEFAULT', TG_TABLE_SCHEMA)"),
     "DELETE FROM u", "TABLE q", "", false},
    {"schema_that_lasts", MAKER "CREATE SCHEMA a", "SELECT make('a')", "TABLE a.t", "5", false},
};

TEST_ROWS(heal_keeps_what_the_statement_meant, BLOCKING, stories)
{
    server_query(server_shared(), row->definitions);
    struct scene scene = scene_after("", row->script);
    scene_terminate(scene);
    if (row->may_refuse)
        assert_rows_or_loss(client_query(scene.client, row->probe), row->rows);
    else
        assert_yields(scene.client, row->probe, row->rows);
}

TEST(temporary_schema_may_be_a_parameter, BLOCKING)
{
    server_query(server_shared(), MAKER);
    struct scene scene = scene_after("", "");
    assert_ok(client_query_with(scene.client, "SELECT make($1)", PARAMETERS("pg_temp")));
    scene_terminate(scene);
    assert_rows_or_loss(client_query(scene.client, "TABLE t"), "5");
}

TEST(chain_from_a_lost_transaction_keeps_the_mode_that_a_routine_set, BLOCKING | PIPELINED)
{
    server_query(server_shared(), ROUTINE("f() RETURNS void", "SET TRANSACTION READ ONLY"));
    struct scene scene = scene_after("", "BEGIN\nSELECT f()");
    scene_terminate(scene);
    assert_rows_or_loss(client_query(scene.client, "ROLLBACK AND CHAIN"), "");
    assert_rows_or_loss(client_query(scene.client, READ_ONLY), "on");
    assert_runs(scene.client, "ROLLBACK");
}

static const struct {
    const char *name;
    const char *values[2];
    Oid types[2];
    bool is_prepared;
} conversions[] = {
    {"padded_value", {"app.x", "a  "}, {0, 1042}, false},
    {"one_letter", {"app.x", "abc"}, {0, 18}, false},
    {"prepared", {"app.x", "a  "}, {0, 1042}, true},
    {"padded_name", {"app.x  ", "a"}, {1042, 1042}, false},
};

TEST_ROWS(setting_is_what_its_parameters_became_as_text, BLOCKING, conversions)
{
    static const char sql[] = "SELECT set_config($1, $2, false)";
    struct scene scene = scene_after("", "SET app.x = old");
    PGconn *conn = scene.client->conn;
    if (row->is_prepared)
        PQclear(PQprepare(conn, "p", sql, 2, row->types));
    PQclear(row->is_prepared ? PQexecPrepared(conn, "p", 2, row->values, NULL, NULL, 0)
                             : PQexecParams(conn, sql, 2, row->types, row->values, NULL, NULL, 0));
    scene_terminate(scene);
    assert_rows_or_loss(client_query(scene.client, "SELECT current_setting('app.x') || '.'"), "a.");
}

TEST(failure_on_a_known_name_beyond_ascii_stops_no_heal, BLOCKING | PIPELINED)
{
    server_query(server_shared(), "CREATE TABLE \xc3\xa9 ();" LOCKING_VIEW("unused"));
    struct scene scene = scene_after("", "SET NAMES 'LATIN1'\nTABLE \xe9\n!SELECT 1 / 0 FROM \xe9");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT 1", "1");
}

static const struct {
    const char *name;
    const char *script;
} seedings[] = {
    {"rolled_back", "BEGIN\nSELECT setseed(0.5)\nROLLBACK"},
    {"local", "SELECT set_config('seed', '0.5', true)"},
    {"discarded", "SET seed = 0.5\nDISCARD ALL"},
};

TEST_ROWS(seed_stops_healing_until_a_reset, BLOCKING, seedings)
{
    struct scene scene = scene_after("", row->script);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT random()");
    assert_true(client_reset(scene.client));
}

static const struct {
    const char *name;
    const char *setting;
    const char *other;
    const char *script;
} resets[] = {
    {"path", "search_path", "newer", "SET search_path = own\nRESET search_path"},
    {"custom", "app.region", "newer", "SET app.region = own\nRESET app.region"},
    {"to_default", "bytea_output", "escape", "SET bytea_output TO DEFAULT"},
    {"local_zone", "timezone", "'Asia/Tokyo'", "SET TIME ZONE 'CET'\nSET TIME ZONE LOCAL"},
};

TEST_ROWS(setting_that_was_reset_does_not_take_a_newer_default, BLOCKING, resets)
{
    struct scene scene = scene_after("", row->script);
    struct text show = text_of("SHOW %s", row->setting);
    struct reply before = client_query(scene.client, show.text);
    server_query(scene.server, text_of("ALTER DATABASE %s SET %s = %s", PQdb(scene.client->conn),
                                       row->setting, row->other)
                                   .text);
    scene_terminate(scene);
    assert_rows_or_loss(client_query(scene.client, show.text), before.rows.text);
}

/* Servers from before November 2024 leave the connection's own role there, and later ones keep it.
 */
TEST(role_is_as_discard_all_left_it, BLOCKING)
{
    setenv("PGOPTIONS", "-c role=tenant", 1);
    struct scene scene = scene_after("", "DISCARD ALL");
    struct reply before = client_query(scene.client, "SELECT current_user");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_user", before.rows.text);
}
