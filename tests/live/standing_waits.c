/* Programs that register the number from PQsocket once, or wait on a copy of it, as Mojo::Pg does.
 */
#include "live/outage/connecting.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

static const struct style {
    const char *name;
    bool copies;
    bool registers;
} styles[] = {
    {"registration", false, true},
    {"copy", true, false},
    {"registered_copy", true, true},
};

struct waiter {
    int socket;
    int epoll; /* or -1 */
};

static struct waiter waiter_open(const struct style *style, const PGconn *conn)
{
    struct waiter waiter = {style->copies ? dup(PQsocket(conn)) : PQsocket(conn),
                            style->registers ? epoll_create1(EPOLL_CLOEXEC) : -1};
    if (style->registers)
        REQUIRE(epoll_ctl(waiter.epoll, EPOLL_CTL_ADD, waiter.socket, &(struct epoll_event){0}) ==
                0);
    return waiter;
}

static bool wakes(struct waiter waiter, short events, int milliseconds)
{
    struct epoll_event event = {.events = (uint32_t)events};
    if (waiter.epoll < 0)
        return poll(&(struct pollfd){waiter.socket, events, 0}, 1, milliseconds) == 1;
    assert_int_equal(epoll_ctl(waiter.epoll, EPOLL_CTL_MOD, waiter.socket, &event), 0);
    return epoll_wait(waiter.epoll, &event, 1, milliseconds) == 1;
}

/* The server is back after a few tries. */
static void end_outage_in_time(struct proxy *proxy, unsigned connections_before)
{
    if (proxy_counts(proxy).connections >= connections_before + 3)
        proxy_retarget(proxy, server_shared()->port);
}

static void assert_answer_wakes(struct waiter waiter, PGconn *conn, struct proxy *proxy)
{
    unsigned before = proxy_counts(proxy).connections;
    do {
        assert_true(wakes(waiter, POLLIN, PATIENCE_MS));
        assert_true(PQconsumeInput(conn));
        end_outage_in_time(proxy, before);
    } while (PQisBusy(conn));
    PGresult *result = PQgetResult(conn);
    assert_string_equal(PQgetvalue(result, 0, 0), "7");
    PQclear(result);
    assert_null(PQgetResult(conn));
    assert_false(wakes(waiter, POLLIN, 0));
}

static void start_outage(struct proxy *proxy)
{
    proxy_retarget(proxy, 0);
    proxy_cut(proxy);
}

TEST_ROWS(waiter_follows_each_heal, BLOCKING, styles)
{
    struct scene scene = scene_after("", "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_int_equal(PQsetnonblocking(conn, 1), 0);
    struct waiter waiter = waiter_open(row, conn);
    int flags = fcntl(waiter.socket, F_GETFD);
    for (int i = 0; i < 2; i++) {
        start_outage(scene.proxy);
        assert_true(PQsendQuery(conn, "SELECT 7"));
        assert_answer_wakes(waiter, conn, scene.proxy);
    }
    assert_int_equal(fcntl(waiter.socket, F_GETFD), flags);
}

TEST_ROWS(waiter_that_comes_during_a_heal_follows_it, BLOCKING, styles)
{
    struct scene scene = scene_after("", "SELECT 1");
    PGconn *conn = scene.client->conn;
    assert_int_equal(PQsetnonblocking(conn, 1), 0);
    assert_true(PQsocket(conn) >= 0);
    start_outage(scene.proxy);
    assert_true(PQsendQuery(conn, "SELECT 7") && PQconsumeInput(conn));
    assert_answer_wakes(waiter_open(row, conn), conn, scene.proxy);
}

TEST_ROWS(waiter_follows_a_heal_after_a_reported_loss, BLOCKING, styles)
{
    struct scene scene = scene_after("", "SELECT 1");
    PGconn *conn = scene.client->conn;
    struct waiter waiter = waiter_open(row, conn);
    proxy_lose_reply(scene.proxy, MARK);
    assert_lost(scene.client, "INSERT INTO t VALUES (7) " MARK);
    assert_true(PQsendQuery(conn, "TABLE t"));
    assert_answer_wakes(waiter, conn, scene.proxy);
}

static bool poll_to_the_end(struct waiter waiter, PGconn *conn, struct proxy *proxy,
                            PostgresPollingStatusType (*step)(PGconn *))
{
    unsigned before = proxy ? proxy_counts(proxy).connections : 0;
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    while (status != PGRES_POLLING_OK && status != PGRES_POLLING_FAILED) {
        assert_true(wakes(waiter, status == PGRES_POLLING_READING ? POLLIN : POLLOUT, PATIENCE_MS));
        status = step(conn);
        if (proxy)
            end_outage_in_time(proxy, before);
    }
    return status == PGRES_POLLING_OK;
}

static void assert_goes_on(struct waiter waiter, PGconn *conn, struct proxy *proxy)
{
    for (int i = 0; i < 2; i++) {
        assert_true(PQsendQuery(conn, "SELECT 7"));
        assert_answer_wakes(waiter, conn, proxy);
        proxy_cut(proxy);
    }
    PQfinish(conn);
}

/* The second connect joins the first, and makes no try of its own. */
TEST_ROWS(waiter_follows_a_connect_that_waits, BLOCKING, styles)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    for (int has_company = 0; has_company < 2; has_company++) {
        start_outage(proxy);
        struct connecting *other = has_company ? connecting_start(proxy_conninfo(proxy)) : NULL;
        if (other)
            connecting_await_retries(other, proxy);
        PGconn *conn = PQconnectStart(proxy_conninfo(proxy));
        struct waiter waiter = waiter_open(row, conn);
        assert_true(poll_to_the_end(waiter, conn, proxy, PQconnectPoll));
        if (other)
            PQfinish(connecting_end(other));
        assert_goes_on(waiter, conn, proxy);
    }
}

TEST_ROWS(waiter_follows_a_reset_that_waits, BLOCKING, styles)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    PGconn *conn = scene.client->conn;
    start_outage(scene.proxy);
    assert_true(PQresetStart(conn));
    struct waiter waiter = waiter_open(row, conn);
    assert_true(poll_to_the_end(waiter, conn, scene.proxy, PQresetPoll));
    assert_goes_on(waiter, conn, scene.proxy);
}

TEST_ROWS(waiter_learns_that_a_connect_has_given_up, BLOCKING, styles)
{
    set_policy("TIMEOUT=50ms CONNECT=always");
    PGconn *conn =
        PQconnectStart(text_of("%s port=%d", server_shared()->conninfo, port_reserve()).text);
    int number = PQsocket(conn);
    assert_false(poll_to_the_end(waiter_open(row, conn), conn, NULL, PQconnectPoll));
    assert_int_equal(PQstatus(conn), CONNECTION_BAD);
    PQfinish(conn);
    assert_int_equal(fcntl(number, F_GETFD), -1);
}

static void use_up_descriptors(int below, rlim_t limit)
{
    struct rlimit limits;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limits) == 0);
    limits.rlim_cur = limit;
    if (setrlimit(RLIMIT_NOFILE, &limits) != 0)
        case_skip("what needs a higher limit on descriptors");
    for (int number = 0; number >= 0 && number < below;)
        number = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

/* It registers each number that it is given, and leaves that in place during the next poll. */
static PostgresPollingStatusType poll_by_number(PGconn *conn, PostgresPollingStatusType status,
                                                PostgresPollingStatusType (*step)(PGconn *))
{
    struct waiter waiter = waiter_open(&styles[0], conn);
    assert_true(wakes(waiter, status == PGRES_POLLING_READING ? POLLIN : POLLOUT, PATIENCE_MS));
    status = step(conn);
    close(waiter.epoll);
    return status;
}

TEST(reset_gets_past_a_dead_host_where_descriptors_are_scarce, BLOCKING)
{
    struct server *server = server_shared();
    struct proxy *first = proxy_start(server->port);
    struct client *client = client_connect("%s host=127.0.0.1,127.0.0.1 port=%d,%d sslmode=disable",
                                           server->conninfo, proxy_port(first), server->port);
    proxy_arm(first, (struct fault){TO_CLIENT, HOLD, .type = 'R', .during_login = true});
    use_up_descriptors(100, 128);
    assert_true(PQresetStart(client->conn));
    PostgresPollingStatusType status =
        poll_by_number(client->conn, PGRES_POLLING_WRITING, PQresetPoll);
    AWAIT(proxy_counts(first).held > 0);
    proxy_cut(first);
    while (status != PGRES_POLLING_OK && status != PGRES_POLLING_FAILED)
        status = poll_by_number(client->conn, status, PQresetPoll);
    assert_int_equal(status, PGRES_POLLING_OK);
}

/* With so many descriptors, the retry shows libpq's own socket, as one that is still dialing does.
 */
TEST(waiter_that_first_registers_during_a_retry_wakes_for_the_server, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_retarget(proxy, refuser_start("57P03", "wait"));
    use_up_descriptors(FD_SETSIZE / 8 * 7, 2UL * FD_SETSIZE - 1);
    unsigned before = proxy_counts(proxy).connections;
    proxy_arm(proxy, (struct fault){TO_CLIENT, HOLD, .type = 'R', .during_login = true});
    PGconn *conn = PQconnectStart(
        text_of("%s sslmode=disable gssencmode=disable", proxy_conninfo(proxy)).text);
    assert_true(wakes((struct waiter){PQsocket(conn), -1}, POLLOUT, PATIENCE_MS));
    while (PQconnectPoll(conn) == PGRES_POLLING_WRITING)
        continue;
    assert_true(wakes((struct waiter){PQsocket(conn), -1}, POLLIN, PATIENCE_MS));
    proxy_retarget(proxy, server_shared()->port);
    assert_int_equal(PQconnectPoll(conn), PGRES_POLLING_READING);
    AWAIT(proxy_counts(proxy).held > 0);
    struct waiter waiter = waiter_open(&styles[0], conn);
    PostgresPollingStatusType status = PQconnectPoll(conn);
    proxy_release(proxy);
    while (status == PGRES_POLLING_READING) {
        assert_true(wakes(waiter, POLLIN, PATIENCE_MS));
        status = PQconnectPoll(conn);
    }
    assert_int_equal(status, PGRES_POLLING_OK);
    assert_connections(proxy, before + 2);
    PQfinish(conn);
}
