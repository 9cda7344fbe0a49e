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

static void print_mention(void *out, enum sql_mention kind, const char *name)
{
    static const char *const verbs[] = {
        "",        "operator ", "insert ", "update ",   "delete ", "merge ",    "truncate ",
        "define ", "field ",    "call ",   "redefine ", "event",   "sequence ",
    };
    if (kind < SQL_MENTION_RELATION)
        fprintf(out, "[%s%s]", verbs[kind], name);
}

static void print_relation(void *out, enum sql_mention kind, const char *name)
{
    if (kind == SQL_MENTION_COMMON_TABLE)
        fprintf(out, "[with %s]", name);
    else if (kind == SQL_MENTION_LIKELY_RELATION || kind == SQL_MENTION_LIKELY_TYPE)
        fprintf(out, "[%s?]", name);
    else if (kind >= SQL_MENTION_SEQUENCE)
        fprintf(out, "[%s]", name);
}

static void read_all(struct sql_lexer text, struct sql_visitor visitor)
{
    struct sql_statement statement;
    while (sql_next_statement(&text, &visitor, &statement))
        continue;
}

static void relations(FILE *out, struct sql_lexer text)
{
    read_all(text, (struct sql_visitor){.context = out, .mention = print_relation});
}

static void mentions(FILE *out, struct sql_lexer text)
{
    read_all(text, (struct sql_visitor){.context = out, .mention = print_mention});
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

TEST(every_name_and_operator_that_runs_is_mentioned)
{
    CHECK(
        mentions,
        {
            {"SELECT A.\"B\" != 'c' FROM d", "[a][B][operator <>][d]"},
            {"DO $$BEGIN EXECUTE 'TABLE t'; END$$", "[begin][execute][t]"},
            {"PREPARE p AS TABLE t", ""},
            {"BEGIN; SET a = b; SHOW c; SAVEPOINT d; COMMIT", ""},
            {"INSERT INTO s.t (a) TABLE u ON CONFLICT DO UPDATE SET a = 1",
             "[insert][insert s][insert t][a][u][conflict][update][update t][set][a][operator =]"},
            {"WITH d AS (DELETE FROM ONLY (t)) UPDATE update SET a = 1",
             "[d][delete][delete t][update][update update][update set][a][operator =]"},
            {"SELECT CAST(1 AS d) AS label", "[d]"},
            {"MERGE INTO t USING u", "[merge][merge t][u]"},
            {"TRUNCATE a, b", "[truncate][truncate a][truncate b]"},
            {"COPY t FROM STDIN", "[copy][insert t][stdin]"},
            {"ALTER TABLE t", "[event][alter][define t]"},
            {"DROP FUNCTION f, g", "[event][drop][redefine f][redefine g]"},
            {"SELECT (a).f, g() FROM t x (b)", "[a][f][g][call g][t][x][b][field f]"},
            {"SELECT ts_stat('TABLE v')", "[ts_stat][v][call ts_stat]"},
            {"TABLE U&\"\\00e9\"", "[" SQL_HOLE "]"},
        });
}

static void print_field(void *out, enum sql_mention kind, const char *name)
{
    if (kind == SQL_MENTION_FIELD)
        fprintf(out, "[%s]", name);
}

static void fields(FILE *out, struct sql_lexer text)
{
    read_all(text, (struct sql_visitor){.context = out, .mention = print_field});
}

static void fields_in_body(FILE *out, struct sql_lexer text)
{
    struct sql_visitor visitor = {out, .mention = print_field, .parameters = "p,Q,new"};
    struct sql_statement summary;
    sql_read_body(&text, &visitor, &summary);
}

TEST(a_field_of_a_parameter_may_be_a_function)
{
    CHECK(fields_in_body,
          {
              {"SELECT P.f, \"Q\".g, q.a, t.b FROM s.t", "[f][g]"},
              {"SELECT p.f FROM p", "[f]"},
              {"SELECT routine.p.f.g", "[f][g]"},
              {"INSERT INTO t VALUES (new.f) ON CONFLICT (a) DO UPDATE SET a = excluded.a", "[f]"},
              {"SELECT U&\"\\00e9\".f, \xc3\x89.g", "[f][g]"},
              {"SELECT ts_stat('SELECT p.a FROM p')", ""},
              {"BEGIN RETURN p.a; END", ""},
          });
}

TEST(a_field_of_a_scalar_may_be_a_function)
{
    CHECK(fields,
          {
              {"SELECT t.a, s.t.b, s.g() FROM s.t JOIN (TABLE u) v ON v.c = t.d", ""},
              {"SELECT (a).f.g, $1.h, b[1].i", "[f][g][h][i]"},
              {"SELECT t.a, k.f FROM t, unnest(t.b) k WHERE K.g = t.c", "[f][g]"},
              {"SELECT unnest.f FROM pg_catalog.unnest(a) JOIN t ON t.b", "[f]"},
              {"SELECT k.f FROM t CROSS JOIN LATERAL g() AS k", "[f]"},
              {"SELECT x.a FROM t JOIN LATERAL (SELECT a) x ON true", ""},
              {"DO $$BEGIN a := k.f FROM t JOIN u ON true, g() k; END$$", "[f]"},
              {"SELECT k.f AS distinct FROM g() k", "[f]"},
              {"SELECT a IS NOT DISTINCT FROM g() k, k.b FROM t k", ""},
              {"SELECT loop.f FROM g() loop", "[f]"},
              {"DO $$BEGIN a := k.f FROM t, g() k; END$$", "[f]"},
              {"SELECT ts_stat('SELECT u.a, p.f FROM s.users u, (TABLE v) w WHERE w.b')", ""},
              {"SELECT btrim.f FROM t, LATERAL trim(t.a)", "[f][a]"},
              {"SELECT bpchar.f FROM CAST('a' AS char)", "[f]"},
              {"SELECT g.f FROM ROWS FROM (g())", "[f]"},
              {"SELECT trim(t.a), CAST(t.b AS int) FROM t, g() WHERE t.c = user", ""},
              {"SELECT k.f FROM ROWS FROM (g()) k", "[f]"},
              {"SELECT k.f, l.g FROM current_user k, CAST(1 AS int) l", "[f][g]"},
              {"MERGE INTO t USING g() k ON t.a = k.f", "[f]"},
          });
    CHECK(statements, {
                          {"SELECT (1).pg_advisory_lock", "read +lock"},
                          {"SELECT (1).setseed, t.set_limit FROM t", "read +library"},
                          {"SELECT t.set_limit, t.ts_stat FROM t", "read"},
                          {"UPDATE t SET a = 1 RETURNING WITH (OLD AS o) f()", "write f()"},
                      });
}

TEST(a_name_is_called_a_relation_only_where_it_can_be_nothing_else)
{
    CHECK(
        relations,
        {
            {"TABLE ONLY s.a; SELECT x FROM b y LEFT JOIN s.c ON true", "[a][b][c]"},
            {"INSERT INTO a (x) SELECT FROM b FOR UPDATE OF b", "[a][b]"},
            {"UPDATE a SET x = y FROM b; DELETE FROM c", "[a][b][c]"},
            {"SELECT extract(day FROM x), x IS DISTINCT FROM y, t.from z FROM s.f(1)", ""},
            {"WITH c AS (SELECT) SELECT FROM c; SELECT (WITH c AS (SELECT) SELECT FROM c JOIN c)",
             "[with c][c][with c][c][c]"},
            {"WITH RECURSIVE a (v) AS (TABLE b), c AS NOT MATERIALIZED (TABLE a) SELECT x, y AS z",
             "[with a][b][with c][a]"},
            {"SELECT (SELECT x FROM a, (b JOIN c USING (v)), LATERAL f(1), d ORDER BY x, y), z",
             "[a][b][c][d]"},
            {"SELECT FROM a JOIN b ON v = ANY (ARRAY[x, y]) AND w = ARRAY[x, y], c", "[a][b][c]"},
            {"DELETE FROM a USING b, c RETURNING x, y", "[a][b][c]"},
            {"INSERT INTO a SELECT FROM b ON CONFLICT (v) DO UPDATE SET x = 1, y = 2", "[a][b]"},
            {"SELECT substring((SELECT x) FROM y) FROM ROWS FROM (f(), g())", ""},
            {"SELECT x::s.a, CAST(x AS b)", "[a?][b?]"},
            {"CREATE TABLE t (v int DEFAULT f(1)); CREATE VIEW w AS SELECT g(1)", "[f][w]"},
            {"FETCH FROM c; COPY t FROM stdin; REVOKE a FROM b; DO 'BEGIN TABLE t; END'", "[t?]"},
            {"SELECT nextval('S.A'), setval('s.\"B.c\"'::regclass, 1)", "[a][B.c][regclass?]"},
            {"SELECT nextval($1), nextval('\"a\"\"b\"')", "[" SQL_HOLE "][" SQL_HOLE "]"},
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
        cmocka_unit_test(every_name_and_operator_that_runs_is_mentioned),
        cmocka_unit_test(a_field_of_a_parameter_may_be_a_function),
        cmocka_unit_test(a_field_of_a_scalar_may_be_a_function),
        cmocka_unit_test(a_name_is_called_a_relation_only_where_it_can_be_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
