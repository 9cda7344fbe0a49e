/* Settings come back as the server held them. */
#include "support/case.h"

#include <stdlib.h>

#define SHOW(name) "SELECT quote_nullable(current_setting('" name "', true))"
#define SHOW_X SHOW("app.x")
#define SHOW_ROLES "SELECT session_user, current_user"

static const struct {
    const char *name;
    const char *script;
    const char *probe;
    const char *rows;
} sessions[] = {
    {"set", "set Session WORK_MEM to '9MB'", "SHOW work_mem", "9MB"},
    {"list", "SET search_path = public, \"Odd; name\", 'it''s'", "SHOW search_path",
     "public, \"Odd; name\", \"it's\""},
    {"schema", "SET SCHEMA 'other'", "SHOW search_path", "other"},
    {"time_zone", "SET timezone = 'CET'\nSET TIME ZONE 'Asia/Tokyo'", "SHOW timezone",
     "Asia/Tokyo"},
    {"time_zone_interval", "SET TIME ZONE INTERVAL '-08:00' HOUR TO MINUTE", "SHOW timezone",
     "<-08>+08"},
    {"names", "SET NAMES 'LATIN1'", "SELECT chr(233)", "\xe9"},
    {"xml_option", "SET XML OPTION DOCUMENT", "SHOW xmloption", "document"},
    {"characteristics",
     "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE\n"
     "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
     "SELECT current_setting('transaction_isolation'), current_setting('transaction_read_only')",
     "serializable|on"},
    {"value_set_in_halves", "SET datestyle = 'SQL'\nSET datestyle = 'DMY'", "SHOW datestyle",
     "SQL, DMY"},
    {"found_by_an_old_path",
     "SET search_path = public\nCREATE TEXT SEARCH CONFIGURATION own (COPY = simple)\n"
     "SET default_text_search_config = own\nSET search_path = ''",
     "SHOW default_text_search_config", "public.own"},
    {"role", "SET ROLE tenant", SHOW_ROLES, "postgres|tenant"},
    {"role_reset", "SET ROLE tenant\nRESET ROLE", SHOW_ROLES, "postgres|postgres"},
    {"authorization", "SET SESSION AUTHORIZATION tenant", SHOW_ROLES, "tenant|tenant"},
    {"authorization_ends_role", "SET ROLE tenant\nSET SESSION AUTHORIZATION postgres", SHOW_ROLES,
     "postgres|postgres"},
    {"privileged_then_role", "SET session_replication_role = replica\nSET ROLE tenant",
     "SELECT current_user, current_setting('session_replication_role')", "tenant|replica"},
    {"set_config", "SELECT set_config('app.x', 'o''brien; --', false)", SHOW_X, "'o''brien; --'"},
    {"computed_value",
     "INSERT INTO t VALUES (7)\nSELECT set_config('app.x', v::text, false) FROM t\n"
     "DELETE FROM t",
     SHOW_X, "'7'"},
    {"computed_in_transaction", "BEGIN\nSELECT set_config('app.x', (6 * 7)::text, false)\nCOMMIT",
     SHOW_X, "'42'"},
    {"never_evaluated", "SELECT set_config('app.x', 'a', false) FROM t", SHOW_X, "NULL"},
    {"only_explained", "PREPARE p AS SELECT set_config('app.x', 'a', false)\nEXPLAIN EXECUTE p",
     SHOW_X, "NULL"},
    {"from_current", "BEGIN\nSET LOCAL app.x = 'a'\nSET app.x FROM CURRENT\nCOMMIT", SHOW_X, "'a'"},
    {"only_quoted", "SELECT 'SET app.x = 1' -- ; SET app.x = 2", SHOW_X, "NULL"},
    {"reset", "SET app.x = 'a'\nRESET app.x", SHOW_X, "''"},
    {"default", "SET work_mem = '9MB'\nSET work_mem TO DEFAULT", "SHOW work_mem", "4MB"},
    {"reset_all_spares_role", "SET ROLE tenant\nSET app.x = 'a'\nRESET ALL",
     SHOW_X ", current_user", "''|tenant"},
    {"discard_all", "SET ROLE tenant\nSET app.x = 'a'\nDISCARD ALL", SHOW_X ", current_user",
     "''|postgres"},
    {"rolled_back", "BEGIN\nSET app.x = 'a'\nROLLBACK", SHOW_X, "''"},
    {"savepoints",
     "BEGIN\nSET app.x = 'a'\nSAVEPOINT s\nSET app.x = 'b'\nSAVEPOINT s\nSET app.x = 'c'\n"
     "ROLLBACK TO s\nRELEASE s\nCOMMIT",
     SHOW_X, "'b'"},
    {"local", "BEGIN\nSET app.x = 'a'\nSET LOCAL app.x = 'b'\nCOMMIT", SHOW_X, "'a'"},
    {"local_set_config", "SELECT set_config('app.x', 'a', true)", SHOW_X, "''"},
    {"rejected_value", "SET work_mem = '9MB'\n!SET work_mem = 'lots'", "SHOW work_mem", "9MB"},
    {"failed_string", "!SET app.x = 'a'; SELECT 1 / 0", SHOW_X, "''"},
    {"string_failed_after_commit", "!SET app.x = 'a'; COMMIT; SET app.x = 'b'; SELECT 1 / 0",
     SHOW_X, "'a'"},
    {"commit_of_failed_block", "BEGIN\nSET app.x = 'a'\n!SELECT 1 / 0\nCOMMIT", SHOW_X, "''"},
    {"commit_that_fails",
     "ALTER TABLE t ADD UNIQUE (v) INITIALLY DEFERRED\nBEGIN\nSET app.x = 'a'\n"
     "INSERT INTO t VALUES (1), (1)\n!COMMIT",
     SHOW_X, "''"},
    {"encoding_changed_since", "SET NAMES 'LATIN1'\nSET app.x = '\xe9'\nSET NAMES 'UTF8'", SHOW_X,
     "'\xc3\xa9'"},
    {"trailing_byte_like_a_backslash",
     "SET NAMES 'SJIS'\nSELECT E'\x95\x5c'; SET app.x = '\x95\x5c'", "SHOW app.x", "\x95\x5c"},
    {"escapes_changed_since",
     "SET standard_conforming_strings = off\nSET app.x = 'a\\'b'\nRESET "
     "standard_conforming_strings",
     "SHOW app.x", "a'b"},
};

static void assert_survives(struct scene scene, const char *probe, const char *rows)
{
    scene.client->notices.text[0] = '\0';
    for (unsigned heals = 1; heals <= 2; heals++) {
        scene_terminate(scene);
        assert_yields(scene.client, probe, rows);
        assert_connections(scene.proxy, 1 + heals);
    }
    assert_string_equal(scene.client->notices.text, "");
}

TEST_ROWS(setting_is_restored_as_the_server_held_it, ALL_FACES, sessions)
{
    struct scene scene = scene_after("", row->script);
    assert_survives(scene, row->probe, row->rows);
}

TEST(set_config_with_parameters_is_restored, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    static const char sql[] = "SELECT pg_catalog.set_config($1, $2, $3)";
    assert_ok(client_query_with(scene.client, sql, PARAMETERS("app.x", "'; --", "false")));
    assert_ok(client_prepare(scene.client, "set", sql));
    assert_ok(client_execute(scene.client, "set", PARAMETERS("App.Y", "kept", "f")));
    assert_ok(client_execute(scene.client, "set", PARAMETERS("app.y", "local", "t")));
    assert_survives(scene, "SELECT current_setting('app.x'), current_setting('app.y')",
                    "'; --|kept");
}

TEST(prepared_set_config_counts_though_its_first_run_left_nothing, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    assert_ok(client_prepare(scene.client, "set", "SELECT set_config($1, $2::text, false)"));
    assert_ok(client_execute(scene.client, "set", PARAMETERS("transaction_read_only", "on")));
    assert_ok(client_execute(scene.client, "set", PARAMETERS("app.tenant", "acme")));
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_setting('app.tenant', true)", "acme");
}

TEST(setting_with_a_computed_name_is_restored_or_refused, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT set_config('app.' || 'x', 'a', false)");
    scene_terminate(scene);
    assert_rows_or_loss(client_query(scene.client, SHOW_X), "'a'");
}

TEST(reset_after_a_heal_goes_back_to_the_option_of_the_connection, ALL_FACES)
{
    setenv("PGOPTIONS", "-c work_mem=7MB", 1);
    struct scene scene = scene_after("", "SET work_mem = '9MB'");
    assert_survives(scene, "SHOW work_mem", "9MB");
    assert_runs(scene.client, "RESET work_mem");
    assert_yields(scene.client, "SHOW work_mem", "7MB");
}

static const struct {
    const char *name;
    const char *script;
} undone[] = {
    {"by_the_loss", "BEGIN\nSET LOCAL intervalstyle = iso_8601"},
    {"just_before", "SET intervalstyle = iso_8601\nBEGIN; RESET ALL; COMMIT; BEGIN; SELECT 1"},
};

TEST_ROWS(reported_setting_that_was_undone_does_not_come_back, ALL_FACES, undone)
{
    struct scene scene = scene_after("", row->script);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_runs(scene.client, "ROLLBACK");
    assert_yields(scene.client, "SHOW intervalstyle", "postgres");
}

TEST(setting_of_a_statement_whose_fate_is_unknown_is_not_guessed, ALL_FACES)
{
    struct scene scene = scene_after("", "SET app.x = 'old'");
    proxy_lose_request(scene.proxy, MARK);
    assert_lost(scene.client, "SET app.x = 'new'; INSERT INTO t VALUES (1) " MARK);
    assert_rows_or_loss(client_query(scene.client, SHOW_X), "'old'");
}

TEST(setting_whose_commit_was_handed_over_outlives_the_rest_of_its_string, ALL_FACES)
{
    struct scene scene = scene_after("", "SET app.x = 'old'");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'T'});
    assert_loss(
        client_collect(scene.client, PQsendQuery(scene.client->conn,
                                                 "BEGIN; SET app.x = 'new'; COMMIT; SELECT 1")));
    assert_yields(scene.client, SHOW_X, "'new'");
}

TEST(setting_is_right_or_refused_wherever_the_link_breaks, ALL_FACES)
{
    bool was_cut = true;
    for (unsigned passed = 0; was_cut; passed++) {
        struct scene scene = scene_after("", "");
        proxy_arm(scene.proxy,
                  (struct fault){TO_CLIENT, CUT_BEFORE, .skip = passed, .may_miss = true});
        bool is_set = assert_rows_or_loss(
            client_query(scene.client, "SELECT set_config('app.x', 1 + 1 || '', false)"), "2");
        was_cut = proxy_counts(scene.proxy).faults > 0;
        proxy_disarm(scene.proxy);
        proxy_cut(scene.proxy);
        bool is_healed = assert_rows_or_loss(
            client_query(scene.client, "SELECT current_setting('app.x', true)"), is_set ? "2" : "");
        assert_true(is_healed || was_cut);
        client_finish(scene.client);
    }
}

TEST(sequence_value_that_a_heal_took_away_is_reported_as_the_loss, ALL_FACES)
{
    struct scene scene = scene_after("", "CREATE SEQUENCE s");
    assert_error(client_query(scene.client, "SELECT currval('s')"), "55000");
    for (int round = 1; round <= 2; round++) {
        assert_yields(scene.client, "SELECT nextval('s')", text_of("%d", round).text);
        scene_terminate(scene);
        assert_lost(scene.client, round == 1 ? "SELECT currval('s')" : "SELECT lastval()");
    }
    assert_lost(scene.client, "SELECT lastval()");
    assert_logged("reason=sequence_state", 3);
    assert_yields(scene.client, "SELECT nextval('s'); SELECT currval('s')", "3");
}
