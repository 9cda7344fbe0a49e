/* Prepared statements are prepared again on first use, with the meaning that they had. */
#include "support/newer.h"

static const struct {
    const char *name;
    const char *statement;
} statements[] = {{"named", "add"}, {"unnamed", ""}};

TEST_ROWS(statement_is_prepared_again_once_for_each_backend, ALL_FACES, statements)
{
    struct scene scene = scene_after("", "");
    assert_ok(
        client_prepare(scene.client, row->statement, "INSERT INTO t VALUES ($1) RETURNING v"));
    scene_terminate(scene);
    assert_rows(client_execute(scene.client, row->statement, PARAMETERS("1")), "1");
    assert_rows(client_execute(scene.client, row->statement, PARAMETERS("2")), "2");
    scene_terminate(scene);
    assert_rows(client_describe(scene.client, row->statement), "v");
    assert_rows(client_execute(scene.client, row->statement, PARAMETERS("3")), "3");
    assert_table(scene.server, "1,2,3");
    assert_sends(scene.proxy, "INSERT", 3);
}

TEST(statement_that_is_not_used_is_not_prepared_again, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    assert_ok(client_prepare(scene.client, "idle", "SELECT 1 " MARK));
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 2");
    assert_sends(scene.proxy, MARK, 1);
}

TEST(unnamed_statement_outlives_the_queries_of_pgheal, ALL_FACES)
{
    struct scene scene = scene_after("PING_AFTER=1ms", "");
    assert_ok(client_prepare(scene.client, "", "SELECT set_config('app.x', $1 || '!', false)"));
    for (int round = 0; round < 2; round++) {
        sleep_ms(20);
        assert_rows(client_execute(scene.client, "", PARAMETERS("a")), "a!");
    }
    assert_connections(scene.proxy, 1);
}

TEST(unnamed_statement_that_the_program_displaced_stays_gone, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    assert_ok(client_prepare(scene.client, "", "INSERT INTO t VALUES (1)"));
    assert_runs(scene.client, "SELECT 1");
    scene_terminate(scene);
    assert_error(client_execute(scene.client, "", NULL), "26000");
}

static const struct {
    const char *name;
    const char *first;
    const char *change;
} retargeted[] = {
    {"deallocated", "PREPARE p AS SELECT 1", "DEALLOCATE p"},
    {"discarded", "PREPARE p AS SELECT 1", "DISCARD ALL"},
    {"made", "SELECT 1", "PREPARE p AS SELECT 1"},
};

TEST_ROWS(unnamed_execute_is_not_described_by_another_target, ALL_FACES, retargeted)
{
    struct scene scene = scene_after("", row->first);
    assert_ok(client_prepare(scene.client, "change", row->change));
    assert_ok(client_prepare(scene.client, "", "EXECUTE p"));
    scene_terminate(scene);
    assert_ok(client_describe(scene.client, ""));
    assert_ok(client_execute(scene.client, "change", NULL));
    scene_terminate(scene);
    assert_loss(client_describe(scene.client, ""));
    assert_logged("reason=unknown_prepared", 1);
}

TEST(unnamed_statement_does_not_outlive_a_lost_one_that_was_to_replace_it, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=unsent", "");
    assert_ok(client_prepare(scene.client, "", "INSERT INTO t VALUES ($1)"));
    proxy_lose_request(scene.proxy, MARK);
    assert_loss(client_prepare(scene.client, "", "SELECT $1::int " MARK));
    assert_error(client_execute(scene.client, "", PARAMETERS("1")), "26000");
    assert_table(scene.server, "");
}

TEST(parameter_types_are_kept, ALL_FACES)
{
    static const Oid bigint = 20;
    struct scene scene = scene_after("", "");
    assert_ok(client_collect(scene.client, PQsendPrepare(scene.client->conn, "typed",
                                                         "SELECT pg_typeof($1)", 1, &bigint)));
    scene_terminate(scene);
    assert_rows(client_execute(scene.client, "typed", PARAMETERS("1")), "bigint");
}

static const struct {
    const char *name;
    const char *before;
    const char *after;
    const char *rows; /* of EXECUTE p; NULL if it must not exist */
} histories[] = {
    {"sql_prepare", "SELECT 0; PREPARE P AS SELECT 1; SELECT 2", "", "1"},
    {"rollback_keeps_it", "BEGIN\nPREPARE p AS SELECT 1\nROLLBACK", "", "1"},
    {"replaced", "PREPARE p AS SELECT 1\nDEALLOCATE p\nPREPARE p AS SELECT 2", "", "2"},
    {"duplicate_before", "PREPARE p AS SELECT 1\n!PREPARE p AS SELECT 2", "", "1"},
    {"duplicate_after", "PREPARE p AS SELECT 1", "!PREPARE p AS SELECT 2", "1"},
    {"first_used_in_a_block", "PREPARE p AS SELECT 1", "BEGIN\nEXECUTE p\nROLLBACK", "1"},
    {"explained", "PREPARE p AS SELECT 1", "EXPLAIN EXECUTE p", "1"},
    {"never_prepared", "!PREPARE p AS SELECT missing", "", NULL},
    {"deallocated_before", "PREPARE p AS SELECT 1\nDEALLOCATE PREPARE p", "", NULL},
    {"deallocated_after", "PREPARE p AS SELECT 1", "DEALLOCATE p\n!DEALLOCATE p", NULL},
    {"all_deallocated_before", "PREPARE p AS SELECT 1\nDEALLOCATE ALL", "", NULL},
    {"all_deallocated_after", "PREPARE p AS SELECT 1", "DEALLOCATE ALL", NULL},
    {"discarded", "PREPARE p AS SELECT 1", "DISCARD ALL", NULL},
    {"encoding_changed_since", "SET NAMES 'LATIN1'\nPREPARE p AS SELECT '\xe9'\nSET NAMES 'UTF8'",
     "", "\xc3\xa9"},
    {"escapes_changed_since", "PREPARE p AS SELECT 'a\\n'\nSET standard_conforming_strings = off",
     "", "a\\n"},
    {"date_style_changed_since",
     "SET datestyle = 'ISO, DMY'\nPREPARE p AS SELECT date '01/02/2003'\nSET datestyle = 'ISO, "
     "MDY'",
     "", "2003-02-01"},
    {"reset_that_changes_no_date", "PREPARE p AS SELECT 'v1.2'\nSET ROLE postgres\nRESET ALL", "",
     "v1.2"},
    {"same_time_zone_again",
     "SET TIME ZONE 'UTC'\nPREPARE p AS SELECT 'v1.2'\nSET TIME ZONE 'UTC'\nSET search_path = "
     "public",
     "", "v1.2"},
    {"dollar_quotes", "PREPARE p AS SELECT date $d$01/02/2003$d$\nSET datestyle = 'ISO, DMY'", "",
     "2003-01-02"},
    {"time_zone_changed_since",
     "PREPARE p AS SELECT timestamptz '2003-02-01 00:00'\nSET TIME ZONE 'Asia/Tokyo'", "",
     "2003-02-01 09:00:00+09"},
};

TEST_ROWS(statement_is_what_it_would_have_been, ALL_FACES, histories)
{
    struct scene scene = scene_after("", row->before);
    scene_terminate(scene);
    assert_script(scene.client, row->after);
    if (row->rows) {
        assert_yields(scene.client, "EXECUTE p", row->rows);
        scene_terminate(scene);
        assert_rows(client_execute(scene.client, "p", NULL), row->rows);
    } else {
        assert_error(client_query(scene.client, "EXECUTE p"), "26000");
        assert_ok(client_prepare(scene.client, "p", "SELECT 3"));
    }
}

TEST(name_is_still_taken_and_still_listed, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    assert_ok(client_prepare(scene.client, "one", "SELECT 1"));
    assert_ok(client_prepare(scene.client, "two", "SELECT 2"));
    scene_terminate(scene);
    assert_error(client_prepare(scene.client, "one", "SELECT 3"), "42P05");
    assert_yields(scene.client, "SELECT name FROM pg_prepared_statements ORDER BY 1", "one,two");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT count(*) FROM pg_prepared_statements", "2");
}

static const struct {
    const char *name;
    const char *change;
} spoilers[] = {
    {"table_is_gone", "DROP TABLE t"},
    {"result_has_other_types", "ALTER TABLE t ALTER v TYPE text"},
};

TEST_ROWS(listing_of_a_statement_that_cannot_come_back_is_lost, ALL_FACES, spoilers)
{
    struct scene scene =
        scene_after("", "PREPARE a AS SELECT 1\nPREPARE b AS TABLE t\nPREPARE c AS SELECT 3");
    server_query(scene.server, row->change);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT count(*) FROM pg_prepared_statements");
    assert_logged("reason=unknown_prepared", 1);
    assert_yields(scene.client, "EXECUTE a", "1");
    assert_yields(scene.client, "EXECUTE c", "3");
}

TEST(statement_whose_table_is_gone_fails_alone, ALL_FACES)
{
    struct scene scene = scene_after("", "PREPARE broken AS TABLE t\nPREPARE good AS SELECT 1");
    server_query(scene.server, "DROP TABLE t");
    scene_terminate(scene);
    assert_error(client_execute(scene.client, "broken", NULL), "42P01");
    assert_rows(client_execute(scene.client, "good", NULL), "1");
    assert_runs(scene.client, "DEALLOCATE broken");
    assert_connections(scene.proxy, 2);
}

TEST(string_does_not_fail_for_a_cause_that_it_removes, ALL_FACES)
{
    struct scene scene = scene_after("", "PREPARE p AS SELECT 1");
    scene_terminate(scene);
    assert_script(scene.client, "BEGIN\n!SELECT 1 / 0");
    assert_rows_or_loss(client_query(scene.client, "ROLLBACK; EXECUTE p"), "1");
    assert_yields(scene.client, "EXECUTE p", "1");
}

TEST(closed_statement_stays_closed, ALL_FACES)
{
    require_libpq(17);
    struct scene scene = scene_after("", "PREPARE p AS SELECT 1");
    scene_terminate(scene);
    assert_ok(client_collect(scene.client, PQsendClosePrepared(scene.client->conn, "p")));
    assert_error(client_execute(scene.client, "p", NULL), "26000");
}

TEST(statement_keeps_the_types_of_its_parameters, ALL_FACES)
{
    struct scene scene = scene_after("", "SET TimeZone = UTC\nCREATE TABLE e (at timestamptz)");
    assert_ok(client_prepare(scene.client, "put", "INSERT INTO e VALUES ($1)"));
    server_query(scene.server, "ALTER TABLE e ALTER at TYPE timestamp");
    scene_terminate(scene);
    assert_ok(client_execute(scene.client, "put", PARAMETERS("2020-01-01 12:00+09")));
    assert_server(scene.server, "TABLE e", "2020-01-01 03:00:00");
}

TEST(date_that_another_sessions_ddl_had_the_server_read_anew_is_not_guessed, ALL_FACES)
{
    struct scene scene =
        scene_after("", "SET DateStyle = MDY\n"
                        "PREPARE p AS INSERT INTO t VALUES (extract(day FROM date '01/02/2020'))\n"
                        "SET DateStyle = DMY");
    scene_terminate(scene);
    assert_runs(scene.client, "EXECUTE p");
    assert_server(scene.server, "SELECT v FROM t", "2");
    server_query(scene.server, "ALTER TABLE t ADD w int");
    scene_terminate(scene);
    assert_lost(scene.client, "EXECUTE p");
    assert_logged("reason=unknown_prepared", 1);
    assert_server(scene.server, "SELECT v FROM t", "2");
}

TEST(statement_whose_result_would_have_another_type_does_not_run, ALL_FACES)
{
    struct scene scene = scene_after("", "PREPARE p AS TABLE t");
    server_query(scene.server, "ALTER TABLE t ALTER v TYPE bigint");
    scene_terminate(scene);
    assert_lost(scene.client, "EXECUTE p");
    assert_script(scene.client, "DEALLOCATE p\nPREPARE p AS TABLE t\nEXECUTE p");
}
