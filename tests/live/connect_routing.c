/* What one connect has learnt about a host must not mislead another. */
#include "live/outage/connecting.h"
#include "support/pooler.h"

#include <poll.h>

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

/* As a program does that has a timeout of its own, and does not tell libpq of it. */
static bool is_up_in_time(PGconn *conn, PostgresPollingStatusType (*advance)(PGconn *))
{
    int64_t deadline = now_ms() + 500;
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    while (status != PGRES_POLLING_OK && status != PGRES_POLLING_FAILED && now_ms() < deadline) {
        short events = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;
        if (poll(&(struct pollfd){PQsocket(conn), events, 0}, 1, 10) > 0)
            status = advance(conn);
    }
    return status == PGRES_POLLING_OK;
}

static bool connects_in_time(const char *conninfo)
{
    PGconn *conn = PQconnectStart(conninfo);
    bool is_up = is_up_in_time(conn, PQconnectPoll);
    PQfinish(conn);
    return is_up;
}

TEST(program_that_never_waits_for_the_deadline_gets_the_standby_too, BLOCKING)
{
    set_policy("TIMEOUT=1s");
    struct server *primary = server_new();
    struct text both = text_of("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres dbname=postgres",
                               primary->port, server_new_standby(primary)->port);
    client_finish(client_connect("%s", both.text));
    PGconn *old = client_connect("%s sslmode=allow", both.text)->conn;
    server_stop(primary);
    AWAIT(connects_in_time(both.text));
    AWAIT(PQresetStart(old) && is_up_in_time(old, PQresetPoll));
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

TEST(outage_elsewhere_leaves_the_first_try_as_it_is, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *down = known_proxy(server_shared());
    struct proxy *well = proxy_start(server_shared()->port), *unknown = proxy_start(0);
    PGconn *before = try_connect(proxy_conninfo(unknown));
    proxy_retarget(down, 0);
    struct connecting *waiter = connecting_start(proxy_conninfo(down));
    connecting_await_retries(waiter, down);

    PGconn *during = try_connect(proxy_conninfo(unknown));
    assert_string_equal(PQerrorMessage(during), PQerrorMessage(before));
    assert_connections(unknown, 2);
    struct client *client = client_of(try_connect(proxy_conninfo(well)));
    assert_string_equal(PQerrorMessage(client->conn), "");
    assert_runs(client, "SELECT 1");
    assert_connections(well, 1);
    assert_fails(text_of("%s sslmode=none", proxy_conninfo(down)).text);
    assert_fails(text_of("%s replication=database", proxy_conninfo(down)).text);
    assert_logged("event=connect_", 0);
    proxy_retarget(down, server_shared()->port);
    client_of(connecting_end(waiter));
}

TEST(connection_that_fails_for_its_own_reason_holds_up_no_other, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .text = "unlucky", .during_login = true,
                                    .times = 1000000, .may_miss = true});
    struct connecting *unlucky =
        connecting_start(text_of("%s application_name=unlucky", proxy_conninfo(proxy)).text);
    connecting_await_retries(unlucky, proxy);
    int64_t start = now_ms();
    client_of(try_connect(proxy_conninfo(proxy)));
    assert_true(now_ms() - start < PROMPTLY_MS);
    proxy_disarm(proxy);
    client_of(connecting_end(unlucky));
}

TEST(read_only_role_fails_at_once_where_a_writable_session_is_demanded, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct server *server = server_shared();
    server_query(server, "DROP ROLE IF EXISTS reader");
    server_query(server, "CREATE ROLE reader LOGIN");
    server_query(server, "ALTER ROLE reader SET default_transaction_read_only = on");
    struct text one = text_of("%s target_session_attrs=read-write", server->conninfo);
    struct text two = text_of("%s host=127.0.0.1,127.0.0.1", one.text);
    const char *conninfos[] = {one.text, two.text};
    for (size_t i = 0; i < COUNT_OF(conninfos); i++) {
        client_finish(client_connect("%s", conninfos[i]));
        assert_fails(text_of("%s user=reader", conninfos[i]).text);
    }
    assert_logged("event=connect_", 0);
}
