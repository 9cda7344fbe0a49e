/* The names that a statement mentions, and which of them are relations or may be functions. */
#include "unit/sql/example.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_name_and_operator_that_runs_is_mentioned),
        cmocka_unit_test(a_field_of_a_parameter_may_be_a_function),
        cmocka_unit_test(a_field_of_a_scalar_may_be_a_function),
        cmocka_unit_test(a_name_is_called_a_relation_only_where_it_can_be_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
