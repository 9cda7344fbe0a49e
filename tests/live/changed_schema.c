/* The catalog that a heal reads may no longer be the one that the session used. */
#include "live/outage/definitions.h"
#include "support/case.h"

#include <stdlib.h>
#include <string.h>

#define POLICY                                                                                     \
    "INSERT INTO t VALUES (1); GRANT ALL ON t TO tenant; ALTER TABLE t ENABLE ROW LEVEL SECURITY;" \
    "CREATE POLICY p ON t USING (" LOCK ")"
#define NO_TAKE "CREATE OR REPLACE FUNCTION take() RETURNS bool LANGUAGE sql AS 'SELECT true';"
#define AUDIT                                                                                      \
    "CREATE TABLE audit (at timestamptz DEFAULT now());" ROUTINE(                                  \
        "keep", "INSERT INTO audit DEFAULT VALUES") ON_INSERT("keep")
#define PARTITION                                                                                  \
    "CREATE TABLE whole (v int) PARTITION BY LIST (v); ALTER TABLE whole ATTACH PARTITION t "      \
    "DEFAULT;"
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
