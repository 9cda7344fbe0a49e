/* The catalog that a heal reads may no longer be the one that the session used, and a read may have
 * used more than it shows. */
#include "live/outage/standby.h"

#include <stdlib.h>
#include <string.h>

#define LOCK "pg_try_advisory_lock(1)"
#define ROUTINE(name, action)                                                                      \
    "CREATE FUNCTION " name "() RETURNS trigger LANGUAGE plpgsql AS "                              \
    "$$BEGIN " action "; RETURN NULL; END$$;"
#define ON_INSERT(name) "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION " name "();"
#define LOCKING ROUTINE("fire", "PERFORM " LOCK) ON_INSERT("fire")
#define HARMLESS ROUTINE("idle", "NULL") ON_INSERT("idle")
#define JOBS "CREATE VIEW jobs AS SELECT " LOCK " AS got;"
#define POLICY                                                                                     \
    "INSERT INTO t VALUES (1); GRANT ALL ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;" \
    "CREATE POLICY p ON t USING (" LOCK ")"
#define INSERT "INSERT INTO t VALUES (1)"
#define DROP_TRIGGER "DROP TRIGGER g ON t;"
#define SET_TENANT "set_config('app.tenant', 'acme', false)"
#define TAKE(arguments)                                                                            \
    "CREATE OR REPLACE FUNCTION take(" arguments ") RETURNS bool IMMUTABLE LANGUAGE plpgsql AS "   \
    "'BEGIN RETURN " LOCK "; END';"
#define NO_TAKE "CREATE OR REPLACE FUNCTION take() RETURNS bool LANGUAGE sql AS 'SELECT true';"
#define AUDIT                                                                                      \
    "CREATE TABLE audit (at timestamptz DEFAULT now());" ROUTINE(                                  \
        "keep", "INSERT INTO audit DEFAULT VALUES") ON_INSERT("keep")
#define DOMAIN "CREATE DOMAIN d AS int CONSTRAINT c CHECK (pg_try_advisory_lock_shared(1));"
#define PARTITION                                                                                  \
    "CREATE TABLE whole (v int) PARTITION BY LIST (v); ALTER TABLE whole ATTACH PARTITION t "      \
    "DEFAULT;"
#define EACH_ROW(event, name)                                                                      \
    "CREATE TRIGGER g AFTER " event " ON t FOR EACH ROW EXECUTE FUNCTION " name "();"
#define CASCADE                                                                                    \
    "CREATE TABLE parent (v int PRIMARY KEY); INSERT INTO parent VALUES (1);" INSERT ";"           \
    "ALTER TABLE t ADD CONSTRAINT c FOREIGN KEY (v) REFERENCES parent ON DELETE CASCADE;"
#define DEFAULT "ALTER ROLE visitor SET "

static const struct {
    const char *name;
    const char *schema;
    const char *script;
    const char *then;    /* by another session */
    const char *refusal; /* NULL if it heals */
} changes[] = {
    {"trigger_dropped", LOCKING, INSERT, DROP_TRIGGER, "object=fire"},
    {"trigger_dropped_unused", LOCKING, "TABLE t", DROP_TRIGGER, NULL},
    {"trigger_replaced", LOCKING, INSERT, DROP_TRIGGER HARMLESS, "object=fire"},
    {"harmless_trigger_dropped", HARMLESS, INSERT, DROP_TRIGGER, NULL},
    {"spare_function", HARMLESS ROUTINE("fire", "PERFORM " LOCK), INSERT, "", NULL},
    {"partition_key",
     "CREATE FUNCTION key(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN " LOCK
     "; END';"
     "CREATE TABLE p (v int) PARTITION BY LIST (key(v)); CREATE TABLE q PARTITION OF p DEFAULT",
     "INSERT INTO p VALUES (1)", "", "object=key"},
    {"table_renamed", LOCKING, INSERT, "ALTER TABLE t RENAME TO old; CREATE TABLE t (v int)",
     "object=fire"},
    {"table_renamed_that_was_read", LOCKING, "TABLE t", "ALTER TABLE t RENAME TO old", NULL},
    {"harmless_table_renamed", HARMLESS, INSERT, "ALTER TABLE t RENAME TO old", NULL},
    {"view_renamed", JOBS, "TABLE jobs", "ALTER VIEW jobs RENAME TO old", "object=old"},
    {"view_replaced", JOBS, "TABLE jobs", "CREATE OR REPLACE VIEW jobs AS SELECT true AS got",
     "object=jobs"},
    {"view_replaced_unused", JOBS, "TABLE t", "CREATE OR REPLACE VIEW jobs AS SELECT true AS got",
     NULL},
    {"view_made", "", "CREATE VIEW front AS TABLE t\nTABLE front", JOBS, NULL},
    {"view_granted", "CREATE VIEW front AS TABLE t", "TABLE front",
     "GRANT ALL ON front TO tenant; ALTER TABLE t ADD w int DEFAULT 1", NULL},
    {"policy_altered", POLICY, "SET ROLE tenant\nTABLE t", "ALTER POLICY p ON t USING (true)",
     "object=t"},
    {"policy_made", "",
     "ALTER TABLE t ENABLE ROW LEVEL SECURITY\nCREATE POLICY p ON t USING (true)\nTABLE t", "",
     NULL},
    {"view_dropped", JOBS, "TABLE jobs", "DROP VIEW jobs", "object=jobs"},
    {"view_dropped_by_the_session", JOBS, "TABLE jobs\nDROP VIEW jobs", "", "object=jobs"},
    {"view_dropped_unused", JOBS, "TABLE t", "DROP VIEW jobs", NULL},
    {"view_made_anew", JOBS, "TABLE jobs", "DROP VIEW jobs; CREATE VIEW jobs AS SELECT true",
     "object=jobs"},
    {"views_dropped_together", JOBS "CREATE VIEW front AS TABLE jobs", "TABLE front",
     "DROP VIEW jobs CASCADE", "object=jobs"},
    {"view_of_an_odd_name_dropped", "CREATE VIEW \"\xc3\xa9 1\\\n\" AS SELECT " LOCK,
     "TABLE U&\"\\00e9 1\\\\\\000a\"", "DROP VIEW \"\xc3\xa9 1\\\n\"", "reason=hidden_state"},
    {"harmless_view_dropped", "CREATE VIEW front AS SELECT abs(v) FROM t", "TABLE front",
     "DROP VIEW front", NULL},
    {"harmless_view_made_anew", "CREATE VIEW front AS TABLE t", "TABLE front",
     "DROP VIEW front; ALTER TABLE t ALTER v TYPE bigint; CREATE VIEW front AS TABLE t", NULL},
    {"trigger_dropped_with_its_function", LOCKING, INSERT, "DROP FUNCTION fire CASCADE; ANALYZE t",
     "object=fire"},
    {"trigger_dropped_with_its_table", LOCKING, INSERT, "DROP TABLE t; DROP FUNCTION fire",
     "object=fire"},
    {"trigger_of_a_computed_table_dropped", LOCKING,
     "DO $$BEGIN EXECUTE format('INSERT INTO %I VALUES (1)', 't'); END$$",
     "DROP FUNCTION fire CASCADE", "object=fire"},
    {"trigger_unused_dropped_with_its_function", LOCKING, "DELETE FROM t",
     "DROP FUNCTION fire CASCADE", NULL},
    {"audit_trigger_dropped_with_its_function", AUDIT, INSERT,
     "DROP FUNCTION keep CASCADE; DROP TABLE audit", NULL},
    {"callee_of_a_trigger_dropped", TAKE("") ROUTINE("fire", "PERFORM take()") ON_INSERT("fire"),
     INSERT, "DROP FUNCTION take", "object=take"},
    {"rule_dropped", "CREATE RULE r AS ON INSERT TO t DO ALSO SELECT " LOCK, INSERT,
     "DROP RULE r ON t", "object=t"},
    {"harmless_rule_dropped", "CREATE RULE r AS ON INSERT TO t DO ALSO SELECT 1", INSERT,
     "DROP RULE r ON t", NULL},
    {"policy_dropped", POLICY, "SET ROLE tenant\nTABLE t", "DROP POLICY p ON t", "object=t"},
    {"policy_disabled", POLICY, "SET ROLE tenant\nTABLE t",
     "ALTER TABLE t DISABLE ROW LEVEL SECURITY", "object=t"},
    {"harmless_policy_dropped",
     "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (v > 0)", "TABLE t",
     "DROP POLICY p ON t", NULL},
    {"column_default_changed", "ALTER TABLE t ADD who text DEFAULT " SET_TENANT, INSERT,
     "ALTER TABLE t ALTER who SET DEFAULT ''", "object=t"},
    {"column_default_dropped_with_its_function", TAKE("") "ALTER TABLE t ADD b bool DEFAULT take()",
     INSERT, "DROP FUNCTION take CASCADE", "object=take"},
    {"constraint_dropped", "ALTER TABLE t ADD CONSTRAINT c CHECK (" LOCK ")", INSERT,
     "ALTER TABLE t DROP CONSTRAINT c", "object=t"},
    {"index_dropped", TAKE("int") "CREATE INDEX i ON t (take(v))", INSERT, "DROP INDEX i",
     "object=take"},
    {"domain_constraint_dropped", DOMAIN, "SELECT 1::d", "ALTER DOMAIN d DROP CONSTRAINT c",
     "reason=hidden_state"},
    {"domain_dropped_with_its_column", DOMAIN "ALTER TABLE t ADD w d", INSERT,
     "DROP DOMAIN d CASCADE", "reason=hidden_state"},
    {"partition_detached", PARTITION ROUTINE("fire", "PERFORM " LOCK) EACH_ROW("INSERT", "fire"),
     "INSERT INTO whole VALUES (1)", "ALTER TABLE whole DETACH PARTITION t", "object=fire"},
    {"harmless_partition_dropped", PARTITION ROUTINE("idle", "NULL") EACH_ROW("INSERT", "idle"),
     "INSERT INTO whole VALUES (1)", "DROP TABLE t", NULL},
    {"cascade_dropped", CASCADE ROUTINE("fire", "PERFORM " LOCK) EACH_ROW("DELETE", "fire"),
     "DELETE FROM parent", "ALTER TABLE t DROP CONSTRAINT c", "object=fire"},
    {"operator_dropped",
     TAKE("int, int") "CREATE OPERATOR <+> (FUNCTION = take, LEFTARG = int, RIGHTARG = int)",
     "SELECT 1 <+> 2", "DROP FUNCTION take CASCADE", "object=take"},
    {"cast_dropped",
     "CREATE TYPE e AS ENUM ('a');" TAKE("e") "CREATE CAST (e AS bool) WITH FUNCTION take(e)",
     "SELECT 'a'::e::bool", "DROP CAST (e AS bool)", "object=take"},
    {"event_trigger_dropped",
     "CREATE FUNCTION fire() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM " LOCK
     "; END'; CREATE EVENT TRIGGER g ON ddl_command_end EXECUTE FUNCTION fire()",
     "COMMENT ON TABLE t IS ''", "DROP EVENT TRIGGER g", "object=fire"},
    {"ordinary_migration",
     AUDIT CASCADE "ALTER TABLE t ADD id serial, ADD n int DEFAULT 1 CONSTRAINT k CHECK (n > 0);"
                   "CREATE INDEX i ON t (abs(v)); CREATE TABLE spare ();" NO_TAKE,
     INSERT "\nDELETE FROM parent\nTABLE t",
     "ALTER TABLE t ADD w int, DROP id, ALTER n SET DEFAULT 2, DROP CONSTRAINT k, DROP CONSTRAINT "
     "c;"
     "DROP INDEX i; CREATE INDEX ON t (w); DROP TABLE spare; DROP FUNCTION take",
     NULL},
    {"routine_replaced_as_it_was_first_called", TAKE(""),
     "SELECT take(); DO $$BEGIN EXECUTE $x$" NO_TAKE "$x$; END$$", "", "object=take"},
    {"callee_of_a_trigger_renamed", TAKE("") ROUTINE("fire", "PERFORM take()") ON_INSERT("fire"),
     INSERT, "ALTER FUNCTION take RENAME TO other", "object=other"},
    {"routines_granted",
     AUDIT "CREATE FUNCTION login() RETURNS text LANGUAGE sql AS $$SELECT " SET_TENANT "$$",
     INSERT "\nSELECT login()\nSELECT login()",
     "GRANT ALL ON ALL FUNCTIONS IN SCHEMA public TO tenant", NULL},
    {"routine_replaced_by_the_session", NO_TAKE, NO_TAKE "\nSELECT take()\nSELECT take()", "",
     NULL},
    {"custom_default_removed", DEFAULT "app.tenant = 1", "SELECT 1",
     "ALTER ROLE visitor RESET app.tenant", "object=app.tenant"},
    {"timeout_default_removed", DEFAULT "statement_timeout = '1h'", "SELECT 1",
     "ALTER ROLE visitor RESET ALL", NULL},
    {"default_of_another_removed", "CREATE ROLE other; ALTER ROLE other SET app.tenant = 2",
     "SELECT 1", "ALTER ROLE other RESET ALL", NULL},
    {"custom_default", DEFAULT "app.tenant = 1", "SELECT 1", DEFAULT "app.tenant = 2",
     "object=app.tenant"},
    {"isolation_default", "", "SELECT 1", DEFAULT "default_transaction_isolation = serializable",
     "object=default_transaction_isolation"},
    {"default_that_stays", DEFAULT "app.tenant = 1", "SELECT 1", INSERT, NULL},
    {"default_overridden", "", "SET app.tenant = 3", DEFAULT "app.tenant = 2", NULL},
    {"timeout_default", "", "SELECT 1", DEFAULT "statement_timeout = '1h'", NULL},
    {"default_of_another", "CREATE ROLE other", "SELECT 1", "ALTER ROLE other SET app.tenant = 2",
     NULL},
};

TEST_ROWS(change_under_the_session_refuses_only_where_it_may_hide_state, BLOCKING | PIPELINED,
          changes)
{
    struct server *server = server_shared();
    server_query(server, "DROP ROLE IF EXISTS visitor, other; CREATE ROLE visitor LOGIN SUPERUSER");
    server_query(server, row->schema);
    struct client *client = client_connect("%s user=visitor", server->conninfo);
    assert_script(client, row->script);
    server_query(server, row->then);
    server_terminate(server);
    if (row->refusal) {
        assert_lost(client, "SELECT 1");
        /* With no prompt counts, the altered table is found before the dropped function. */
        bool finds_table = server->version < 15 && strstr(row->name, "default_dropped_with");
        assert_logged(finds_table ? "object=t" : row->refusal, 1);
    } else {
        assert_runs(client, "SELECT 1");
    }
}

static const struct {
    const char *name;
    const char *made; /* after the session's survey */
    const char *script;
    const char *dropped;
    const char *refusal;
} passers[] = {
    {"view", JOBS, "SELECT * FROM jobs", "DROP VIEW jobs", "object=jobs"},
    {"trigger", LOCKING, INSERT, "DROP FUNCTION fire CASCADE", "object=t"},
    {"rule", "CREATE RULE r AS ON INSERT TO t DO ALSO SELECT " LOCK, INSERT, "DROP RULE r ON t",
     "object=t"},
    {"own_policy", "GRANT ALL ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;" INSERT,
     "CREATE POLICY p ON t USING (" LOCK ")\nSET ROLE tenant\nTABLE t", "DROP POLICY p ON t",
     "object=p"},
    {"own_view", "", "CREATE VIEW public.jobs AS SELECT " LOCK "\nSELECT (TABLE jobs)",
     "DROP VIEW jobs", "object=jobs"},
    {"own_temporary_view", "",
     "CREATE TEMP VIEW jobs AS SELECT " LOCK "\nWITH j AS (TABLE jobs) TABLE j\nDROP VIEW jobs", "",
     "object=jobs"},
    {"own_view_unused", "", JOBS "\nDROP VIEW jobs\nCREATE VIEW v AS TABLE t\nSELECT FROM t, v", "",
     NULL},
    {"own_trigger_that_stays", "",
     HARMLESS "\n" INSERT "\nBEGIN\nCREATE RULE r AS ON INSERT TO t DO NOTHING\nROLLBACK\n"
              "!CREATE POLICY p ON missing",
     "", NULL},
    {"unused", JOBS LOCKING, "TABLE t", "DROP VIEW jobs; DROP FUNCTION fire CASCADE", NULL},
    {"table_that_was_surveyed", "", INSERT "\nTABLE t", "DROP TABLE t", NULL},
    {"own_tables", "",
     "CREATE TABLE a ()\nSELECT 1 v INTO b\nSELECT 1 v INTO TEMP c\nSELECT FROM a JOIN b ON true\n"
     "TABLE c\nDROP TABLE a, b, c",
     "", NULL},
    {"no_relations", "",
     "!TABLE missing\nSELECT FROM current_date\nSELECT FROM pg_class JOIN LATERAL abs(1) ON true",
     INSERT, NULL},
};

TEST_ROWS(what_came_and_went_between_surveys_is_told_by_its_traces, BLOCKING | PIPELINED, passers)
{
    struct scene scene = scene_after("", "SELECT 1");
    server_query(scene.server, row->made);
    assert_script(scene.client, row->script);
    server_query(scene.server, row->dropped);
    scene_terminate(scene);
    assert_int_equal(client_query(scene.client, "SELECT 1").ok, !row->refusal);
    assert_logged(row->refusal ? row->refusal : "event=healed", 1);
}

#define FIRE ROUTINE("fire", "PERFORM " LOCK)
#define SECOND_TRIGGER "CREATE TRIGGER h AFTER INSERT ON t EXECUTE FUNCTION fire();"
#define WHO "ALTER TABLE t ADD who text;"
#define SET_WHO "ALTER TABLE t ALTER who SET DEFAULT " SET_TENANT
#define DROP_WHO "ALTER TABLE t ALTER who DROP DEFAULT"
#define ADD_CHECK "ALTER TABLE t ADD CONSTRAINT c CHECK (" LOCK ")"
#define DROP_CHECK "ALTER TABLE t DROP CONSTRAINT c"
#define SCRATCH                                                                                    \
    "CREATE TEMP TABLE s (id serial PRIMARY KEY, v int DEFAULT 1 CHECK (v > 0)); DROP TABLE s;"
#define SECURED INSERT "; GRANT ALL ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;"

enum evidence {
    LASTING, /* in the catalog or the session's text, so that it outlasts a crash */
    COUNTED, /* only in the server's counts */
};

static const struct {
    const char *name;
    const char *schema;
    const char *made; /* after the session's survey */
    const char *script;
    const char *dropped;
    const char *refusal;
    enum evidence evidence;
} unseen[] = {
    {"default", WHO, SET_WHO, INSERT, DROP_WHO, "object=t", LASTING},
    {"default_with_its_column", "", WHO SET_WHO, INSERT, "ALTER TABLE t DROP who", "object=t",
     LASTING},
    {"check", "", ADD_CHECK, INSERT, DROP_CHECK, "object=t", LASTING},
    {"check_behind_a_new_column", "", ADD_CHECK, INSERT, DROP_CHECK ", ADD w int", "object=t",
     COUNTED},
    {"check_with_its_table", "", ADD_CHECK, INSERT, "DROP TABLE t", "object=t", COUNTED},
    {"first_trigger", "", LOCKING, INSERT, "DROP FUNCTION fire CASCADE; ANALYZE t", "object=t",
     LASTING},
    {"first_trigger_behind_a_truncate", "", LOCKING, INSERT, DROP_TRIGGER "TRUNCATE t", "object=t",
     LASTING},
    {"first_rule_of_a_new_table", "",
     "CREATE TABLE u (v int); CREATE RULE r AS ON INSERT TO u DO ALSO SELECT " LOCK,
     "INSERT INTO u VALUES (1)", "DROP RULE r ON u", "object=u", LASTING},
    {"second_trigger", HARMLESS, FIRE SECOND_TRIGGER, INSERT, "DROP FUNCTION fire CASCADE",
     "object=t", COUNTED},
    {"second_rule", "CREATE RULE q AS ON DELETE TO t DO NOTHING",
     "CREATE RULE r AS ON INSERT TO t DO ALSO SELECT " LOCK, INSERT, "DROP RULE r ON t", "object=t",
     COUNTED},
    {"policy", SECURED, "CREATE POLICY p ON t USING (" LOCK ")", "SET ROLE tenant\nTABLE t",
     "DROP POLICY p ON t", "object=t", COUNTED},
    {"index", TAKE("int"), "CREATE INDEX i ON t (take(v))", INSERT, "DROP INDEX i", "object=take",
     COUNTED},
    {"index_with_its_function", "", TAKE("int") "CREATE INDEX ON t (take(v))", INSERT,
     "DROP FUNCTION take CASCADE", "object=t", COUNTED},
    {"domain_default", "CREATE DOMAIN d AS text; ALTER TABLE t ADD who d",
     "ALTER DOMAIN d SET DEFAULT " SET_TENANT, INSERT, "ALTER DOMAIN d DROP DEFAULT", "object=t",
     LASTING},
    {"domain_check", "CREATE DOMAIN d AS int", "ALTER DOMAIN d ADD CONSTRAINT c CHECK (" LOCK ")",
     "SELECT 1::d", "ALTER DOMAIN d DROP CONSTRAINT c", "object=d", COUNTED},
    {"domain", "", DOMAIN, "SELECT 1::d", "DROP DOMAIN d", "object=d", COUNTED},
    {"view_in_a_subquery", "", JOBS, "SELECT (SELECT got FROM jobs)", "DROP VIEW jobs",
     "object=jobs", LASTING},
    {"view_in_a_list", "", JOBS, "WITH a AS (SELECT 1) SELECT * FROM a, jobs", "DROP VIEW jobs",
     "object=jobs", LASTING},
    {"view_in_a_body", "", JOBS, "DO 'BEGIN PERFORM got FROM jobs; END'", "DROP VIEW jobs",
     "object=jobs", COUNTED},
    {"view_replaced", "", JOBS, "TABLE jobs", "CREATE OR REPLACE VIEW jobs AS SELECT true AS got",
     "object=jobs", LASTING},
    {"view_made_anew", "", JOBS, "TABLE jobs", "DROP VIEW jobs; CREATE VIEW jobs AS SELECT true",
     "object=jobs", COUNTED},
    {"operator", "",
     TAKE("int, int") "CREATE OPERATOR <+> (FUNCTION = take, LEFTARG = int, RIGHTARG = int)",
     "SELECT 1 <+> 2", "DROP FUNCTION take CASCADE", "reason=hidden_state", COUNTED},
    {"cast", "CREATE TYPE e AS ENUM ('a')",
     TAKE("e") "CREATE CAST (e AS bool) WITH FUNCTION take(e)", "SELECT 'a'::e::bool",
     "DROP FUNCTION take CASCADE", "reason=hidden_state", COUNTED},
    {"callee", ROUTINE("fire", "PERFORM take()") ON_INSERT("fire"), TAKE(""), INSERT,
     "DROP FUNCTION take", "object=take", COUNTED},
    {"partition",
     "CREATE TABLE whole (v int) PARTITION BY LIST (v);" FIRE EACH_ROW("INSERT", "fire"),
     "ALTER TABLE whole ATTACH PARTITION t DEFAULT", "INSERT INTO whole VALUES (1)",
     "ALTER TABLE whole DETACH PARTITION t", "object=whole", LASTING},
    {"own_default", "", "",
     "CREATE TABLE a (who text DEFAULT " SET_TENANT ")\nINSERT INTO a DEFAULT VALUES\nDROP TABLE a",
     "", "object=set_config", LASTING},
    {"own_view_made_anew", "", "",
     JOBS "\nTABLE jobs\nDROP VIEW jobs\nCREATE VIEW jobs AS SELECT 1", "", "object=jobs", COUNTED},
    {"own_trigger_rolled_back", HARMLESS FIRE, "",
     "BEGIN\n" SECOND_TRIGGER "\n" INSERT "\nROLLBACK", "", "object=fire", LASTING},

    {"on_a_table_that_was_only_read", WHO, SET_WHO, "TABLE t", DROP_WHO, NULL, LASTING},
    {"on_another_table", "CREATE TABLE u (v int)", LOCKING ADD_CHECK, "INSERT INTO u VALUES (1)",
     "DROP FUNCTION fire CASCADE;" DROP_CHECK, NULL, LASTING},
    {"temporary_tables", HARMLESS "ALTER TABLE t ADD id serial PRIMARY KEY", SCRATCH,
     INSERT "\nSELECT v::text FROM t", SCRATCH "CREATE TEMP VIEW w AS SELECT 1", NULL, LASTING},
    {"column_added", "", "", INSERT, "ALTER TABLE t ADD w int DEFAULT 1", NULL, LASTING},
    {"indexed_and_analyzed", "", "", INSERT, "CREATE INDEX ON t (v); ANALYZE t", NULL, LASTING},
    {"truncated", "", "", INSERT, "TRUNCATE t", NULL, LASTING},
    {"table_made", "", "CREATE TABLE u (id serial PRIMARY KEY, v int CHECK (v > 0))",
     "INSERT INTO u (v) VALUES (1)", "", NULL, LASTING},
    {"harmless_default_set", WHO, "", INSERT, "ALTER TABLE t ALTER who SET DEFAULT ''", NULL,
     COUNTED},
    {"common_tables", "", "",
     "WITH a AS (SELECT 1 v), b (v) AS (TABLE a), c AS MATERIALIZED (TABLE b) SELECT "
     "extract(day FROM now()) FROM c, t JOIN (a CROSS JOIN b z) y (v, w) ON t.v = ANY (ARRAY[1, "
     "w]) "
     "ORDER BY 1, w",
     INSERT, NULL, LASTING},
};

/* A backend reports its counts as it exits. */
static void await_reports(struct server *server, int others)
{
    AWAIT(strtol(server_query(server, "SELECT count(*) - 1 FROM pg_stat_activity WHERE "
                                      "backend_type = 'client backend'")
                     .text,
                 NULL, 10) == others);
}

/* Without the counts it is as after a crash or a failover. */
static void lose_counts(struct server *server)
{
    server_query(server, "SELECT pg_stat_reset_shared('archiver')");
}

TEST_ROWS(what_came_and_went_between_surveys_refuses_if_it_was_in_reach, BLOCKING, unseen)
{
    struct server *server = server_shared();
    if (row->evidence == COUNTED && server->version < 15)
        case_skip("the counts may be half a second old");
    server_query(server, row->schema);
    await_reports(server, 0);
    struct client *client = client_connect("%s", server->conninfo);
    assert_runs(client, "SELECT 1");
    server_query(server, row->made);
    assert_script(client, row->script);
    server_query(server, row->dropped);
    server_terminate(server);
    await_reports(server, 0);
    if (row->evidence == LASTING)
        lose_counts(server);
    assert_int_equal(client_query(client, "SELECT 1").ok, !row->refusal);
    assert_logged(row->refusal ? row->refusal : "event=healed", 1);
}

static struct client *client_after(const char *conninfo, const char *script)
{
    struct client *client = client_connect("%s", conninfo);
    assert_script(client, script);
    return client;
}

TEST(routine_that_was_replaced_and_changed_back_is_refused, BLOCKING | PIPELINED)
{
    struct server *server = server_shared();
    server_query(server, NO_TAKE);
    struct client *caller = client_after(server->conninfo, "SELECT take()");
    struct client *other = client_after(server->conninfo, "TABLE t");
    server_query(server, TAKE(""));
    assert_runs(caller, "SELECT take()");
    server_query(server, NO_TAKE);
    server_terminate(server);
    assert_runs(other, "SELECT 1");
    assert_lost(caller, "SELECT 1");
    assert_logged("reason=routine_state", 1);
}

TEST(later_connection_shares_the_survey_and_owes_nothing_for_what_went_before, ALL_FACES)
{
    server_query(server_shared(), JOBS);
    struct scene scene = scene_after("", "SELECT 1");
    struct client *second = client_after(proxy_conninfo(scene.proxy), "TABLE jobs");
    assert_sends(scene.proxy, "pg_event_trigger", 1);
    server_query(scene.server, "DROP VIEW jobs; CREATE VIEW jobs AS SELECT true");
    server_terminate(scene.server);
    assert_lost(second, "SELECT 1");

    struct client *third = client_after(proxy_conninfo(scene.proxy), "TABLE jobs");
    server_query(scene.server, INSERT);
    server_terminate(scene.server);
    assert_runs(third, "SELECT 1");
}

TEST(survey_that_times_out_is_not_repeated_and_refuses_only_what_needs_it, BLOCKING | PIPELINED)
{
    struct server *server = server_shared();
    struct observer locker = observer_open(server);
    observer_query(locker, "BEGIN; LOCK pg_policy");
    struct proxy *proxy = proxy_start(server->port);
    struct text conninfo = text_of("%s options=-cstatement_timeout=300", proxy_conninfo(proxy));
    struct client *nameless = client_after(conninfo.text, "SELECT 1\nSELECT 2\nSELECT 3");
    struct client *reader = client_after(conninfo.text, "TABLE t");
    assert_in_range(proxy_sends(proxy, "pg_event_trigger"), 1, 2); /* the second, after a second */
    observer_query(locker, INSERT "; COMMIT");
    server_terminate(server);
    assert_lost(reader, "SELECT 1");
    assert_logged("object=pg_catalog", 1);
    assert_runs(nameless, "SELECT 1");
}

TEST(migration_before_the_session_refuses_only_if_it_was_undone_since, BLOCKING)
{
    struct server *server = server_shared();
    server_query(server, "CREATE TABLE a (v int); CREATE TABLE b (v int); CREATE TABLE c (v int)");
    client_after(server->conninfo, "SELECT 1"); /* the survey */
    server_query(server, "GRANT ALL ON a TO tenant; ALTER TABLE b ADD CHECK (v > 0);"
                         "ALTER TABLE c ALTER v SET DEFAULT 1;" ADD_CHECK);
    struct client *plain =
        client_after(server->conninfo, "DELETE FROM a\nDELETE FROM b\nDELETE FROM c");
    struct client *locking = client_after(server->conninfo, INSERT);
    server_query(server, DROP_CHECK);
    server_terminate(server);
    lose_counts(server);
    assert_runs(plain, "SELECT 1");
    assert_lost(locking, "SELECT 1");
    assert_logged("object=t", 1);
}

TEST(drop_that_a_backend_has_yet_to_report_is_not_taken_for_none, BLOCKING)
{
    struct server *server = server_shared();
    struct client *client = client_after(server->conninfo, "SELECT 1");
    struct observer migration = observer_open(server);
    observer_query(migration, ADD_CHECK);
    assert_runs(client, INSERT);
    observer_query(migration, DROP_CHECK);
    server_terminate(server);
    assert_lost(client, "SELECT 1");
    assert_logged("object=t", 1);
}

TEST(counts_outlast_a_restart_and_later_surveys, BLOCKING)
{
    struct server *server = server_new();
    server_query(server, HARMLESS "CREATE TABLE u (v int)");
    struct client *first = client_after(server->conninfo, "SELECT 1");
    server_query(server, FIRE SECOND_TRIGGER);
    assert_runs(first, INSERT);
    struct client *second = client_after(server->conninfo, INSERT);
    struct client *other = client_after(server->conninfo, "INSERT INTO u VALUES (1)");
    server_query(server, "DROP FUNCTION fire CASCADE; GRANT ALL ON t TO tenant");
    server_restart(server);
    assert_lost(first, "SELECT 1");
    struct client *later = client_after(server->conninfo, INSERT); /* a refusal brings a survey */
    assert_lost(second, "SELECT 1");
    assert_runs(other, "SELECT 1");
    server_terminate(server);
    assert_runs(later, "SELECT 1");
}

TEST(session_that_ran_before_the_first_survey_is_refused, BLOCKING)
{
    struct server *server = server_shared();
    server_query(server, HARMLESS FIRE SECOND_TRIGGER);
    struct observer locker = observer_open(server);
    observer_query(locker, "BEGIN; LOCK pg_policy");
    struct proxy *proxy = proxy_start(server->port);
    struct client *client = client_after(proxy_conninfo(proxy), INSERT);
    observer_query(locker, "COMMIT; DROP FUNCTION fire CASCADE");
    observer_close(locker);
    await_reports(server, 1);
    AWAIT(client_query(client, "SELECT 1").ok && proxy_sends(proxy, "byteain") > 1);
    server_terminate(server);
    assert_lost(client, "SELECT 1");
    assert_logged("reason=hidden_state", 1);
}

TEST(configuration_that_only_a_new_server_has_is_refused_if_it_affects_results,
     BLOCKING | PIPELINED)
{
    struct server *server = server_new();
    struct client *client = client_after(server->conninfo, "SELECT 1");
    struct client *own = client_after(server->conninfo, "SET bytea_output = hex");
    server_configure(server, "work_mem = 8MB");
    server_restart(server);
    assert_yields(client, "SHOW work_mem", "8MB");

    server_stop(server);
    server_configure(server, "bytea_output = escape");
    server_start(server);
    assert_lost(client, "SELECT 1");
    assert_logged("object=bytea_output", 1);
    assert_yields(own, "SHOW bytea_output", "hex");
}

TEST(domain_counts_where_it_is_only_a_parameters_type, BLOCKING)
{
    struct server *server = server_shared();
    server_query(server, DOMAIN "CREATE DOMAIN plain AS int CHECK (VALUE > 0)");
    const char *const names[] = {"plain", "d"}, *const one[] = {"1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Oid type = (Oid)strtoul(
            server_query(server, text_of("SELECT '%s'::regtype::oid", names[i]).text).text, NULL,
            10);
        struct client *clients[] = {
            client_after(server->conninfo, ""),
            client_after(server->conninfo, ""),
            client_after(server->conninfo,
                         text_of("PREPARE p (%s) AS SELECT $1\nEXECUTE p (1)", names[i]).text),
            client_after(server->conninfo,
                         text_of("PREPARE p (%s) AS SELECT $1; EXECUTE p (1)", names[i]).text),
        };
        PQclear(PQexecParams(clients[0]->conn, "SELECT $1", 1, &type, one, NULL, NULL, 0));
        PQclear(PQprepare(clients[1]->conn, "p", "SELECT $1", 1, &type));
        assert_ok(client_execute(clients[1], "p", ARGUMENTS("1")));
        server_terminate(server);
        for (size_t j = 0; j < COUNT_OF(clients); j++)
            assert_int_equal(client_query(clients[j], "SELECT 1").ok, i == 0);
        assert_logged("reason=hidden_state", i * COUNT_OF(clients));
    }
}

TEST(statement_that_was_never_described_is_not_run_with_other_types, ALL_FACES)
{
    struct server *server = server_shared();
    server_query(server, "CREATE TABLE e (at timestamptz)");
    struct client *unnamed = client_after(server->conninfo, "SET TimeZone = UTC");
    struct client *in_a_string = client_after(
        server->conninfo, "BEGIN; PREPARE p AS INSERT INTO e VALUES ($1); SELECT 1\nCOMMIT");
    struct client *other = client_after(server->conninfo, "");
    assert_ok(client_prepare(unnamed, "", "INSERT INTO e VALUES ($1)"));
    assert_ok(client_prepare(other, "", "INSERT INTO t VALUES ($1)"));
    server_query(server, "ALTER TABLE e ALTER at TYPE timestamp");
    server_terminate(server);
    assert_loss(client_execute(unnamed, "", ARGUMENTS("2020-01-01 12:00+09")));
    assert_runs(in_a_string, "SELECT 1");
    assert_lost(in_a_string, "EXECUTE p ('2020-01-01 12:00+09')");
    assert_ok(client_execute(other, "", ARGUMENTS("1")));
    assert_server(server, "TABLE e", "");
    assert_table(server, "1");
}

TEST(commit_made_through_a_view_counts_in_a_failover, BLOCKING | PIPELINED)
{
    struct server *primary = server_new();
    server_query(primary, "CREATE FUNCTION put() RETURNS int LANGUAGE sql AS '" INSERT
                          " RETURNING v'; CREATE VIEW puts AS SELECT put();"
                          "CREATE VIEW front AS TABLE t; CREATE SEQUENCE s;"
                          "CREATE VIEW draws AS SELECT nextval('s')");
    struct server *standby = standby_new_stale(primary);
    struct proxy *proxy = proxy_start(primary->port);
    struct client *writer = client_after(proxy_conninfo(proxy), "TABLE puts");
    struct client *reader = client_after(proxy_conninfo(proxy), "TABLE front");
    struct client *drawer = client_after(proxy_conninfo(proxy), "TABLE draws");
    struct client *crashed = client_after(proxy_conninfo(proxy), "TABLE puts");
    server_crash(primary);
    server_start(primary);
    assert_yields(crashed, "TABLE t", "1,1");
    server_crash(primary);
    server_promote(standby);
    proxy_retarget(proxy, standby->port);
    assert_runs(reader, "SELECT 1");
    assert_lost(writer, "TABLE t");
    assert_lost(drawer, "TABLE t");
    assert_logged("reason=lost_commit", 2);
}

TEST(unlogged_sequence_counts_in_a_crash, BLOCKING | PIPELINED)
{
    struct server *server = server_new();
    if (server->version < 15)
        case_skip("sequences are always logged");
    server_query(server, "CREATE UNLOGGED SEQUENCE s; CREATE TABLE u (v int DEFAULT nextval('s'));"
                         "CREATE TABLE i (v int GENERATED ALWAYS AS IDENTITY);"
                         "ALTER SEQUENCE i_v_seq SET UNLOGGED; CREATE TABLE logged (v serial);"
                         "CREATE VIEW draws AS SELECT nextval('s');"
                         "CREATE VIEW sound AS SELECT nextval('logged_v_seq')");
    struct client *refused[] = {
        client_after(server->conninfo, "SELECT nextval('s')"),
        client_after(server->conninfo, "INSERT INTO u DEFAULT VALUES"),
        client_after(server->conninfo, "INSERT INTO i DEFAULT VALUES"),
        client_after(server->conninfo, "TABLE draws"),
        client_after(server->conninfo, "SELECT nextval('logged_v_seq')\nSELECT nextval('I_v_seq')"),
        client_after(server->conninfo, "SELECT nextval('public.\"i_v_seq\"'::regclass)"),
        client_after(server->conninfo, "SELECT nextval(pg_get_serial_sequence('i', 'v'))"),
    };
    struct client *other = client_after(
        server->conninfo,
        "INSERT INTO logged DEFAULT VALUES\nTABLE u\nTABLE sound\nSELECT nextval('logged_v_seq')");
    server_crash(server);
    server_start(server);
    assert_runs(other, "SELECT 1");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_lost(refused[i], "SELECT 1");
    assert_logged("reason=unlogged_table", COUNT_OF(refused));
}
