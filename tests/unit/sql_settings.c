/* Each way to change a setting. */
#include "unit/sql/example.h"

TEST(a_setting_has_one_name_in_every_spelling)
{
    CHECK(
        statements,
        {
            {"SET TimeZone = 'UTC'; SET TIME ZONE LOCAL; RESET TIME ZONE",
             "set set(timezone) | set set(timezone) | set set(timezone)"},
            {"SET NAMES 'UTF8'; SET SCHEMA 's'", "set set(client_encoding) | set set(search_path)"},
            {"SET ROLE r; SET SESSION ROLE NONE; RESET ROLE",
             "set set(role) | set set(role) | set set(role)"},
            {"SET SESSION AUTHORIZATION r; RESET SESSION AUTHORIZATION",
             "set set(session_authorization) | set set(session_authorization)"},
            {"SET SESSION SESSION AUTHORIZATION DEFAULT", "set set(session_authorization)"},
            {"SET XML OPTION DOCUMENT", "set set(xmloption)"},
            {"SET \"App\".Tenant TO 1; SET \"app.TENANT\" = 1; RESET app . tenant",
             "set set(app.tenant) | set set(app.tenant) | set set(app.tenant)"},
            {"SET sort_mem = 64", "set set(work_mem)"},
            {"RESET ALL", "reset_all"},
        });
}

TEST(a_keyword_of_set_may_start_a_custom_name)
{
    CHECK(
        statements,
        {
            {"SET local.a = 1; SET session.a = 1", "set set(local.a) | set set(session.a)"},
            {"SET names.a = 1; SET transaction.a = 1", "set set(names.a) | set set(transaction.a)"},
            {"SET SESSION characteristics.a = 1", "set set(characteristics.a)"},
            {"SET LOCAL local.a = 1; RESET time.a", "set local(local.a) | set set(time.a)"},
        });
}

TEST(session_characteristics_are_three_settings)
{
    CHECK(statements,
          {
              {"SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
               "set set(default_transaction_isolation)"},
              {"SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY, DEFERRABLE",
               "set set(default_transaction_read_only=?) set(default_transaction_deferrable=?)"},
          });
}

TEST(what_ends_with_the_transaction_is_no_session_setting)
{
    CHECK(statements,
          {
              {"SET LOCAL ROLE r; SET LOCAL TIME ZONE 1", "set local(role) | set local(timezone)"},
              {"SET TRANSACTION READ ONLY; SET LOCAL TRANSACTION DEFERRABLE",
               "set_transaction | set_transaction"},
              {"SET transaction_isolation = 'serializable'; RESET transaction_read_only",
               "set_transaction | set_transaction"},
              {"SET TRANSACTION SNAPSHOT '1'; SET CONSTRAINTS ALL DEFERRED", "other | other"},
              {"SELECT set_config('transaction_read_only', 'on', false)", "read alters_modes"},
              {"SET transaction_timeout = 1", "set set(transaction_timeout)"},
          });
}

TEST(set_config_gives_a_value_where_it_certainly_runs_once)
{
    CHECK(statements,
          {
              {"SELECT pg_catalog.set_config('App.A', 'o''b', false)", "set set(app.a='o''b')"},
              {"SELECT set_config('a', $1, true) AS x, set_config('b', $$c$$, 'f') y",
               "set local(a=$1) set(b=$$c$$)"},
              {"SELECT set_config($1, $2, $3)", "set set($1=$2,$3)"},
              {"SELECT set_config('a'::text, CAST('b' AS varchar), ('on'::boolean))",
               "set local(a='b')"},
          });
}

TEST(set_config_is_computed_anywhere_else)
{
    CHECK(statements,
          {
              {"SELECT set_config('a', 'b', false) FROM t", "read set(a=?)"},
              {"SELECT set_config('a', 'b', false) WHERE false", "read set(a=?)"},
              {"SELECT set_config('a', 'b', false) LIMIT 0", "read set(a=?)"},
              {"SELECT set_config('a', 'b', false), f()", "read set(a=?) f()"},
              {"SELECT CASE WHEN c THEN set_config('a', 'b', false) END", "read set(a=?)"},
              {"EXPLAIN SELECT set_config('a', 'b', false)", "read set(a=?)"},
              {"UPDATE t SET v = set_config($1, v, $2)", "write set($1=?,$2)"},
              {"SELECT set_config('a', 'b' || f(1, 2), true)", "read local(a=?) f()"},
              {"SELECT set_config('a', ARRAY['b', 'c']::text, true)", "read local(a=?)"},
              {"SELECT set_config('a', 'b', NOT true)", "read set(a=?)"},
              {"SELECT set_config('a', set_config('b', 'c', true), false)",
               "read set(a=?) local(b=?)"},
              {"SET work_mem FROM CURRENT", "set set(work_mem=?)"},
          });
}

TEST(a_value_that_the_server_converts_is_computed)
{
    CHECK(statements, {
                          {"SELECT set_config('a', 'b'::s.text, false)", "read set(a=?)"},
                          {"SELECT set_config('a', 'b', 't'::s.flag)", "read set(a=?)"},
                          {"SELECT set_config('a', NULL, false)", "read set(a=?)"},
                          {"SELECT set_config('a', $1::text, false)", "read set(a=?)"},
                          {"SELECT set_config('a', 'bcd'::varchar(2), false)", "read set(a=?)"},
                          {"SELECT set_config('a', '01'::int::text, false)", "read set(a=?)"},
                          {"SELECT set_config('a', N'b ', false)", "read set(a=?)"},
                          {"SELECT set_config('a', E'\\u00e9', false)", "read set(a=?)"},
                      });
}

TEST(a_setting_that_cannot_be_named_or_repeated_is_held_state)
{
    CHECK(statements,
          {
              {"SELECT set_config(k, v, false) FROM t", "read +setting"},
              {"SELECT set_config('app.' || $1, $2, false)", "read +setting"},
              {"SELECT set_config(k, v, true) FROM t", "read local(search_path=?)"},
              {"SET U&\"\\00e9\".a = 1", "set +setting"},
              {"SET seed = 0.5; SELECT setseed(0.5)", "set +library | read setseed() +library"},
              {"SELECT set_config('seed', '0.5', true)", "read +library"},
          });
}

TEST(pg_settings_names_a_setting_only_where_one_row_is_picked)
{
    CHECK(statements,
          {
              {"SELECT set_config(name, 'b', false) FROM pg_settings WHERE name = 'A'",
               "read set(a=?) read_only?"},
              {"SELECT set_config(name, 'b', false) FROM pg_settings WHERE name = 'a' OR true",
               "read read_only? +setting"},
              {"SELECT set_config(name || 'x', 'b', false) FROM pg_settings WHERE name = 'a'",
               "read read_only? +setting"},
              {"UPDATE pg_catalog.pg_settings SET setting = 'on' WHERE name = 'a'",
               "write set(a=?) read_only?"},
              {"UPDATE pg_settings SET setting = 'on' WHERE name LIKE 'enable%'",
               "write read_only? +setting"},
          });
}

TEST(another_function_called_set_config_is_an_ordinary_routine)
{
    CHECK(statements, {
                          {"SELECT mine.set_config('a', 'b', false)", "read set_config()"},
                          {"SELECT set_config(k, v) FROM t", "read set_config()"},
                      });
}

TEST(a_search_path_with_pg_temp_is_marked)
{
    CHECK(statements,
          {
              {"SET search_path = pg_temp, public", "set set(search_path) names_pg_temp"},
              {"SET SCHEMA 'pg_temp'", "set set(search_path) names_pg_temp"},
              {"SELECT set_config('search_path', 'PG_TEMP,' || a, false)",
               "read set(search_path=?) names_pg_temp"},
              {"SELECT 'pg_temp'", "read"},
          });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_has_one_name_in_every_spelling),
        cmocka_unit_test(a_keyword_of_set_may_start_a_custom_name),
        cmocka_unit_test(session_characteristics_are_three_settings),
        cmocka_unit_test(what_ends_with_the_transaction_is_no_session_setting),
        cmocka_unit_test(set_config_gives_a_value_where_it_certainly_runs_once),
        cmocka_unit_test(set_config_is_computed_anywhere_else),
        cmocka_unit_test(a_value_that_the_server_converts_is_computed),
        cmocka_unit_test(a_setting_that_cannot_be_named_or_repeated_is_held_state),
        cmocka_unit_test(pg_settings_names_a_setting_only_where_one_row_is_picked),
        cmocka_unit_test(another_function_called_set_config_is_an_ordinary_routine),
        cmocka_unit_test(a_search_path_with_pg_temp_is_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
