/* What the session reached decides whether it outlives a crash, and whether its work runs again. */
#include "live/outage/standby.h"
#include "support/routine.h"

#define TRIGGER(table, action)                                                                     \
    ROUTINE("fire_" table "()", "trigger", action "; RETURN NULL")                                 \
    "CREATE TRIGGER g AFTER INSERT ON " table " EXECUTE FUNCTION fire_" table "();"

/* clang-format off */
static const char crash_schema[] =
    "CREATE UNLOGGED TABLE cache (v int); CREATE VIEW cached AS TABLE cache;"
    "CREATE TABLE whole (v int) PARTITION BY LIST (v);"
    "CREATE UNLOGGED TABLE part PARTITION OF whole DEFAULT;"
    "CREATE TABLE front (); CREATE TABLE hasty ();"
    TRIGGER("front", "INSERT INTO cache VALUES (1)")
    TRIGGER("hasty", "SET LOCAL synchronous_commit = off")
    ROUTINE("fill()", "void", "INSERT INTO cache VALUES (1)");
/* clang-format on */

static const struct {
    const char *script;
    const char *refusal; /* NULL if it heals */
} uses[] = {
    {"INSERT INTO t VALUES (1)\nSELECT 'cache'", NULL},
    {"TABLE front\nTABLE hasty", NULL},
    {"INSERT INTO cache VALUES (1)\nDISCARD ALL", "reason=unlogged_table"},
    {"TABLE cached", "reason=unlogged_table"},
    {"INSERT INTO whole VALUES (1)", "reason=unlogged_table"},
    {"INSERT INTO front DEFAULT VALUES", "reason=unlogged_table"},
    {"SELECT fill()", "reason=unlogged_table"},
    {"INSERT INTO hasty DEFAULT VALUES", "reason=lost_commit"},
};

TEST(crash_ends_the_sessions_that_reached_what_it_emptied_or_lost, BLOCKING)
{
    struct server *server = server_new();
    struct client *clients[COUNT_OF(uses)];
    server_query(server, crash_schema);
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        clients[i] = client_connect("%s", server->conninfo);
        assert_script(clients[i], uses[i].script);
    }
    server_restart(server);
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        assert_script(clients[i], i + 1 < COUNT_OF(uses) ? "SELECT 1" : uses[i].script);

    server_crash(server);
    server_start(server);
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        if (!uses[i].refusal) {
            assert_runs(clients[i], "SELECT 1");
            continue;
        }
        unsigned before = log_count(uses[i].refusal);
        assert_lost(clients[i], "SELECT 1");
        assert_logged(uses[i].refusal, before + 1);
    }
}

/* The far side is the same server, reached on a connection of its own. */
static void create_far_side(struct server *server)
{
    /* clang-format off */
    server_query(server, text_of(
        "CREATE EXTENSION dblink; CREATE EXTENSION postgres_fdw;"
        "CREATE SERVER f FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '127.0.0.1', port '%d');"
        "CREATE USER MAPPING FOR postgres SERVER f OPTIONS (user 'postgres');"
        "CREATE FOREIGN TABLE far (v int) SERVER f OPTIONS (table_name 't');"
        "CREATE TABLE whole (v int) PARTITION BY LIST (v);"
        "CREATE FOREIGN TABLE part PARTITION OF whole DEFAULT SERVER f OPTIONS (table_name 't');"
        "CREATE TABLE relay (); CREATE TABLE linked (); CREATE TABLE audited ();"
        TRIGGER("relay", "INSERT INTO far VALUES (1)")
        TRIGGER("linked", "PERFORM dblink_exec('f', 'INSERT INTO t VALUES (1)')")
        TRIGGER("audited", "INSERT INTO t VALUES (1)")
        ROUTINE("announce()", "void", "PERFORM pg_logical_emit_message(false, 'a', 'b')"),
        server->port).text);
    /* clang-format on */
}

static const struct {
    const char *name;
    const char *sql;
    const char *culprit; /* NULL if it runs again */
} writes[] = {
    {"foreign_table", "INSERT INTO far VALUES (1)", "far"},
    {"foreign_partition", "INSERT INTO whole VALUES (1)", "part"},
    {"foreign_table_by_a_trigger", "INSERT INTO relay DEFAULT VALUES", "far"},
    {"dblink_by_a_trigger", "INSERT INTO linked DEFAULT VALUES", "dblink_exec"},
    {"message_by_a_function", "SELECT announce()", "announce"},
    {"local_trigger", "INSERT INTO audited DEFAULT VALUES", NULL},
};

static void assert_rerun_unless_blamed(struct scene scene, const char *sql, const char *culprit,
                                       const char *reason)
{
    if (!culprit) {
        assert_runs(scene.client, sql);
        return;
    }
    assert_lost(scene.client, sql);
    assert_logged(reason, 1);
    assert_logged(text_of("object=%s", culprit).text, 1);
}

TEST_ROWS(write_that_reaches_outside_its_transaction_is_not_resent, BLOCKING | PIPELINED, writes)
{
    create_far_side(server_shared());
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    proxy_lose_request(scene.proxy, MARK);
    assert_rerun_unless_blamed(scene, text_of("%s " MARK, row->sql).text, row->culprit,
                               "reason=irrevocable");
    assert_table(scene.server, row->culprit ? "" : "1");
}

TEST_ROWS(transaction_that_reached_outside_itself_is_not_replayed, BLOCKING | PIPELINED, writes)
{
    create_far_side(server_shared());
    struct scene scene = scene_after("TRANSACTIONS=replay STATELESS=dblink",
                                     text_of("BEGIN\n%s " MARK, row->sql).text);
    proxy_cut(scene.proxy);
    assert_rerun_unless_blamed(scene, "SELECT 1", row->culprit, "reason=replay_irrevocable");
    assert_sends(scene.proxy, MARK, row->culprit ? 1 : 2);
}

TEST(transaction_whose_trigger_took_a_lock_is_not_replayed, BLOCKING | PIPELINED)
{
    server_query(server_shared(), TRIGGER("t", "PERFORM pg_advisory_xact_lock(1)"));
    struct scene scene = scene_after("TRANSACTIONS=replay", "BEGIN\nINSERT INTO t VALUES (1)");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=replay_lock", 1);
    assert_script(scene.client, "ROLLBACK\nSELECT 1");
}

TEST(commit_made_through_a_view_counts_in_a_failover, BLOCKING | PIPELINED)
{
    struct server *primary = server_new();
    server_query(primary,
                 "CREATE FUNCTION put() RETURNS int LANGUAGE sql AS "
                 "'INSERT INTO t VALUES (1) RETURNING v'; CREATE VIEW puts AS SELECT put();"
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
