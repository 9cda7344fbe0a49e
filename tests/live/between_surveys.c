/* A definition that came and went between two surveys was never read, and may have left state. */
#include "live/outage/definitions.h"
#include "support/case.h"

#include <stdlib.h>

/* Clears the index entries of what was dropped or rolled back. */
#define VACUUM "VACUUM (INDEX_CLEANUP true) pg_depend"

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
     VACUUM, NULL},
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
#define ADD_CHECK "ALTER TABLE t ADD CONSTRAINT c CHECK (pg_try_advisory_lock_shared(1))"
#define DROP_CHECK "ALTER TABLE t DROP CONSTRAINT c"
#define SCRATCH                                                                                    \
    "CREATE TEMP TABLE s (id serial PRIMARY KEY, v int DEFAULT 1 CHECK (v > 0)); DROP TABLE s;"
#define NOTES "CREATE TEMP TABLE n (v text); DROP TABLE n;" /* its TOAST table has an index */
#define PUT(name, result, body)                                                                    \
    "CREATE OR REPLACE FUNCTION " name "() RETURNS " result " LANGUAGE plpgsql AS 'BEGIN " body    \
    "; RETURN NULL; END';"
#define FRONT "CREATE OR REPLACE VIEW jobs AS SELECT true AS got;"
#define SECURED INSERT "; GRANT ALL ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;"

enum evidence {
    LASTING, /* in the catalog or the session's text, so that it outlasts a crash */
    INDEXED, /* in dead index entries, which outlast a crash but not a vacuum */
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
     "object=t", INDEXED},
    {"second_rule", "CREATE RULE q AS ON DELETE TO t DO NOTHING",
     "CREATE RULE r AS ON INSERT TO t DO ALSO SELECT " LOCK, INSERT, "DROP RULE r ON t", "object=t",
     INDEXED},
    {"policy", SECURED, "CREATE POLICY p ON t USING (" LOCK ")", "SET ROLE tenant\nTABLE t",
     "DROP POLICY p ON t", "object=t", INDEXED},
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
     "object=jobs", INDEXED},
    {"view_replaced", "", JOBS, "TABLE jobs", "CREATE OR REPLACE VIEW jobs AS SELECT true AS got",
     "object=jobs", LASTING},
    {"view_made_anew", "", JOBS, "TABLE jobs", "DROP VIEW jobs; CREATE VIEW jobs AS SELECT true",
     "object=jobs", INDEXED},
    {"operator", "",
     TAKE("int, int") "CREATE OPERATOR <+> (FUNCTION = take, LEFTARG = int, RIGHTARG = int)",
     "SELECT 1 <+> 2", "DROP FUNCTION take CASCADE", "reason=hidden_state", INDEXED},
    {"cast", "CREATE TYPE e AS ENUM ('a')",
     TAKE("e") "CREATE CAST (e AS bool) WITH FUNCTION take(e)", "SELECT 'a'::e::bool",
     "DROP FUNCTION take CASCADE", "reason=hidden_state", INDEXED},
    {"callee", ROUTINE("fire", "PERFORM take()") ON_INSERT("fire"), TAKE(""), INSERT,
     "DROP FUNCTION take", "object=take", INDEXED},
    {"index_with_its_surveyed_function", TAKE("int"), "CREATE INDEX ON t (take(v))", INSERT,
     "DROP FUNCTION take CASCADE", "object=take", COUNTED},
    {"callee_replaced", "", TAKE("") ROUTINE("fire", "PERFORM take()") ON_INSERT("fire"), INSERT,
     PUT("take", "bool", "NULL"), "object=take", LASTING},
    {"view_replaced_and_put_back", FRONT, "CREATE OR REPLACE VIEW jobs AS SELECT " LOCK " AS got",
     "TABLE jobs", FRONT, "object=jobs", COUNTED},
    {"surveyed_policy_turned_on_and_altered",
     INSERT "; GRANT ALL ON t TO tenant; CREATE POLICY p ON t USING (" LOCK ")",
     "ALTER TABLE t ENABLE ROW LEVEL SECURITY", "SET ROLE tenant\nTABLE t",
     "ALTER POLICY p ON t USING (true)", "object=t", COUNTED},
    {"partition",
     "CREATE TABLE whole (v int) PARTITION BY LIST (v);" FIRE EACH_ROW("INSERT", "fire"),
     "ALTER TABLE whole ATTACH PARTITION t DEFAULT", "INSERT INTO whole VALUES (1)",
     "ALTER TABLE whole DETACH PARTITION t", "object=whole", LASTING},
    {"own_default", "", "",
     "CREATE TABLE a (who text DEFAULT " SET_TENANT ")\nINSERT INTO a DEFAULT VALUES\nDROP TABLE a",
     "", "object=set_config", LASTING},
    {"own_view_made_anew", "", "",
     JOBS "\nTABLE jobs\nDROP VIEW jobs\nCREATE VIEW jobs AS SELECT 1", "", "object=jobs", INDEXED},
    {"own_trigger_rolled_back", HARMLESS FIRE, "",
     "BEGIN\n" SECOND_TRIGGER "\n" INSERT "\nROLLBACK", "", "object=fire", LASTING},

    {"on_a_table_that_was_only_read", WHO, SET_WHO, "TABLE t", DROP_WHO, NULL, LASTING},
    {"on_another_table", "CREATE TABLE u (v int)", LOCKING ADD_CHECK, "INSERT INTO u VALUES (1)",
     "DROP FUNCTION fire CASCADE;" DROP_CHECK, NULL, LASTING},
    {"temporary_tables", HARMLESS "ALTER TABLE t ADD id serial PRIMARY KEY", SCRATCH,
     INSERT "\nSELECT v::text FROM t", SCRATCH "CREATE TEMP VIEW w AS SELECT 1", NULL, LASTING},
    {"temporary_tables_and_a_dropped_table", "CREATE TABLE u (v int)", NOTES,
     "DO $$BEGIN EXECUTE format('INSERT INTO %I VALUES (1)', 't'); END$$\nINSERT INTO u VALUES (1)",
     "DROP TABLE u", NULL, COUNTED},
    {"temporary_tables_and_a_dropped_function", PUT("f", "int", "NULL"), NOTES, INSERT,
     "DROP FUNCTION f", NULL, COUNTED},
    {"each_replaced_once", HARMLESS FRONT SECURED "CREATE POLICY p ON t USING (true)", "",
     INSERT "\nTABLE jobs",
     PUT("idle", "trigger", "PERFORM 1") FRONT "ALTER POLICY p ON t USING (v > 0)", NULL, COUNTED},
    {"new_trigger_granted", "", HARMLESS, INSERT, "GRANT ALL ON FUNCTION idle TO tenant", NULL,
     LASTING},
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
    if (row->evidence != LASTING && server->version < 15)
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
    if (row->evidence != COUNTED)
        lose_counts(server);
    if (row->evidence == LASTING && row->refusal)
        server_query(server, VACUUM);
    assert_int_equal(client_query(client, "SELECT 1").ok, !row->refusal);
    assert_logged(row->refusal ? row->refusal : "event=healed", 1);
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
    struct client *others[] = {client_after(server->conninfo, INSERT),
                               client_after(server->conninfo, INSERT)};
    observer_query(migration, DROP_CHECK);
    server_terminate(server);
    assert_lost(client, "SELECT 1");
    for (int survey = 0; survey < 2; survey++) { /* each refusal brings one */
        client_after(server->conninfo, "SELECT 1");
        assert_lost(others[survey], "SELECT 1");
    }
    assert_logged("object=t", 3);
}

TEST(version_that_a_backend_has_yet_to_report_is_not_taken_for_none, BLOCKING)
{
    struct server *server = server_shared();
    server_query(server, HARMLESS);
    struct client *client = client_after(server->conninfo, "SELECT 1");
    struct observer migration = observer_open(server);
    observer_query(migration, PUT("idle", "trigger", "PERFORM " LOCK));
    assert_runs(client, INSERT);
    observer_query(migration, PUT("idle", "trigger", "NULL"));
    server_terminate(server);
    assert_lost(client, "SELECT 1");
    assert_logged("reason=hidden_state", 1);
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

TEST(second_trigger_is_told_after_a_crash_unless_it_went_before_the_survey, BLOCKING)
{
    struct server *server = server_new();
    server_query(server,
                 HARMLESS "CREATE TABLE u (v int PRIMARY KEY REFERENCES u);" FIRE SECOND_TRIGGER
                          "DROP TRIGGER h ON t");
    struct client *first = client_after(server->conninfo, INSERT);
    server_query(server, "CREATE TABLE w (v int REFERENCES u);" SCRATCH);
    server_crash(server);
    server_start(server);
    assert_runs(first, "SELECT 1");

    server_query(server, SECOND_TRIGGER);
    assert_runs(first, INSERT);
    struct client *second = client_after(server->conninfo, INSERT);
    server_query(server, "DROP FUNCTION fire CASCADE");
    server_crash(server);
    server_start(server);
    assert_lost(first, "SELECT 1");
    assert_lost(second, "SELECT 1");
    assert_logged("object=t", 2);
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
