/* What one connect has learnt about a host must not mislead another. */
#include "live/outage/connecting.h"
#include "support/pooler.h"

enum {
    PROMPTLY_MS = 10000 /* far below the timeout of 1min, with room for a starved machine */
};

static void assert_fails(const char *conninfo)
{
    PGconn *conn = try_connect(conninfo);
    assert_int_equal(PQstatus(conn), CONNECTION_BAD);
    PQfinish(conn);
}

/* A PgBouncer whose database "postgres" is on the first server, and "template1" on the second. */
static struct proxy *pooler_for_two(const struct server *first, const struct server *second,
                                    int *port)
{
    struct text route = text_of("[databases]\ntemplate1 = host=127.0.0.1 port=%d", second->port);
    *port = pooler_new(first, "session", route.text)->port;
    return proxy_start(*port);
}

TEST(connect_never_goes_on_to_the_cluster_of_another_database, BOTH_FACES)
{
    struct server *first = server_shared();
    set_policy(text_of("TIMEOUT=300ms HOSTS=127.0.0.1:%d", first->port).text);
    int port;
    struct proxy *proxy = pooler_for_two(first, server_new_cluster(), &port);
    struct text elsewhere = text_of("%s dbname=template1", proxy_conninfo(proxy));
    assert_runs(client_connect("%s", elsewhere.text), "SELECT 1");
    assert_runs(client_connect("%s", proxy_conninfo(proxy)), "SELECT 1");
    proxy_retarget(proxy, 0);
    assert_fails(elsewhere.text);
}

TEST(database_that_leads_to_a_standby_awaits_no_primary, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct server *primary = server_new();
    int port;
    struct proxy *proxy = pooler_for_two(primary, server_new_standby(primary), &port);
    struct text replica = text_of("%s dbname=template1", proxy_conninfo(proxy));
    client_finish(client_connect("%s", replica.text));
    client_finish(client_connect("%s", proxy_conninfo(proxy)));
    proxy_retarget(proxy, 0);
    struct connecting *connecting = connecting_start(replica.text);
    connecting_await_retries(connecting, proxy);
    proxy_retarget(proxy, port);
    int64_t start = now_ms();
    assert_yields(client_of(connecting_end(connecting)), "SELECT pg_is_in_recovery()", "t");
    assert_true(now_ms() - start < PROMPTLY_MS);
}

TEST(bad_socket_option_is_no_outage, BOTH_FACES)
{
    static const char *const mistakes[] = {"keepalives=yes", "keepalives_idle=30s",
                                           "keepalives_count=1000", "tcp_user_timeout=5s"};
    set_policy("TIMEOUT=200ms");
    struct proxy *proxy = known_proxy(server_shared());
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_fails(text_of("%s %s", proxy_conninfo(proxy), mistakes[i]).text);
    assert_logged("event=connect_", 0);
}

TEST(failed_connect_hints_at_no_variable_that_would_not_help, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_retarget(proxy, 0);
    assert_fails(text_of("%s connect_timeout=2", proxy_conninfo(proxy)).text);
    assert_logged("event=connect_failed reason=timeout host=", 1);
}

TEST(standby_is_hinted_at_only_for_a_read, BLOCKING)
{
    set_policy("TIMEOUT=1s");
    struct server *primary = server_new();
    struct server *standby = server_new_standby(primary);
    struct proxy *proxies[] = {proxy_start(primary->port), proxy_start(primary->port)};
    struct client *clients[2];
    for (size_t i = 0; i < 2; i++) {
        clients[i] = client_connect("%s", proxy_conninfo(proxies[i]));
        assert_runs(clients[i], "SELECT 1");
        proxy_retarget(proxies[i], standby->port);
        proxy_cut(proxies[i]);
    }
    assert_lost(clients[0], "INSERT INTO t VALUES (1)");
    assert_logged("event=refused reason=no_primary host=", 1);
    assert_lost(clients[1], "TABLE t");
    assert_logged("event=refused reason=no_primary hint=PGHEAL_STANDBY", 1);
}
