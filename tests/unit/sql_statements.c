/* What each statement is, what it calls, and what it may leave in the session. */
#include "unit/sql/example.h"

#include <string.h>

static void texts(FILE *out, struct sql_lexer text)
{
    for (struct sql_statement statement; sql_next_statement(&text, NULL, &statement);) {
        const char *start = statement.body ? statement.body : statement.start;
        fprintf(out, "[%.*s]", (int)(statement.start + statement.length - start), start);
    }
}

TEST(a_statement_runs_from_its_first_token_to_its_last)
{
    CHECK(texts, {
                     {" ; ;-- a", ""},
                     {"/* a */ SELECT ';' -- b\n;; END", "[SELECT ';'][END]"},
                     {"PREPARE p (int, numeric(3)) AS SELECT $1 ; END", "[SELECT $1][END]"},
                 });
}

TEST(a_bare_control_word_is_read_as_the_lexer_would)
{
    static const char *const bare[] = {"BEGIN", "begin;", "Commit", "END;", "ROLLBACK;"};
    static const char *const others[] = {"",     ";",       "BEGI",   "BEGINS", "END;;",
                                         " END", "END;END", "E\016D", "\305ND"};
    struct sql_statement quick, lexed;
    for (size_t i = 0; i < sizeof bare / sizeof *bare; i++) {
        struct sql_lexer text = {.at = bare[i], .end = bare[i] + strlen(bare[i])};
        assert_true(sql_read_bare_control(bare[i], strlen(bare[i]), &quick));
        assert_true(sql_next_statement(&text, NULL, &lexed));
        assert_int_equal(quick.kind, lexed.kind);
        assert_int_equal(quick.length, lexed.length);
        assert_int_equal(lexed.traits | lexed.acquires | lexed.releases, 0);
    }
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(sql_read_bare_control(others[i], strlen(others[i]), &quick));
}

TEST(only_queries_that_change_and_lock_nothing_are_reads)
{
    CHECK(statements,
          {
              {"sElEcT 1; VALUES (1); TABLE t; ((SELECT 1)) UNION SELECT 2",
               "read | read | read | read"},
              {"WITH RECURSIVE a(x) AS (SELECT 1), b(y) AS MATERIALIZED (TABLE a) TABLE b", "read"},
              {"EXPLAIN (ANALYZE, FORMAT json) SELECT 1; EXPLAIN (SELECT 1)", "read | read"},
              {"SELECT 'INTO', \"into\", t.into, 1 AS into, update FROM t -- FOR UPDATE", "read"},
              {"SELECT 1 FOR READ ONLY", "read"},
              {"SHOW TIME ZONE", "show"},
              {"SELECT 1 FROM t FOR UPDATE; TABLE t FOR NO KEY UPDATE", "write | write"},
              {"SELECT * FROM (TABLE t FOR SHARE) s; TABLE t FOR KEY SHARE", "write | write"},
              {"SELECT 1 AS as INTO s.t", "write"},
              {"WITH a AS (DELETE FROM t RETURNING *) TABLE a", "write"},
              {"WITH a AS (SELECT 1) UPDATE t SET v = 1", "write"},
              {"(WITH a AS (INSERT INTO t VALUES (1)) SELECT 1)", "write"},
              {"WITH RECURSIVE a AS (TABLE t) CYCLE v SET c USING path DELETE FROM t", "write"},
              {"EXPLAIN ANALYZE VERBOSE DELETE FROM t", "write"},
          });
}

TEST(only_what_may_wait_in_a_transaction_block_is_a_write)
{
    CHECK(statements,
          {
              {"INSERT INTO t VALUES (1); UPDATE t SET v = 1; DELETE FROM t",
               "write | write | write"},
              {"MERGE INTO t USING s ON true WHEN MATCHED THEN DELETE", "write"},
              {"TRUNCATE t; NOTIFY c; GRANT ALL ON t TO u; COMMENT ON TABLE t IS ''",
               "write rewrites_table | write | write | write"},
              {"REASSIGN OWNED BY a TO b; SECURITY LABEL ON TABLE t IS ''", "write | write"},
              {"REFRESH MATERIALIZED VIEW CONCURRENTLY v", "write rewrites_table"},
              {"CREATE INDEX ON t (v); ALTER TABLE t ADD w int; ALTER TYPE e RENAME TO f",
               "write | write | write"},
              {"CREATE UNIQUE INDEX CONCURRENTLY ON t (v); DROP INDEX CONCURRENTLY i",
               "other | other -temp"},
              {"ALTER TABLE t DETACH PARTITION p CONCURRENTLY", "other"},
              {"ALTER TYPE s.e ADD VALUE 'a'", "other"},
              {"CREATE DATABASE d; ALTER DATABASE d SET TABLESPACE s; DROP TABLESPACE s",
               "other | other | other -temp"},
              {"ALTER SYSTEM SET work_mem = 64; ALTER SUBSCRIPTION s REFRESH PUBLICATION",
               "other | other"},
              {"VACUUM t (v); ANALYZE; CLUSTER; REINDEX TABLE t; CHECKPOINT",
               "other | other | other | other | other"},
              {"COMMIT PREPARED 'a'; ROLLBACK PREPARED 'a'", "other may_commit | other may_commit"},
              {"FETCH c; DISCARD PLANS; nonsense; 42", "other | other | other | other"},
              {"CALL s.p(f(1))", "call:p p() f()"},
              {"COPY t (v) FROM STDIN (FORMAT csv) WHERE f(v); COPY (SELECT g()) TO STDOUT",
               "copy f() | copy g()"},
          });
}

TEST(transaction_control_is_known_in_every_spelling)
{
    CHECK(statements,
          {
              {"BEGIN; begin work; START TRANSACTION", "begin | begin | begin"},
              {"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY NOT DEFERRABLE", "begin"},
              {"COMMIT; END TRANSACTION; COMMIT AND NO CHAIN; END WORK AND CHAIN",
               "commit | commit | commit | commit chains"},
              {"ROLLBACK; ABORT WORK; ROLLBACK AND CHAIN", "rollback | rollback | rollback chains"},
              {"SAVEPOINT A; RELEASE \"A\"; RELEASE SAVEPOINT a",
               "savepoint:a | release:A | release:a"},
              {"ROLLBACK TO a; ROLLBACK WORK TO SAVEPOINT b", "rollback_to:a | rollback_to:b"},
              {"RELEASE savepoint; ROLLBACK TO savepoint",
               "release:savepoint | rollback_to:savepoint"},
              {"PREPARE TRANSACTION 'a'", "prepare_transaction"},
          });
}

TEST(broken_text_is_marked)
{
    CHECK(statements, {
                          {"ROLLBACK now; COMMIT AND; BEGIN READ ONLY,",
                           "rollback malformed | commit malformed | begin malformed"},
                          {"BEGIN ISOLATION LEVEL high; START; ROLLBACK TO",
                           "begin malformed | other malformed | other malformed"},
                          {"PREPARE TRANSACTION 'a' 1", "prepare_transaction malformed"},
                          {"SELECT 'a; COMMIT", "read malformed"},
                      });
}

TEST(prepared_statements_are_followed_by_name)
{
    CHECK(statements,
          {
              {"PREPARE P (int) AS SELECT pg_advisory_lock(f($1))", "prepare:p"},
              {"PREPARE transaction AS SELECT 1", "prepare:transaction"},
              {"EXECUTE p (f(1))", "execute:p f() runs_prepared"},
              {"EXPLAIN ANALYZE EXECUTE p", "write:p runs_prepared"},
              {"CREATE TEMP TABLE t AS EXECUTE p (1)", "write:p runs_prepared +temp"},
              {"DEALLOCATE p; DEALLOCATE PREPARE \"P\"; DEALLOCATE prepare",
               "deallocate:p | deallocate:P | deallocate:prepare"},
              {"DEALLOCATE ALL; DEALLOCATE PREPARE ALL", "deallocate_all | deallocate_all"},
              {"TABLE pg_catalog.pg_prepared_statements", "read reads_prepared"},
          });
}

TEST(locks_listeners_cursors_and_libraries_are_noticed)
{
    CHECK(
        statements,
        {
            {"SELECT PG_ADVISORY_LOCK(1); SELECT pg_catalog.\"pg_try_advisory_lock_shared\" (1)",
             "read +lock | read +lock"},
            {"SELECT U&\"pg_advisory_loc\\006b\"(1)", "read +lock"},
            {"SELECT \"PG_ADVISORY_LOCK\"(1), mine.pg_advisory_lock(1)",
             "read PG_ADVISORY_LOCK() pg_advisory_lock()"},
            {"SELECT pg_advisory_unlock(1); SELECT pg_advisory_unlock_all()",
             "read -lock | read -lock"},
            {"SELECT pg_advisory_xact_lock(1); LOCK t",
             "read +transaction_lock | other +transaction_lock"},
            {"LISTEN a; UNLISTEN *", "other +listen | other -listen"},
            {"DECLARE c CURSOR WITH HOLD FOR SELECT 1; CLOSE ALL", "other +cursor | other -cursor"},
            {"DECLARE c CURSOR WITHOUT HOLD FOR WITH hold AS (SELECT 1) TABLE hold", "other"},
            {"LOAD 'auto_explain'; SELECT ext.dblink_connect('')",
             "other +library | read dblink_connect() +library"},
            {"SELECT pg_create_physical_replication_slot('a', true, true)",
             "read pg_create_physical_replication_slot() irrevocable +library"},
            {"SELECT pg_create_logical_replication_slot('a', 'b', temporary => true)",
             "read pg_create_logical_replication_slot() irrevocable +library"},
            {"SELECT pg_create_physical_replication_slot('a', true)",
             "read pg_create_physical_replication_slot() irrevocable"},
            {"DISCARD ALL", "discard_all -lock -temp -cursor -listen"},
        });
}

TEST(temporary_objects_are_noticed_however_they_are_made)
{
    CHECK(statements,
          {
              {"CREATE TEMP TABLE t (); CREATE GLOBAL TEMPORARY TABLE t ()",
               "write +temp | write +temp"},
              {"CREATE OR REPLACE TEMP VIEW v AS SELECT 1; CREATE TEMP SEQUENCE s",
               "write +temp | write +temp"},
              {"CREATE TABLE IF NOT EXISTS pg_temp.t ()", "write names_pg_temp +temp"},
              {"CREATE TYPE \"pg_temp_3\".e AS ENUM ()", "write names_pg_temp +temp"},
              {"CREATE FUNCTION pg_temp.f() RETURNS int RETURN 1", "write names_pg_temp +temp"},
              {"CREATE EXTENSION hstore SCHEMA pg_temp", "write creates names_pg_temp +temp"},
              {"SELECT 1 INTO TEMP t; SELECT 1 INTO LOCAL TEMPORARY TABLE t",
               "write +temp | write +temp"},
              {"SELECT 1 INTO TABLE pg_temp.t", "write names_pg_temp +temp"},
              {"CREATE TEMP TABLE t () ON COMMIT DELETE ROWS", "write +temp"},
              {"CREATE TEMP TABLE t ON COMMIT DROP AS SELECT 1", "write"},
              {"CREATE TABLE temp (); SELECT 1 INTO temp; INSERT INTO temp VALUES (1)",
               "write creates | write creates | write"},
              {"CREATE TABLE s.t (); CREATE ROLE r; CREATE SCHEMA s", "write | write | write"},
              {"DROP TABLE t; DISCARD TEMP", "write -temp | other -temp"},
          });
}

TEST(a_name_before_a_parenthesis_is_a_call_only_in_an_expression)
{
    CHECK(statements,
          {
              {"SELECT F(s.\"G\"(1)) FROM h() AS x(a), i() y(b)", "read f() G() h() i()"},
              {"SELECT DISTINCT ON (a) f(), 1 OPERATOR(pg_catalog.+) g()", "read f() g()"},
              {"SELECT count(*) FILTER (WHERE a IN (1)) OVER (PARTITION BY (a))", "read count()"},
              {"SELECT coalesce(a::s.money(2), CAST(b AS vector(3))) WHERE EXISTS (VALUES (1))",
               "read"},
              {"SELECT like(a, b), a LIKE (b), s.set(1)", "read like() set()"},
              {"INSERT INTO s.t (a) VALUES (f()) ON CONFLICT (a) DO UPDATE SET (a) = ROW(1)",
               "write f()"},
              {"SELECT FROM a JOIN (TABLE b) c ON conflict(1)", "read conflict()"},
              {"ALTER TABLE ONLY t ADD FOREIGN KEY (a) REFERENCES u (a), ADD b int DEFAULT f()",
               "write f()"},
              {"CREATE INDEX i ON t USING gin (f(a)) WHERE g(a)", "write f() g()"},
              {"CREATE TABLE s.t (a) AS SELECT f()", "write f()"},
              {"SELECT U&\"\\00e9\"()", "read unreadable"},
          });
}

TEST(a_stored_definition_reports_nothing)
{
    CHECK(
        statements,
        {
            {"CREATE VIEW s.v AS SELECT pg_advisory_lock(f())", "write"},
            {"CREATE TABLE s.t (a text DEFAULT set_config(f(), '', false) CHECK (g(a)))", "write"},
            {"CREATE FUNCTION s.f() RETURNS void SET search_path = pg_temp AS $$LISTEN a$$",
             "write"},
            {"CREATE PROCEDURE s.p() BEGIN ATOMIC SELECT CASE WHEN f() THEN 1 END; END; END",
             "write | commit"},
            {"CREATE RULE r AS ON INSERT TO t DO (SELECT f(); NOTIFY a); END", "write | commit"},
            {"CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()", "write"},
            {"ALTER ROLE r SET search_path = pg_temp; GRANT ALL ON FUNCTION f(int) TO r",
             "write | write"},
            {"DROP FUNCTION f(int)", "write -temp"},
        });
}

TEST(queries_that_a_resend_could_change_are_marked)
{
    CHECK(statements, {
                          {"SHOW transaction_read_only; SHOW ALL; TABLE pg_settings",
                           "show read_only? | show read_only? | read read_only?"},
                          {"SELECT current_setting('Transaction_Read_Only')",
                           "read current_setting() read_only?"},
                          {"SELECT current_setting($1)", "read current_setting() read_only?"},
                          {"SELECT current_setting('app.tenant', true)", "read current_setting()"},
                          {"SELECT current_query()", "read current_query() own_text"},
                          {"SELECT lo_open(1, 2)", "read lo_open() large_object"},
                      });
}

static void forms(FILE *out, struct sql_lexer text)
{
    struct sql_statement statement;
    assert_true(sql_next_statement(&text, NULL, &statement));
    fprintf(out, "%s%s%s%s", statement.traits & SQL_PLAIN_WRITE ? "plain" : "",
            statement.traits & SQL_COPIES_OUT ? "out" : "",
            statement.traits & SQL_COPIES_IN ? "in" : "",
            statement.traits & SQL_IRREVOCABLE ? "irrevocable" : "");
}

TEST(plain_writes_and_copies_are_told_by_their_form)
{
    CHECK(forms, {
                     {"INSERT INTO t VALUES (1)", "plain"},
                     {"MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE", "plain"},
                     {"WITH a (b) AS (SELECT 1), c AS (TABLE a) UPDATE t SET v = 1", "plain"},
                     {"WITH a AS (DELETE FROM t RETURNING v) SELECT * FROM a", ""},
                     {"EXPLAIN ANALYZE DELETE FROM t", ""},
                     {"DO 'BEGIN DELETE FROM t; END'", ""},
                     {"TRUNCATE t", ""},
                     {"COPY s.t (a, b) TO STDOUT (FORMAT csv)", "out"},
                     {"COPY (WITH a AS (SELECT 1 FROM t) TABLE a) TO stdout", "out"},
                     {"COPY (DELETE FROM t RETURNING v) TO STDOUT", ""},
                     {"COPY (WITH a AS (DELETE FROM t RETURNING v) TABLE a) TO STDOUT", ""},
                     {"COPY (SELECT v FROM t FOR UPDATE) TO STDOUT", ""},
                     {"COPY BINARY t FROM STDIN", "in"},
                     {"COPY t FROM '/file'", ""},
                     {"COPY t FROM PROGRAM 'cat'", "irrevocable"},
                     {"COPY t TO '/file'", "irrevocable"},
                 });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_writes_and_copies_are_told_by_their_form),
        cmocka_unit_test(a_statement_runs_from_its_first_token_to_its_last),
        cmocka_unit_test(only_queries_that_change_and_lock_nothing_are_reads),
        cmocka_unit_test(only_what_may_wait_in_a_transaction_block_is_a_write),
        cmocka_unit_test(transaction_control_is_known_in_every_spelling),
        cmocka_unit_test(a_bare_control_word_is_read_as_the_lexer_would),
        cmocka_unit_test(broken_text_is_marked),
        cmocka_unit_test(prepared_statements_are_followed_by_name),
        cmocka_unit_test(locks_listeners_cursors_and_libraries_are_noticed),
        cmocka_unit_test(temporary_objects_are_noticed_however_they_are_made),
        cmocka_unit_test(a_name_before_a_parenthesis_is_a_call_only_in_an_expression),
        cmocka_unit_test(a_stored_definition_reports_nothing),
        cmocka_unit_test(queries_that_a_resend_could_change_are_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
