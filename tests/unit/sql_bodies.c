/* What routines and DO blocks do, also through dynamic SQL. */
#include "unit/sql/example.h"

#define BLOCK(code) "BEGIN " code "; END"
#define EXECUTE(expression) BLOCK("EXECUTE " expression)

TEST(a_body_in_sql_is_read_statement_by_statement)
{
    CHECK(body, {
                    {"", "body"},
                    {"SELECT f($1); SET ROLE r; LISTEN a", "body f() set(role=?) +listen"},
                    {"SELECT set_config('a', 'b', false)", "body set(a=?)"},
                    {"SELECT set_config($1, $2, $3)", "body +setting"},
                    {"SELECT 1 INTO TEMP t", "body +temp"},
                    {"DECLARE c CURSOR WITH HOLD FOR SELECT 1; SELECT 2", "body +cursor"},
                    {"BEGIN ATOMIC SELECT pg_advisory_lock(1); RETURN f(); END", "body f() +lock"},
                    {"RETURN (f(a) + 1)", "body f()"},
                    {"g(a) + 1", "body g()"},
                });
}

TEST(a_statement_is_found_wherever_plpgsql_can_start_one)
{
    CHECK(body,
          {
              {BLOCK("IF f() THEN SET a = 1; ELSIF g() THEN SET b = 1; ELSE SET c = 1; END IF"),
               "body f() set(a=?) g() set(b=?) set(c=?)"},
              {BLOCK("IF (CASE WHEN a THEN b END) THEN LISTEN a; END IF"), "body +listen"},
              {BLOCK("IF a = ARRAY[CASE WHEN b THEN 1 END] THEN LISTEN a; END IF"), "body +listen"},
              {BLOCK("CASE a WHEN 1 THEN LISTEN a; ELSE LOAD 'b'; END CASE"),
               "body +listen +library"},
              {BLOCK("<<again>> LOOP LISTEN a; EXIT again WHEN f(); END LOOP again"),
               "body f() +listen"},
              {BLOCK("WHILE f() LOOP LISTEN a; END LOOP"), "body f() +listen"},
              {BLOCK("FOR i IN REVERSE f()..g() LOOP LISTEN a; END LOOP"), "body f() g() +listen"},
              {BLOCK("FOREACH a IN ARRAY f() LOOP LISTEN a; END LOOP"), "body f() +listen"},
              {BLOCK("NULL; EXCEPTION WHEN a OR b THEN CREATE TEMP TABLE t ()"), "body +temp"},
              {"#variable_conflict use_column\n<<top>> DECLARE a int := f(); " BLOCK("LISTEN a"),
               "body f() +listen"},
              {BLOCK("DECLARE c CURSOR FOR SELECT f(); " BLOCK("LISTEN a")), "body f() +listen"},
              {BLOCK("atomic := 1; IF a THEN LISTEN a; END IF"), "body +listen"},
              {BLOCK("PERFORM f(); RAISE '%', g(); ASSERT h(); RETURN NEXT i()"),
               "body f() g() h() i()"},
          });
}

TEST(variables_and_strings_are_not_statements)
{
    CHECK(
        body,
        {
            {"DECLARE lock int; listen text; " BLOCK("lock := 1; listen = ''; set.a[1] := 2"),
             "body"},
            {BLOCK("commit := true; execute := 1; load := 2"), "body"},
            {BLOCK("SELECT 1 INTO temp FROM t; UPDATE t SET role = 1 RETURNING a INTO b"), "body"},
            {BLOCK("RAISE 'SET ROLE r; pg_advisory_lock(1)'"), "body"},
        });
}

TEST(what_the_engine_follows_by_kind_becomes_a_trait_or_held_state)
{
    CHECK(body,
          {
              {BLOCK("COMMIT AND CHAIN"), "body may_commit"},
              {BLOCK("CALL p()"), "body p() may_commit"},
              {BLOCK("DO $$" BLOCK("LISTEN a") "$$"), "body may_commit +listen"},
              {BLOCK("UNLISTEN *; COPY (SELECT f()) TO '/a'"), "body f() irrevocable -listen"},
              {BLOCK("RESET ALL"), "body +setting"},
              {BLOCK("PREPARE p AS SELECT f()"), "body +prepared"},
              {BLOCK("DEALLOCATE ALL"), "body +prepared"},
              {BLOCK("SET LOCAL ROLE r; LOCK t"), "body local(role=?) +transaction_lock"},
          });
}

TEST(constant_dynamic_sql_is_read_like_any_other)
{
    CHECK(body,
          {
              {EXECUTE("'SET a = ''b''; LISTEN c'"), "body set(a=?) +listen"},
              {EXECUTE("$q$SELECT f($1)$q$ INTO a USING g()"), "body g() f()"},
              {EXECUTE("'SELECT 1 INTO TEMP t'"), "body +temp"},
              {BLOCK("RETURN QUERY EXECUTE 'SELECT f()'"), "body f()"},
              {BLOCK("OPEN c FOR EXECUTE 'SELECT f()'"), "body f()"},
              {BLOCK("FOR r IN EXECUTE 'SELECT f()' LOOP LISTEN a; END LOOP"), "body f() +listen"},
          });
}

TEST(a_handler_that_would_hide_a_lost_currval_is_held_state)
{
    CHECK(
        body,
        {
            {BLOCK("a := currval('s'); EXCEPTION WHEN OTHERS THEN NULL"),
             "body currval() last_draw catches +library"},
            {BLOCK("EXECUTE 'SELECT lastval()'; EXCEPTION WHEN a OR SQLSTATE '55000' THEN NULL"),
             "body lastval() last_draw catches +library"},
            {BLOCK("a := currval('s'); EXCEPTION WHEN unique_violation THEN NULL"),
             "body currval() last_draw"},
            {BLOCK("NULL; EXCEPTION WHEN OTHERS THEN RAISE LOG 'a'; RAISE"), "body"},
            {BLOCK("NULL; EXCEPTION WHEN OTHERS THEN PERFORM f(); RAISE"), "body f() catches"},
            {BLOCK("NULL; EXCEPTION WHEN OTHERS THEN RETURN; RAISE"), "body catches"},
            {BLOCK("NULL; EXCEPTION WHEN OTHERS THEN RAISE 'a'; RAISE"), "body catches"},
            {BLOCK("NULL; EXCEPTION WHEN OTHERS THEN IF a THEN RAISE; END IF"), "body catches"},
            {BLOCK("NULL; EXCEPTION WHEN OTHERS THEN RAISE LOG 'a'; WHEN a THEN RAISE"),
             "body catches"},
            {BLOCK("a := nextval('s'); EXCEPTION WHEN OTHERS THEN NULL"), "body nextval() catches"},
        });
}

TEST(computed_dynamic_sql_is_read_around_its_holes)
{
    CHECK(
        body,
        {
            {EXECUTE("'SET ROLE ' || quote_ident(r)"), "body quote_ident() set(role=?) dynamic"},
            {EXECUTE("format('SET search_path = %I', s)"),
             "body format() set(search_path=?) names_pg_temp dynamic"},
            {EXECUTE("format('INSERT INTO %I (a) VALUES (%2$L)', t, f())"),
             "body format() f() dynamic"},
            {EXECUTE("'SELECT pg_advisory' || '_lock(' || k || ')'"),
             "body dynamic computed +lock"},
            {EXECUTE("'SELECT ' || columns || ' FROM t'"), "body dynamic computed"},
            {EXECUTE("'TABLE t' || rest"), "body dynamic computed"},
            {EXECUTE("'DELETE FROM ' || rest"), "body dynamic computed"},
            {EXECUTE("'DELETE FROM t WHERE a = ' || quote_literal(a)"),
             "body quote_literal() dynamic"},
            {EXECUTE("'INSERT INTO ' || t || '_log SELECT $1'"), "body dynamic"},
            {EXECUTE("'TABLE log_' || month"), "body dynamic"},
            {EXECUTE("'TRUNCATE ' || t"), "body dynamic rewrites_table"},
            {EXECUTE("'SELECT 1' || CASE WHEN a THEN ', pg_advisory_lock(1)' END"),
             "body dynamic computed +lock"},
            {EXECUTE("format('CREATE %s TABLE t ()', kind)"),
             "body format() dynamic computed +temp"},
            {EXECUTE("'SET ' || name || ' = 1'"), "body dynamic +setting"},
            {EXECUTE("format('SET app.%s = 1', k)"), "body format() dynamic +setting"},
            {EXECUTE("format('SELECT set_config(%L, %L, false)', k, v)"),
             "body format() dynamic +setting"},
            {EXECUTE("'SELECT set_config(' || arguments || ')'"), "body dynamic computed +setting"},
            {EXECUTE("'SET SESSION CHARACTERISTICS AS ' || modes"),
             "body set(default_transaction_isolation=?) set(default_transaction_read_only=?) "
             "set(default_transaction_deferrable=?) dynamic"},
            {EXECUTE("'LOAD ' || library"), "body dynamic computed +library"},
        });
}

TEST(a_body_that_could_do_anything_is_unreadable)
{
    CHECK(body,
          {
              {EXECUTE("command"), "body unreadable dynamic"},
              {EXECUTE("'SELECT 1; ' || command"), "body unreadable dynamic"},
              {EXECUTE("'SELECT ' || anything"), "body unreadable dynamic"},
              {EXECUTE("'CALL ' || anything"), "body unreadable may_commit dynamic"},
              {EXECUTE("'PREPARE ' || anything"), "body unreadable dynamic"},
              {EXECUTE("format('SELECT %I(1)', f)"), "body format() unreadable dynamic"},
              {EXECUTE("replace('SELECT 1', a, b)"), "body replace() unreadable dynamic"},
              {EXECUTE("'EXPLAIN ANALYZE ' || command"), "body unreadable dynamic"},
              {EXECUTE("pg_catalog.format('SELECT 1 %')"), "body format() unreadable dynamic"},
              {EXECUTE("'EXECUTE p'"), "body unreadable dynamic"},
              {BLOCK("PERFORM 'a"), "body unreadable"},
              {BLOCK("PERFORM (1; LISTEN a"), "body unreadable"},
          });
}

TEST(a_do_block_is_a_write_unless_it_may_commit)
{
    CHECK(statements,
          {
              {"DO $$" BLOCK("PERFORM f(); SET a = 1") "$$", "write f() set(a=?)"},
              {"DO LANGUAGE plpgsql '" BLOCK("PERFORM set_config(''a'', ''b'', false)") "'",
               "write set(a=?)"},
              {"DO E'BEGIN\\nLISTEN a; END' LANGUAGE 'plpgsql'", "write +listen"},
              {"DO $$" BLOCK("COMMIT") "$$; SELECT 1", "other may_commit | read"},
              {"DO $$" EXECUTE("command") "$$", "other unreadable dynamic"},
              {"DO $$pass$$ LANGUAGE plpython3u", "other unreadable"},
          });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_in_sql_is_read_statement_by_statement),
        cmocka_unit_test(a_statement_is_found_wherever_plpgsql_can_start_one),
        cmocka_unit_test(variables_and_strings_are_not_statements),
        cmocka_unit_test(what_the_engine_follows_by_kind_becomes_a_trait_or_held_state),
        cmocka_unit_test(constant_dynamic_sql_is_read_like_any_other),
        cmocka_unit_test(a_handler_that_would_hide_a_lost_currval_is_held_state),
        cmocka_unit_test(computed_dynamic_sql_is_read_around_its_holes),
        cmocka_unit_test(a_body_that_could_do_anything_is_unreadable),
        cmocka_unit_test(a_do_block_is_a_write_unless_it_may_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
