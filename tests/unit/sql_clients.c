/* What drivers and tools send of their own accord must not stand in the way of a heal. */
#include "unit/sql/example.h"

TEST(django_leaves_nothing_that_cannot_be_restored)
{
    CHECK(
        statements,
        {
            {"SELECT set_config('TimeZone', 'UTC', false)", "set set(timezone='UTC')"},
            {"SAVEPOINT \"s1_x1\"; RELEASE SAVEPOINT \"s1_x1\"", "savepoint:s1_x1 | release:s1_x1"},
            {"SELECT COUNT(*) AS \"__count\" FROM \"lock\" INNER JOIN \"temp\" ON (\"lock\".\"id\" "
             "= "
             "\"temp\".\"into\") WHERE (\"lock\".\"update\" IN (1, 2) AND NOT (\"set\" LIKE 'a%'))",
             "read count()"},
            {"INSERT INTO \"a\" (\"b\") VALUES ('2020-01-01'::timestamptz) RETURNING \"a\".\"id\"",
             "write"},
        });
}

TEST(rails_leaves_nothing_that_cannot_be_restored)
{
    CHECK(
        statements,
        {
            {"SET client_min_messages TO 'warning'; SET SESSION timezone TO 'UTC'",
             "set set(client_min_messages) | set set(timezone)"},
            {"SET search_path TO \"$user\", public; SHOW search_path",
             "set set(search_path) | show"},
            {"SELECT c.relname FROM pg_class c LEFT JOIN pg_namespace n ON n.oid = c.relnamespace "
             "WHERE n.nspname = ANY (current_schemas(false)) AND c.relkind IN ('r','p')",
             "read current_schemas()"},
            {"SELECT 1 AS one FROM \"users\" WHERE \"id\" = $1 LIMIT $2 /*application='Shop'*/",
             "read"},
        });
}

TEST(sqlalchemy_leaves_nothing_that_cannot_be_restored)
{
    CHECK(
        statements,
        {
            {"select pg_catalog.version(); show transaction isolation level",
             "read version() | show"},
            {"SELECT CAST('test' AS VARCHAR(60)) AS anon_1", "read"},
            {"INSERT INTO a (b) SELECT p0::VARCHAR(9) FROM (VALUES ($1, 0)) AS v(p0, n) ORDER BY n",
             "write"},
        });
}

TEST(psql_and_pg_dump_leave_nothing_that_cannot_be_restored)
{
    CHECK(
        statements,
        {
            {"SELECT c.oid FROM pg_catalog.pg_class c WHERE c.relname OPERATOR(pg_catalog.~) "
             "'^(t)$' "
             "COLLATE pg_catalog.default AND n.nspname !~ '^pg_temp' AND "
             "pg_catalog.pg_table_is_visible(c.oid)",
             "read pg_table_is_visible()"},
            {"SELECT pg_catalog.set_config('search_path', '', false);", "set set(search_path='')"},
            {"SELECT set_config(name, 'view, foreign-table', false) FROM pg_settings WHERE name = "
             "'restrict_nonsystem_relation_kind'",
             "read set(restrict_nonsystem_relation_kind=?) read_only?"},
            {"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", "set_transaction"},
            {"COPY public.t (a, b) TO stdout;", "copy"},
        });
}

TEST(a_guarded_migration_leaves_nothing)
{
    CHECK(
        statements,
        {
            {"DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_type WHERE typname = 'e') THEN CREATE TYPE "
             "s.e AS ENUM ('a'); END IF; EXCEPTION WHEN duplicate_object THEN NULL; END $$",
             "write"},
        });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(django_leaves_nothing_that_cannot_be_restored),
        cmocka_unit_test(rails_leaves_nothing_that_cannot_be_restored),
        cmocka_unit_test(sqlalchemy_leaves_nothing_that_cannot_be_restored),
        cmocka_unit_test(psql_and_pg_dump_leave_nothing_that_cannot_be_restored),
        cmocka_unit_test(a_guarded_migration_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
