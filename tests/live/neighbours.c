/* pgheal harms no other client, and believes only the server that ran the work. */
#include "live/outage/pending.h"
#include "live/outage/pgpool.h"
#include "live/outage/ways.h"
#include "support/pooler.h"

#include <unistd.h>

#define IN_TRANSACTION "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"

/* The server's side stays open, and with it the transaction and its locks. */
static void lose_half_open(struct proxy *proxy, const char *text)
{
    proxy_arm(proxy, (struct fault){TO_SERVER, CUT_BEFORE, .text = text, .keep_server_side = true});
}

static void assert_replay_gets_its_own_lock(struct client *client, struct proxy *proxy,
                                            const struct server *server)
{
    server_query(server, "INSERT INTO t VALUES (1)");
    assert_script(client, "BEGIN\nUPDATE t SET v = v + 1\nSELECT pg_sleep(0.1)");
    lose_half_open(proxy, MARK);
    assert_runs(client, "SELECT 1 " MARK);
    assert_runs(client, "COMMIT");
    assert_table(server, "2");
    assert_server(server, IN_TRANSACTION, "0");
}

TEST(old_backend_is_ended_though_the_login_takes_on_another_role, BLOCKING)
{
    set_policy("TRANSACTIONS=replay TIMEOUT=10s");
    struct server *server = server_shared();
    server_query(server, "CREATE ROLE owners; CREATE ROLE member LOGIN IN ROLE owners;"
                         "ALTER ROLE member SET role = owners; GRANT ALL ON t TO owners;"
                         "GRANT USAGE ON SCHEMA public TO owners");
    struct proxy *proxy = proxy_start(server->port);
    struct client *client = client_connect("%s user=member", proxy_conninfo(proxy));
    assert_replay_gets_its_own_lock(client, proxy, server);
    assert_yields(client, "SELECT current_user", "owners");
}

TEST(old_backend_behind_pgpool_is_ended_without_a_failover, BLOCKING)
{
    set_policy("TRANSACTIONS=replay TIMEOUT=10s");
    struct server *server = server_shared();
    struct pgpool pgpool = pgpool_new(server, NULL, "failover_on_backend_shutdown = on");
    struct proxy *proxy = proxy_start(pgpool.port);
    struct client *bystander = client_connect("%s", proxy_conninfo(proxy));
    assert_runs(bystander, "SELECT 1");
    assert_replay_gets_its_own_lock(client_connect("%s", proxy_conninfo(proxy)), proxy, server);
    assert_runs(bystander, "SELECT 1");
    assert_false(pgpool_has_failed_over(&pgpool));
    assert_logged("event=healed", 1);
}

/* With its other child taken, whoever comes next gets the session's backend. Pgpool-II keeps none
 * for the database "postgres". */
TEST(backend_that_pgpool_has_passed_on_is_left_alone, BLOCKING)
{
    set_policy("TRANSACTIONS=replay TIMEOUT=10s");
    struct server *server = server_shared();
    server_query(server, "CREATE DATABASE pooled");
    struct pgpool pgpool = pgpool_new(server, NULL, "num_init_children = 2");
    struct proxy *proxy = proxy_start(pgpool.port);
    struct text direct = text_of("%s port=%d dbname=pooled", server->conninfo, pgpool.port);
    struct client *occupant = client_connect("%s", direct.text);
    assert_runs(occupant, "CREATE TABLE t (v int)");
    struct client *client = client_connect("%s dbname=pooled", proxy_conninfo(proxy));
    assert_script(client, "BEGIN\nINSERT INTO t VALUES (1)");
    int pid = PQbackendPID(client->conn);
    /* It keeps a backend only after a goodbye, such as a proxy in front of it may send. */
    REQUIRE(write(PQsocket(client->conn), "X\0\0\0\4", 5) == 5);
    proxy_await_closed(proxy);
    struct client *heir = client_connect("%s", direct.text);
    assert_int_equal(PQbackendPID(heir->conn), pid);
    assert_script(heir, "BEGIN\nINSERT INTO t VALUES (2)");
    client_finish(occupant);
    assert_runs(client, "COMMIT");
    assert_runs(heir, "COMMIT");
    assert_yields(client, "SELECT v FROM t ORDER BY v", "1,2");
    assert_logged("event=healed", 1);
    assert_false(pgpool_has_failed_over(&pgpool));
}

TEST(pgpool_goes_on_balancing_and_its_standby_is_not_asked_about_a_commit, BLOCKING)
{
    set_policy("RETRY=exact TIMEOUT=10s");
    struct server *primary = server_new(), *standby = server_new_standby(primary);
    struct pgpool pgpool = pgpool_new(primary, standby, "disable_load_balance_on_write = always");
    struct proxy *proxy = proxy_start(pgpool.port);
    struct client *client = client_connect("%s", proxy_conninfo(proxy));
    const char *which = "SELECT setting FROM (SELECT 1) one, current_setting('port') setting";
    struct text balanced = text_of("%d", standby->port);
    assert_yields(client, "SELECT 1", "1");
    proxy_cut(proxy);
    assert_yields(client, "SELECT 1", "1");
    assert_yields(client, which, balanced.text);

    proxy_lose_request(proxy, "COMMIT");
    assert_runs(client, "INSERT INTO t VALUES (1)");
    proxy_lose_reply(proxy, "COMMIT");
    assert_runs(client, "INSERT INTO t VALUES (2)");
    assert_script(client, "BEGIN\nINSERT INTO t VALUES (3)");
    proxy_lose_request(proxy, "COMMIT");
    assert_verdict(&ways[TRANSACTION], NOT_COMMITTED, client_query(client, "COMMIT"), 0);
    assert_table(primary, "1,2");
    assert_false(pgpool_has_failed_over(&pgpool));
}

TEST(backend_that_pgbouncer_has_passed_on_is_left_alone, BLOCKING)
{
    set_policy("TRANSACTIONS=replay TIMEOUT=10s");
    struct server *server = server_shared();
    struct pooler *pooler = pooler_new(server, "transaction", "");
    struct proxy *proxy = proxy_start(pooler->port);
    struct client *client = client_connect("%s", proxy_conninfo(proxy));
    struct reply first = client_query(client, "SELECT pg_backend_pid()");
    struct client *heir = client_connect("%s port=%d", server->conninfo, pooler->port);
    assert_script(heir, "BEGIN\nINSERT INTO t VALUES (2)");
    assert_yields(heir, "SELECT pg_backend_pid()", first.rows.text);
    assert_script(client, "BEGIN\nINSERT INTO t VALUES (1)");
    proxy_cut(proxy);
    assert_runs(client, "COMMIT");
    assert_runs(heir, "COMMIT");
    assert_table(server, "1,2");
    assert_logged("event=healed", 1);
}

struct detour {
    struct proxy *proxy;
    struct server *to;
};

static void take_detour(void *argument)
{
    const struct detour *detour = argument;
    proxy_retarget(detour->proxy, detour->to->port);
}

static struct server *copy_of(struct server *server)
{
    (void)server;
    return server_new();
}

static struct server *promoted_copy_of(struct server *server)
{
    struct server *standby = server_new_standby(server);
    server_promote(standby);
    return standby;
}

static const struct {
    const char *name;
    struct server *(*make)(struct server *);
    bool is_session_on_it;
} others[] = {
    {"same_timeline", copy_of, false},
    {"later_timeline", promoted_copy_of, false},
    {"older_timeline", promoted_copy_of, true},
};

/* It has never heard of the transaction, which has committed all the same. */
TEST_ROWS(second_primary_is_not_asked_about_a_commit, BLOCKING, others)
{
    struct server *own = server_new(), *other = row->make(own);
    struct scene scene = way_open(&ways[STANDALONE], row->is_session_on_it ? other : own);
    struct detour detour = {scene.proxy, row->is_session_on_it ? own : other};
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_WHEN_ANSWERED, .text = "COMMIT",
                                          .action = take_detour, .argument = &detour});
    assert_verdict(&ways[STANDALONE], UNKNOWN,
                   client_query(scene.client, "INSERT INTO t VALUES (1)"),
                   count_rows(scene.server, "t"));
    assert_table(detour.to, "");
}
