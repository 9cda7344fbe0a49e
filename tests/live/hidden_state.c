/* State that no statement's text shows is restored, or the heal is refused. */
#include "support/case.h"
#include "support/routine.h"

#include <stdio.h>

#define LOCK "pg_advisory_lock(1)"
#define TRY_LOCK "pg_try_advisory_lock(1)"
#define SET_TENANT "set_config('app.tenant', 'acme', false)"
#define LOCKS "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
#define TENANT "SELECT current_setting('app.tenant', true)"

#define TRIGGER(events, table, action)                                                             \
    ROUTINE("fire()", "trigger", action "; RETURN NULL")                                           \
    "CREATE TRIGGER g AFTER " events " ON " table " EXECUTE FUNCTION fire();"
#define ROW_TRIGGER(events, table) TRIGGER(events, table " FOR EACH ROW", "PERFORM " LOCK)
#define TAKER(arguments, result, value)                                                            \
    ROUTINE("take(" arguments ")", result, "PERFORM " LOCK "; RETURN " value)
#define FAMILY(action)                                                                             \
    "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);"                     \
    "CREATE TABLE child (id int REFERENCES parent " action "); INSERT INTO child VALUES (1);"
#define PARTITIONS                                                                                 \
    "CREATE TABLE whole (v int) PARTITION BY LIST (v);"                                            \
    "CREATE TABLE one PARTITION OF whole FOR VALUES IN (1);"                                       \
    "CREATE TABLE rest PARTITION OF whole DEFAULT; INSERT INTO whole VALUES (1);"
#define CHECKED "CREATE DOMAIN d AS int CHECK (" TRY_LOCK ");"
#define JOBS "CREATE VIEW jobs AS SELECT " TRY_LOCK ";"
#define IN_C(name)                                                                                 \
    "CREATE FUNCTION " name "() RETURNS uuid LANGUAGE c AS '$libdir/pgcrypto', 'pg_random_uuid';"

/* clang-format off */
static const struct source {
    const char *name;
    const char *schema;    /* made by another session */
    const char *neighbour; /* comes close, and must heal */
    const char *reaches;
    const char *reason;
    const char *culprit;
} sources[] = {
    {"trigger", ROW_TRIGGER("INSERT", "t"), "TABLE t\nDELETE FROM t", "INSERT INTO t VALUES (1)",
     "hidden_state", "fire"},
    {"trigger_that_sets", TRIGGER("INSERT", "t", "PERFORM " SET_TENANT),
     "BEGIN\nINSERT INTO t VALUES (1)\nROLLBACK", "INSERT INTO t VALUES (2)", "hidden_state",
     "fire"},
    {"trigger_again_after_discard", TRIGGER("INSERT", "t", "LISTEN jobs"),
     "INSERT INTO t VALUES (1)\nINSERT INTO t VALUES (2)\nDISCARD ALL", "INSERT INTO t VALUES (3)",
     "hidden_state", "fire"},
    {"trigger_on_conflict", "CREATE UNIQUE INDEX ON t (v);" ROW_TRIGGER("UPDATE", "t"),
     "INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING",
     "INSERT INTO t VALUES (1) ON CONFLICT (v) DO UPDATE SET v = 2", "hidden_state", "fire"},
    {"trigger_of_a_trigger",
     "CREATE TABLE log (); CREATE TABLE other ();" ROW_TRIGGER("INSERT", "log") ROUTINE(
         "keep()", "trigger", "INSERT INTO log DEFAULT VALUES; RETURN NULL")
     "CREATE TRIGGER k AFTER DELETE ON t EXECUTE FUNCTION keep()",
     "INSERT INTO other SELECT FROM log", "DELETE FROM t", "hidden_state", "fire"},
    {"trigger_condition",
     ROUTINE("idle()", "trigger", "RETURN NULL")
     "CREATE TRIGGER g AFTER DELETE ON t WHEN (" TRY_LOCK ") EXECUTE FUNCTION idle()",
     "INSERT INTO t VALUES (1)", "DELETE FROM t", "hidden_state", "t"},
    {"cascade", FAMILY("ON DELETE CASCADE") ROW_TRIGGER("DELETE", "child"),
     "UPDATE parent SET id = 1", "DELETE FROM parent", "hidden_state", "fire"},
    {"set_null", FAMILY("ON DELETE SET NULL") ROW_TRIGGER("UPDATE", "child"),
     "INSERT INTO parent VALUES (2)", "DELETE FROM parent", "hidden_state", "fire"},
    {"truncate_cascade", FAMILY("") TRIGGER("TRUNCATE", "child", "PERFORM " LOCK),
     "TRUNCATE t\nDELETE FROM child", "TRUNCATE parent CASCADE", "hidden_state", "fire"},
    {"partition", PARTITIONS ROW_TRIGGER("INSERT", "rest"), "INSERT INTO one VALUES (1)",
     "INSERT INTO whole VALUES (2)", "hidden_state", "fire"},
    {"row_that_moves", PARTITIONS ROW_TRIGGER("INSERT", "rest"), "TABLE whole",
     "UPDATE whole SET v = 2", "hidden_state", "fire"},
    {"updatable_view", "CREATE VIEW front AS TABLE t;" ROW_TRIGGER("INSERT", "t"), "TABLE front",
     "INSERT INTO front VALUES (1)", "hidden_state", "fire"},
    {"event_trigger",
     ROUTINE("fire()", "event_trigger", "PERFORM " LOCK)
     "CREATE EVENT TRIGGER g ON ddl_command_end WHEN TAG IN ('COMMENT') EXECUTE FUNCTION fire()",
     "TRUNCATE t", "COMMENT ON TABLE t IS 'x'", "hidden_state", "fire"},
    {"rule", "CREATE RULE r AS ON INSERT TO t DO ALSO SELECT " TRY_LOCK, "TABLE t\nDELETE FROM t",
     "INSERT INTO t VALUES (1)", "hidden_state", "t"},
    {"default", "ALTER TABLE t ADD who text DEFAULT " SET_TENANT, "TABLE t",
     "INSERT INTO t VALUES (1)", "hidden_state", "t"},
    {"constraint", "ALTER TABLE t ADD CHECK (" TRY_LOCK ")", "DELETE FROM t",
     "INSERT INTO t VALUES (1)", "hidden_state", "t"},
    {"index", TAKER("int", "int IMMUTABLE", "1") "CREATE INDEX ON t (take(v))", "DELETE FROM t",
     "INSERT INTO t VALUES (1)", "hidden_state", "take"},
    {"domain_of_a_column",
     "CREATE DOMAIN d AS int CHECK (" TRY_LOCK "); CREATE TABLE u (v d[])", "TABLE u",
     "INSERT INTO u VALUES ('{1}')", "hidden_state", "u"},
    {"domain", "CREATE DOMAIN d AS int CHECK (" TRY_LOCK ")", "SELECT 1::int", "SELECT 1::d",
     "hidden_state", "d"},
    {"domain_in_a_row", CHECKED "CREATE TABLE u (v d)", "TABLE u",
     "SELECT json_populate_record(NULL::u, '{\"v\": 1}')", "hidden_state", "u"},
    {"domain_in_a_variable",
     CHECKED "CREATE TABLE u (v d);" ROUTINE("f()", "void", "DECLARE r u%ROWTYPE; BEGIN r.v = 1; END"),
     "TABLE u", "SELECT f()", "hidden_state", "u"},
    {"domain_in_a_range_in_a_result",
     CHECKED "CREATE TYPE span AS RANGE (subtype = d);"
     ROUTINE("f(OUT a span, OUT b int)", "record", "a = '[1,2]'"),
     "SELECT 1", "SELECT f()", "hidden_state", "f"},
    {"clause_that_makes_tables_temporary",
     ROUTINE("f()", "void SET search_path = pg_temp", "CREATE TABLE a ()")
     ROUTINE("g()", "void SET search_path = public, pg_temp", "CREATE TABLE a ()"),
     "SELECT g()", "SELECT f()", "temporary_object", NULL},
    {"policy",
     "CREATE TABLE u AS SELECT 1; GRANT ALL ON u, t TO tenant; ALTER TABLE u ENABLE ROW LEVEL "
     "SECURITY;"
     "CREATE POLICY p ON u USING (" TRY_LOCK ")",
     "SET ROLE tenant\nTABLE t", "TABLE u", "hidden_state", "u"},
    {"view", JOBS "CREATE VIEW outside AS TABLE jobs", "SELECT 'jobs', 'outside'",
     "SELECT * FROM outside", "hidden_state", "jobs"},
    {"view_again_after_unlock", JOBS, "TABLE jobs\nTABLE jobs\nSELECT pg_advisory_unlock_all()",
     "TABLE jobs", "hidden_state", "jobs"},
    {"view_that_differs_by_a_digit",
     "CREATE VIEW v1 AS SELECT 1; CREATE VIEW v2 AS SELECT " TRY_LOCK, "TABLE v1", "TABLE v2",
     "hidden_state", "v2"},
    {"view_in_another_encoding",
     "CREATE VIEW U&\"\\00e9\" AS SELECT " TRY_LOCK "; CREATE VIEW U&\"\\00e8\" AS SELECT 1",
     "SET client_encoding = LATIN1\nTABLE \xe8", "TABLE \xe9", "hidden_state", NULL},
    {"view_whose_digit_follows_a_trailing_byte",
     "CREATE VIEW U&\"\\30fc1\" AS SELECT 1; CREATE VIEW U&\"\\30fc2\" AS SELECT " TRY_LOCK,
     "SET client_encoding = SJIS\nTABLE \x81[1", "TABLE \x81[2", "hidden_state", NULL},
    {"materialized_view", "CREATE MATERIALIZED VIEW m AS SELECT "
     TRY_LOCK ";SELECT pg_advisory_unlock_all()", "TABLE m",
     "REFRESH MATERIALIZED VIEW m", "hidden_state", "m"},
    {"operator",
     TAKER("int, int", "int", "1")
     "CREATE OPERATOR <+> (FUNCTION = take, LEFTARG = int, RIGHTARG = int)",
     "SELECT 1 + 2", "SELECT 1 <+> 2", "hidden_state", "take"},
    {"implicit_cast",
     "CREATE TYPE e AS ENUM ('a'); CREATE TABLE u AS SELECT 'a'::e AS c;" TAKER("e", "int", "1")
     "CREATE CAST (e AS int) WITH FUNCTION take(e) AS IMPLICIT",
     "SELECT v + 1 FROM t", "SELECT abs(c) FROM u", "hidden_state", "take"},
    {"function_as_a_column", "INSERT INTO t VALUES (1);" TAKER("t", "int", "1"),
     "SELECT t.v FROM t",
     "SELECT t.take FROM t", "hidden_state", "take"},
    {"view_in_a_string", JOBS, "SELECT query_to_xml('TABLE t', true, true, '')",
     "SELECT query_to_xml('TABLE jobs', true, true, '')", "hidden_state", "jobs"},
    {"computed_string", "", "SELECT ts_rewrite('a'::tsquery, 'a', 'b')",
     "SELECT query_to_xml('SELECT ' || 'pg_advisory_lock(1)', true, true, '')", "unknown_setting",
     NULL},
    {"computed_condition",
     ROUTINE("safe(a text)", "void", "EXECUTE 'SELECT 1 WHERE true = ' || quote_literal(a)")
     ROUTINE("find(a text)", "void", "EXECUTE 'SELECT 1 WHERE ' || a"),
     "SELECT safe('t')", "SELECT find('" TRY_LOCK "')", "routine_state", "find"},
    {"computed_table",
     "CREATE TABLE a_log (); CREATE TABLE b_old ();" ROW_TRIGGER("INSERT", "b_old")
     ROUTINE("to_log(a text)", "void", "EXECUTE format('INSERT INTO %I_log DEFAULT VALUES', a)")
             ROUTINE("to_any(a text)", "void",
     "EXECUTE format('INSERT INTO %I DEFAULT VALUES', a)"),
     "SELECT to_log('a')", "SELECT to_any('b_old')", "hidden_state", "fire"},
    {"computed_setting",
     ROUTINE("put(a text)", "void", "PERFORM set_config(a, 'x', false)")
     ROUTINE("put_local(a text)", "void", "PERFORM set_config(a, 'x', true)"),
     "SELECT put_local('app.a')", "SELECT put('app.a')", "routine_state", "put"},
    {"function_dropped_at_once", TAKER("", "int", "1") ROUTINE("idle()", "int", "RETURN 1"),
     "SELECT idle()\nDROP FUNCTION idle", "SELECT take(); DROP FUNCTION take", "routine_state",
     "take"},
    {"function_whose_schema_was_dropped",
     "CREATE SCHEMA s;" ROUTINE("s.gone()", "void", "PERFORM " SET_TENANT),
     "!SELECT missing()\nSELECT date('2020-01-01') FROM t x (a)",
     "SELECT s.gone(); DROP SCHEMA s CASCADE",
     "routine_state", "gone"},
    {"function_in_c", "CREATE EXTENSION pgcrypto;" IN_C("unknown"), "SELECT gen_salt('bf', 4)",
     "SELECT unknown()\nDISCARD ALL", "opaque_function", "unknown"},
    {"function_in_c_as_a_default", IN_C("unknown") "ALTER TABLE t ADD id uuid DEFAULT unknown()",
     "TABLE t", "INSERT INTO t VALUES (1)", "opaque_function", "unknown"},
    {"immutable_function_in_c", "CREATE EXTENSION isn", "SELECT '978-0-393-04002-9'::isbn13",
     "SELECT isn_weak(true)", "opaque_function", "isn_weak"},
};
/* clang-format on */

TEST_ROWS(heal_is_refused_only_once_the_source_is_reached, BLOCKING, sources)
{
    server_query(server_shared(), row->schema);
    struct scene scene = scene_after("", row->neighbour);
    assert_heals(scene);
    assert_script(scene.client, row->reaches);
    assert_refused(scene, row->reason, row->culprit);
}

TEST(prepared_statement_counts_again_after_an_unlock, ALL_FACES)
{
    server_query(server_shared(), JOBS);
    struct scene scene = scene_after("", "");
    assert_ok(client_prepare(scene.client, "p", "TABLE jobs"));
    assert_heals(scene);
    for (int i = 0; i < 3; i++)
        assert_ok(client_execute(scene.client, "p", NULL));
    assert_runs(scene.client, "SELECT pg_advisory_unlock_all()");
    assert_heals(scene);
    assert_ok(client_execute(scene.client, "p", NULL));
    assert_refused(scene, "hidden_state", "jobs");
}

TEST(first_statement_after_a_loss_may_reach_a_source, ALL_FACES)
{
    server_query(server_shared(), JOBS);
    struct scene scene = scene_after("", "SELECT 1");
    scene_terminate(scene);
    assert_yields(scene.client, "TABLE jobs", "t");
    assert_refused(scene, "hidden_state", "jobs");
}

/* clang-format off */
static const char ordinary_schema[] =
    "CREATE EXTENSION pgcrypto; CREATE EXTENSION hstore; CREATE EXTENSION citext;"
    "CREATE EXTENSION \"uuid-ossp\"; CREATE EXTENSION moddatetime;"
    "CREATE TABLE audit (id uuid DEFAULT uuid_generate_v4(), change hstore, salt text);"
    "CREATE DOMAIN email AS citext CHECK (VALUE LIKE '%@%');"
    "CREATE TABLE users (id serial, mail email, owner text DEFAULT current_user,"
    "  seen timestamp) PARTITION BY HASH (id);"
    "CREATE TABLE users_0 PARTITION OF users FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
    "CREATE TRIGGER m BEFORE UPDATE ON users_0 FOR EACH ROW EXECUTE FUNCTION moddatetime(seen);"
    TRIGGER("INSERT OR UPDATE", "users FOR EACH ROW",
            "PERFORM pg_advisory_xact_lock(1), set_config('app.busy', 'y', true);"
            "INSERT INTO audit (change, salt) VALUES (hstore(NEW), gen_salt('bf', 4))")
    "ALTER TABLE users ENABLE ROW LEVEL SECURITY;"
    "CREATE POLICY own ON users USING (owner = current_setting('app.tenant'));"
    "CREATE VIEW mails AS SELECT lower(mail) FROM users;"
    "GRANT ALL ON users, users_id_seq, audit, mails TO tenant";
/* clang-format on */

TEST(ordinary_schema_heals_while_a_migration_holds_its_tables, ALL_FACES)
{
    server_query(server_shared(), ordinary_schema);
    struct scene scene =
        scene_after("", "SET ROLE tenant\nSET app.tenant = tenant\n"
                        "INSERT INTO users (mail) VALUES ('a@b')\n"
                        "UPDATE users SET mail = 'c@d' WHERE mail = 'A@B'\nTABLE mails");
    observer_query(observer_open(scene.server), "BEGIN; LOCK users, mails, audit");
    assert_heals(scene);
    assert_yields(scene.client, "SELECT current_user, current_setting('app.busy')", "tenant|");
}

TEST(operator_can_vouch_for_a_function_or_an_extension, BLOCKING | PIPELINED)
{
    server_query(server_shared(),
                 "CREATE EXTENSION isn;" IN_C("one") IN_C("two") IN_C("three") ROUTINE(
                     "find(a text)", "void",
                     "EXECUTE 'SELECT 1 WHERE ' || a") "ALTER TABLE t ADD id uuid DEFAULT two()");
    struct scene scene =
        scene_after("STATELESS=one,public.two,other.three,isn,find",
                    "SELECT one(), isn_weak(), find('true')\nINSERT INTO t VALUES (1)");
    assert_heals(scene);
    assert_runs(scene.client, "SELECT three()");
    assert_refused(scene, "opaque_function", "three");
}

TEST(session_that_mentions_endless_names_is_still_judged, BLOCKING | PIPELINED)
{
    server_query(server_shared(), ROW_TRIGGER("INSERT", "t"));
    struct scene scene = scene_after("", "");
    for (int statement = 0; statement < 40; statement++) {
        struct text sql = {"SELECT 0"};
        for (int column = 0, length = 8; column < 300; column++)
            length += sprintf(sql.text + length, ",1 c%d_%d", statement, column);
        assert_runs(scene.client, sql.text);
    }
    assert_heals(scene);
    server_query(scene.server, JOBS);
    assert_runs(scene.client, "TABLE jobs");
    assert_refused(scene, "hidden_state", "jobs");
}

TEST(reset_forgets_what_the_session_reached, ALL_FACES)
{
    server_query(server_shared(), JOBS IN_C("unknown"));
    struct scene scene = scene_after("", "TABLE jobs\nSELECT unknown()");
    assert_true(client_reset(scene.client));
    assert_heals(scene);
}

#define LOGIN ROUTINE("login(a text)", "void", "PERFORM set_config('app.tenant', a, false)")

static const struct call {
    const char *name;
    const char *schema;
    const char *script;
    const char *then; /* by another session */
    const char *probe;
    const char *rows;
} calls[] = {
    {"setting", LOGIN, "SELECT login('a')\nSELECT login('b')", "", TENANT, "b"},
    {"in_a_transaction", LOGIN,
     "BEGIN\nSELECT login('a')\nCOMMIT\nBEGIN\nSELECT login('b')\nROLLBACK", "", TENANT, "a"},
    {"then_set", LOGIN, "BEGIN\nSELECT login('a')\nSET app.tenant = 'b'\nCOMMIT", "", TENANT, "b"},
    {"by_a_callee",
     LOGIN ROUTINE("enter(n int)", "void",
                   "IF n > 0 THEN PERFORM enter(n - 1); END IF; PERFORM login('c')"),
     "SELECT enter(2)", "", TENANT, "c"},
    {"role_by_a_procedure", "CREATE PROCEDURE drop_rights() LANGUAGE sql AS 'SET ROLE tenant'",
     "CALL drop_rights()", "", "SELECT current_user, current_setting('is_superuser')",
     "tenant|off"},
    {"renamed", LOGIN, "SELECT login('a')", "ALTER FUNCTION login RENAME TO old", TENANT, "a"},
    {"dropped", LOGIN, "SELECT login('a')", "DROP FUNCTION login", TENANT, "a"},
    {"replaced", LOGIN, "SELECT login('a')", ROUTINE("login(a text)", "void", "NULL"), TENANT, "a"},
    {"replaced_by_the_session", ROUTINE("login(a text)", "void", "NULL"),
     "SELECT login('a')\n" LOGIN "\nSELECT login('b')", "", TENANT, "b"},
    {"in_a_string", "", "SELECT query_to_xml($$SELECT " SET_TENANT "$$, true, true, '')", "",
     TENANT, "acme"},
    {"lock_that_is_given_back",
     ROUTINE("work()", "void", "PERFORM " LOCK "; PERFORM pg_advisory_unlock(1)"), "SELECT work()",
     "", LOCKS, "0"},
};

TEST_ROWS(what_a_named_routine_sets_is_restored, ALL_FACES, calls)
{
    server_query(server_shared(), row->schema);
    struct scene scene = scene_after("", row->script);
    server_query(scene.server, row->then);
    assert_heals(scene);
    assert_yields(scene.client, row->probe, row->rows);
}

TEST(custom_name_outlasts_the_clause_that_set_it, BLOCKING)
{
    server_query(server_shared(), ROUTINE("f()", "void SET app.a = 1", "NULL") TRIGGER(
                                      "INSERT", "t", "NULL") "ALTER FUNCTION fire SET app.b = 2");
    struct scene scene = scene_after("", "SELECT f()\nINSERT INTO t VALUES (1)");
    assert_heals(scene);
    assert_yields(scene.client, "SELECT current_setting('app.a'), current_setting('app.b')", "|");
}

TEST(routine_replaced_behind_its_profile_is_refused_once, ALL_FACES)
{
    server_query(server_shared(), ROUTINE("login(a text)", "void", "NULL"));
    struct scene scene = scene_after("", "SELECT login('a')");
    server_query(scene.server, LOGIN);
    assert_runs(scene.client, "SELECT login('b')");
    assert_refused(scene, "routine_state", "login");

    scene.client = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(scene.client, "SELECT login('c')");
    assert_heals(scene);
    assert_yields(scene.client, TENANT, "c");
}

TEST(dropped_routine_still_leads_to_the_triggers_that_it_fired, BLOCKING | PIPELINED)
{
    server_query(server_shared(),
                 ROW_TRIGGER("INSERT", "t") ROUTINE("add()", "void", "INSERT INTO t VALUES (1)"));
    struct scene scene = scene_after("", "SELECT add()");
    server_query(scene.server, "DROP FUNCTION add");
    assert_refused(scene, "hidden_state", "fire");
}

TEST(name_is_looked_up_once_in_a_process_and_only_setters_are_read_back, BOTH_FACES)
{
    server_query(server_shared(), LOGIN ROUTINE("idle()", "int", "RETURN 1"));
    struct scene scene = scene_after("PING_AFTER=off", "SELECT idle(), login('a')");
    struct client *second = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(second, "SELECT 1");
    unsigned before = proxy_counts(scene.proxy).messages[TO_SERVER];
    assert_script(second, "SELECT idle(), count(*), now(), pg_backend_pid()\nSELECT idle()");
    assert_int_equal(proxy_counts(scene.proxy).messages[TO_SERVER], before + 2);
    assert_runs(second, "SELECT login('b')");
    assert_int_equal(proxy_counts(scene.proxy).messages[TO_SERVER], before + 4);
}

TEST(trigger_whose_routine_was_replaced_under_the_session_is_refused, BLOCKING | PIPELINED)
{
    struct scene scene = scene_after("", "SELECT 1");
    server_query(scene.server, TRIGGER("INSERT", "t", "NULL"));
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    assert_heals(scene);

    server_query(scene.server, ROUTINE("fire()", "trigger", "PERFORM " LOCK "; RETURN NULL"));
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    server_query(scene.server, ROUTINE("fire()", "trigger", "RETURN NULL"));
    assert_refused(scene, "hidden_state", "fire");

    scene.client = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(scene.client, "INSERT INTO t VALUES (3)");
    assert_heals(scene);
}

TEST(routine_that_vanished_during_a_lost_transaction_is_refused, BLOCKING | PIPELINED)
{
    server_query(server_shared(), TAKER("", "int", "1") ROUTINE("idle()", "int", "RETURN 1"));
    struct scene scene = scene_after("", "BEGIN\nSELECT idle(), hashint4(1), cidr('10.0.0.0/8')");
    scene_terminate(scene);
    assert_script(scene.client, "ROLLBACK\nBEGIN\nSELECT take()");
    server_query(scene.server, "ALTER FUNCTION take RENAME TO other");
    scene_terminate(scene);
    client_query(scene.client, "ROLLBACK");
    assert_lost(scene.client, "SELECT 1");
    assert_true(log_count("object=take") > 0);
}

TEST(callee_of_a_trigger_that_was_replaced_under_the_session_is_refused, BLOCKING | PIPELINED)
{
    server_query(server_shared(), TAKER("", "int", "1") TRIGGER("INSERT", "t", "PERFORM take()"));
    struct scene scene = scene_after("", "INSERT INTO t VALUES (1)");
    server_query(scene.server, ROUTINE("take()", "int", "RETURN 1"));
    assert_refused(scene, "hidden_state", "take");
}

TEST(refusal_names_the_cause_that_no_variable_would_lift, BLOCKING | PIPELINED)
{
    server_query(server_shared(), JOBS IN_C("unknown"));
    assert_refused(scene_after("", "SELECT unknown()\nTABLE jobs"), "hidden_state", "jobs");
}
