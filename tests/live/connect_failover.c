/* Where new connections and heals land when there are several hosts. */
#include "live/outage/connecting.h"
#include "live/outage/pending.h"
#include "support/newer.h"

#include <string.h>

#define IS_STANDBY "SELECT pg_is_in_recovery()"

struct cluster {
    struct server *primary, *standby;
    struct proxy *to_primary, *to_standby;
    struct text both; /* the primary itself, since libpq never gets past a proxy that hangs up */
};

static struct text list_of(int first, int second)
{
    return text_of("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres dbname=postgres", first,
                   second);
}

static struct cluster cluster_new(void)
{
    struct cluster cluster = {.primary = server_new()};
    if (cluster.primary->version < 14)
        case_skip("a login does not tell a standby from a primary");
    cluster.standby = server_new_standby(cluster.primary);
    cluster.to_primary = proxy_start(cluster.primary->port);
    cluster.to_standby = proxy_start(cluster.standby->port);
    cluster.both = list_of(cluster.primary->port, proxy_port(cluster.to_standby));
    return cluster;
}

static struct text pinned(struct proxy *proxy)
{
    return text_of("%s hostaddr=127.0.0.1 target_session_attrs=read-write", proxy_conninfo(proxy));
}

TEST(connect_in_an_outage_waits_for_a_primary, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct cluster cluster = cluster_new();
    client_finish(client_connect("%s", cluster.both.text));
    struct proxy *balancer = known_proxy(cluster.primary);
    struct proxy *repointed = known_proxy(cluster.primary);
    proxy_retarget(repointed, cluster.standby->port);
    assert_yields(client_connect("%s", proxy_conninfo(repointed)), IS_STANDBY, "t");

    server_stop(cluster.primary);
    struct connecting *by_list = connecting_start(cluster.both.text);
    struct connecting *by_balancer = connecting_start(proxy_conninfo(balancer));
    connecting_await_retries(by_balancer, balancer);
    proxy_retarget(balancer, cluster.standby->port);
    connecting_await_retries(by_balancer, balancer);
    connecting_await_retries(by_list, cluster.to_standby);
    server_promote(cluster.standby);
    assert_runs(client_of(connecting_end(by_list)), "INSERT INTO t VALUES (1)");
    assert_runs(client_of(connecting_end(by_balancer)), "INSERT INTO t VALUES (2)");
    assert_table(cluster.standby, "1,2");
}

TEST(deadline_gives_the_standby_and_ends_the_outage, BOTH_FACES)
{
    set_policy("TIMEOUT=400ms");
    struct cluster cluster = cluster_new();
    struct text other = text_of("%s sslmode=allow", cluster.both.text);
    struct client *old = client_connect("%s", other.text);
    client_finish(client_connect("%s", cluster.both.text));
    server_stop(cluster.primary);

    int64_t start = now_ms();
    assert_yields(client_connect("%s", cluster.both.text), IS_STANDBY, "t");
    assert_true(now_ms() - start >= 399);
    unsigned before = proxy_counts(cluster.to_standby).connections;
    assert_yields(client_connect("%s", cluster.both.text), IS_STANDBY, "t");
    assert_connections(cluster.to_standby, before + 1);

    start = now_ms();
    assert_true(client_reset(old));
    assert_true(now_ms() - start >= 399);
    assert_yields(old, IS_STANDBY, "t");
}

TEST(read_only_role_is_told_from_a_failover, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct cluster cluster = cluster_new();
    server_query(cluster.primary, "ALTER ROLE tenant SET default_transaction_read_only = on");
    struct text writable = text_of("%s target_session_attrs=read-write", cluster.both.text);
    client_finish(client_connect("%s", writable.text));
    PGconn *conn = try_connect(text_of("%s user=tenant", writable.text).text);
    assert_non_null(strstr(PQerrorMessage(conn), "session is read-only"));
    assert_logged("event=connect_", 0);

    server_stop(cluster.primary);
    struct connecting *newcomer =
        connecting_start(text_of("%s dbname=template1", writable.text).text);
    connecting_await_retries(newcomer, cluster.to_standby);
    server_promote(cluster.standby);
    assert_yields(client_of(connecting_end(newcomer)), IS_STANDBY, "f");
}

TEST(pinned_host_is_not_waited_for_and_its_heal_is_short, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *client = client_connect("%s", pinned(proxy).text);
    assert_runs(client, "SELECT 1");
    proxy_retarget(proxy, 0);
    proxy_cut(proxy);
    PGconn *conn = try_connect(pinned(proxy).text);
    assert_int_equal(PQstatus(conn), CONNECTION_BAD);
    assert_connections(proxy, 2);
    PQfinish(conn);

    int64_t start = now_ms();
    assert_lost(client, "SELECT 1");
    assert_in_range(now_ms() - start, 1999, 20000);
    assert_logged("event=refused reason=host_list hint=PGHEAL_HOSTS", 1);
}

TEST(connect_goes_on_to_the_policys_hosts_of_the_same_cluster, BOTH_FACES)
{
    struct cluster cluster = cluster_new();
    struct proxy *to_stranger = proxy_start(server_new_cluster()->port);
    set_policy(text_of("TIMEOUT=1min HOSTS=127.0.0.1:%d,127.0.0.1:%d", proxy_port(to_stranger),
                       proxy_port(cluster.to_standby))
                   .text);
    struct text conninfo = pinned(cluster.to_primary);
    assert_runs(client_connect("%s", conninfo.text), "SELECT 1");
    server_stop(cluster.primary);
    struct connecting *connecting = connecting_start(conninfo.text);
    connecting_await_retries(connecting, cluster.to_standby);
    server_promote(cluster.standby);
    struct client *client = client_of(connecting_end(connecting));
    assert_string_equal(PQerrorMessage(client->conn), "");
    assert_runs(client, "INSERT INTO t VALUES (1)");
    assert_runs(client_connect("%s", conninfo.text), "INSERT INTO t VALUES (2)");
    proxy_cut(cluster.to_standby);
    assert_yields(client, "TABLE t", "1,2");
    assert_table(cluster.standby, "1,2");
    assert_connections(to_stranger, 1);
}

TEST(random_order_of_hosts_survives_a_heal, BLOCKING)
{
    enum {
        CLIENTS = 30
    };
    require_libpq(16);
    struct proxy *proxies[] = {proxy_start(server_shared()->port),
                               proxy_start(server_shared()->port)};
    struct client *clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        clients[i] = client_connect("%s load_balance_hosts=random",
                                    list_of(proxy_port(proxies[0]), proxy_port(proxies[1])).text);
    proxy_cut(proxies[0]);
    proxy_cut(proxies[1]);
    for (size_t i = 0; i < CLIENTS; i++)
        assert_runs(clients[i], "SELECT 1");
    /* By chance this fails once in seventeen million. */
    assert_in_range(proxy_counts(proxies[0]).open, 2, CLIENTS - 2);
}
