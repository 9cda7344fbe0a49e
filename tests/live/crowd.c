/* A thousand connections of one process wait for a server, each on a thread or all in one event
 * loop. They reach it through PgBouncer, or with CROWD_LONG=1 get a backend each. */
#include "live/outage/connecting.h"
#include "support/pooler.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    CROWD = 1000,
    PROBES_OF_ONE = 12,
};

enum errand {
    ERRAND_CONNECT,
    ERRAND_RESET,
    ERRAND_WRITE,
};

struct crowd {
    enum errand errand;
    struct proxy *proxy;
    size_t size;
    PGconn *conns[CROWD];
    struct pollfd awaited[CROWD];
    struct task *tasks[CROWD];
    atomic_size_t claimed, started, ended, succeeded;
};

#define WRITE "INSERT INTO t VALUES (1)"

static void end_errand(struct crowd *crowd, bool has_succeeded)
{
    crowd->succeeded += has_succeeded;
    crowd->ended++;
}

static bool is_written(PGresult *result)
{
    bool is_ok = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return is_ok;
}

static void run_blocking(void *argument)
{
    struct crowd *crowd = argument;
    PGconn **conn = &crowd->conns[crowd->claimed++];
    crowd->started++;
    if (crowd->errand == ERRAND_CONNECT)
        *conn = PQconnectdb(proxy_conninfo(crowd->proxy));
    else if (crowd->errand == ERRAND_RESET)
        PQreset(*conn);
    end_errand(crowd, crowd->errand == ERRAND_WRITE ? is_written(PQexec(*conn, WRITE))
                                                    : PQstatus(*conn) == CONNECTION_OK);
}

static struct pollfd start_polled(struct crowd *crowd, PGconn **conn)
{
    crowd->started++;
    if (crowd->errand == ERRAND_WRITE) {
        int socket = PQsocket(*conn);
        REQUIRE(PQsetnonblocking(*conn, 1) == 0 && PQsendQuery(*conn, WRITE));
        return (struct pollfd){socket, POLLIN, 0};
    }
    if (crowd->errand == ERRAND_CONNECT)
        *conn = PQconnectStart(proxy_conninfo(crowd->proxy));
    else
        REQUIRE(PQresetStart(*conn));
    REQUIRE(PQstatus(*conn) != CONNECTION_BAD);
    return (struct pollfd){PQsocket(*conn), POLLOUT, 0};
}

static struct pollfd advance(struct crowd *crowd, PGconn *conn, struct pollfd awaited)
{
    if (crowd->errand == ERRAND_WRITE) {
        if (PQconsumeInput(conn) && PQisBusy(conn))
            return awaited;
        end_errand(crowd, is_written(PQgetResult(conn)));
        return (struct pollfd){.fd = -1};
    }
    PostgresPollingStatusType status =
        crowd->errand == ERRAND_CONNECT ? PQconnectPoll(conn) : PQresetPoll(conn);
    if (status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING)
        return (struct pollfd){PQsocket(conn), status == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                               0};
    end_errand(crowd, status == PGRES_POLLING_OK);
    return (struct pollfd){.fd = -1};
}

static void run_loop(void *argument)
{
    struct crowd *crowd = argument;
    for (size_t i = 0; i < crowd->size; i++)
        crowd->awaited[i] = start_polled(crowd, &crowd->conns[i]);
    while (crowd->ended < crowd->size) {
        REQUIRE(poll(crowd->awaited, crowd->size, PATIENCE_MS) > 0);
        for (size_t i = 0; i < crowd->size; i++)
            if (crowd->awaited[i].revents)
                crowd->awaited[i] = advance(crowd, crowd->conns[i], crowd->awaited[i]);
    }
}

static struct crowd *gather(enum errand errand, struct proxy *proxy, size_t size)
{
    struct crowd *crowd = allocate_for_good(sizeof *crowd);
    *crowd = (struct crowd){errand, proxy, .size = size};
    for (size_t i = 0; i < size && errand != ERRAND_CONNECT; i++) {
        crowd->conns[i] = PQconnectdb(proxy_conninfo(proxy));
        REQUIRE(is_written(PQexec(crowd->conns[i], "DELETE FROM t WHERE false")));
    }
    return crowd;
}

static void set_off(struct crowd *crowd)
{
    for (size_t i = 0; i < (client_face == BLOCKING ? crowd->size : 1); i++)
        crowd->tasks[i] = task_start(client_face == BLOCKING ? run_blocking : run_loop, crowd);
    AWAIT(crowd->started == crowd->size);
}

static void await_end(struct crowd *crowd)
{
    for (size_t i = 0; i < crowd->size && crowd->tasks[i]; i++)
        task_join(crowd->tasks[i]);
}

static unsigned attempts(struct proxy *proxy)
{
    return proxy_counts(proxy).connections;
}

static void go_down(struct proxy *proxy, int port)
{
    proxy_retarget(proxy, port);
    proxy_cut(proxy);
}

static void make_room_in_process(void)
{
    /* Negotiation would take most of the CPU. */
    setenv("PGGSSENCMODE", "disable", 1);
    setenv("PGSSLMODE", "disable", 1);
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
}

/* Returns the port. */
static int make_room(struct server **server)
{
    make_room_in_process();
    *server = getenv("CROWD_LONG") ? server_new() : server_shared();
    if (!getenv("CROWD_LONG"))
        return pooler_new(*server, "transaction",
                          "max_client_conn = 3000\nlisten_backlog = 2000\ndefault_pool_size = 4\n"
                          "log_connections = 0\nlog_disconnections = 0")
            ->port;
    server_configure(*server, "max_connections = 1100");
    server_restart(*server);
    return (*server)->port;
}

static const struct {
    const char *name;
    enum errand errand;
} errands[] = {
    {"connects", ERRAND_CONNECT},
    {"resets", ERRAND_RESET},
    {"heals", ERRAND_WRITE},
};

TEST_ROWS(thousand_try_no_more_than_one_and_all_get_through, BOTH_FACES, errands)
{
    /* Under a sanitizer, and beside other tests, a thousand heals can take over a minute. */
    case_allow_seconds(600);
    set_policy(getenv("CROWD_LONG") ? "TIMEOUT=10s" : "TIMEOUT=5min");
    if (row->errand == ERRAND_WRITE && client_face == ASYNC && !getenv("CROWD_LONG"))
        case_skip("a thousand heals in one event loop, which CROWD_LONG=1 runs");
    struct server *server;
    int port = make_room(&server);
    struct proxy *shared = proxy_start(port), *apart = proxy_start(port);
    client_finish(client_connect("%s", proxy_conninfo(shared)));
    client_finish(client_connect("%s", proxy_conninfo(apart)));
    struct crowd *first = gather(row->errand, shared, 1), *loner = gather(row->errand, apart, 1);
    struct crowd *crowd = gather(row->errand, shared, CROWD);
    go_down(shared, 0);
    go_down(apart, 0);

    unsigned by_all = attempts(shared), by_one = attempts(apart);
    set_off(first);
    set_off(loner);
    AWAIT(attempts(shared) >= by_all + 2);
    set_off(crowd);
    unsigned enough = attempts(apart) + PROBES_OF_ONE;
    AWAIT(attempts(apart) >= enough);
    by_all = attempts(shared) - by_all;
    by_one = attempts(apart) - by_one;
    assert_int_equal(crowd->ended, 0);

    proxy_retarget(shared, port);
    proxy_retarget(apart, port);
    int64_t back_at = now_ms();
    await_end(crowd);
    printf("%d tried %u times while one tried %u times; %zu got through in %jd ms\n", CROWD, by_all,
           by_one, crowd->succeeded, (intmax_t)(now_ms() - back_at));
    await_end(first);
    await_end(loner);
    /* The pauses are random, and either may be starved for a while. */
    assert_in_range(by_all, 2, 2 * by_one);
    assert_int_equal(crowd->succeeded + first->succeeded + loner->succeeded, CROWD + 2);
    assert_server(server, "SELECT count(*) FROM t", row->errand == ERRAND_WRITE ? "1002" : "0");
}

TEST(thousand_that_never_tried_fail_with_the_error_that_libpq_gave_another, BOTH_FACES)
{
    make_room_in_process();
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = proxy_start(refuser_start("57P03", "the database system is starting up"));
    struct connecting *first = connecting_start(proxy_conninfo(proxy));
    connecting_await_retries(first, proxy);
    /* Their own timeout ends no other wait, however slowly they start. */
    setenv("PGCONNECT_TIMEOUT", "1", 1);
    unsigned before = attempts(proxy);
    int64_t start = now_ms();
    struct crowd *crowd = gather(ERRAND_CONNECT, proxy, CROWD);
    set_off(crowd);
    await_end(crowd);
    assert_in_range(attempts(proxy) - before, 0, 5 + (now_ms() - start) / 25);
    assert_int_equal(crowd->succeeded, 0);
    assert_logged("event=connect_failed reason=timeout", CROWD);
    for (size_t i = 0; i < CROWD; i++) {
        const char *message = PQerrorMessage(crowd->conns[i]);
        if (!strstr(message, "FATAL:  the database system is starting up\n"))
            FAIL("it says: %s", message);
    }
    proxy_retarget(proxy, server_shared()->port);
    client_of(connecting_end(first));
}
