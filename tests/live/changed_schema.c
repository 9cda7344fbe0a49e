/* The catalog that a heal reads may no longer be the one that the session used, and a read may have
 * used more than it shows. */
#include "live/outage/standby.h"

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

TEST_ROWS(change_under_the_session_refuses_only_where_it_may_hide_state, BLOCKING, changes)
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
        assert_logged(row->refusal, 1);
    } else {
        assert_runs(client, "SELECT 1");
    }
}

static struct client *client_after(const char *conninfo, const char *script)
{
    struct client *client = client_connect("%s", conninfo);
    assert_script(client, script);
    return client;
}

TEST(commit_made_through_a_view_counts_in_a_failover, BLOCKING)
{
    struct server *primary = server_new();
    server_query(primary, "CREATE FUNCTION put() RETURNS int LANGUAGE sql AS '" INSERT
                          " RETURNING v'; CREATE VIEW puts AS SELECT put();"
                          "CREATE VIEW front AS TABLE t");
    struct server *standby = standby_new_stale(primary);
    struct proxy *proxy = proxy_start(primary->port);
    struct client *writer = client_after(proxy_conninfo(proxy), "TABLE puts");
    struct client *reader = client_after(proxy_conninfo(proxy), "TABLE front");
    struct client *crashed = client_after(proxy_conninfo(proxy), "TABLE puts");
    server_crash(primary);
    server_start(primary);
    assert_yields(crashed, "TABLE t", "1,1");
    server_crash(primary);
    server_promote(standby);
    proxy_retarget(proxy, standby->port);
    assert_runs(reader, "SELECT 1");
    assert_lost(writer, "TABLE t");
    assert_logged("reason=lost_commit", 1);
}

TEST(unlogged_sequence_counts_in_a_crash, BLOCKING)
{
    struct server *server = server_new();
    if (server->version < 15)
        case_skip("sequences are always logged");
    server_query(server, "CREATE UNLOGGED SEQUENCE s; CREATE TABLE u (v int DEFAULT nextval('s'));"
                         "CREATE TABLE i (v int GENERATED ALWAYS AS IDENTITY);"
                         "ALTER SEQUENCE i_v_seq SET UNLOGGED; CREATE TABLE logged (v serial)");
    struct client *refused[] = {
        client_after(server->conninfo, "SELECT nextval('s')"),
        client_after(server->conninfo, "INSERT INTO u DEFAULT VALUES"),
        client_after(server->conninfo, "INSERT INTO i DEFAULT VALUES"),
    };
    struct client *other =
        client_after(server->conninfo, "INSERT INTO logged DEFAULT VALUES\nTABLE u");
    server_crash(server);
    server_start(server);
    assert_runs(other, "SELECT 1");
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_lost(refused[i], "SELECT 1");
    assert_logged("reason=unlogged_table", COUNT_OF(refused));
}
