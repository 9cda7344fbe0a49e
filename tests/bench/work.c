#include "bench/work.h"

#include "bench/clock.h"
#include "bench/statistics.h"
#include "support/check.h"
#include "support/newer.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HOT_ROWS = 1000, /* few enough to stay in cache, so that the server hides no overhead */
    WARM_UP = 4,     /* untimed, while caches refill after another worker's turn */
    TIMED = 7,       /* the shorter the turns, the less the machine changes between them */
    COLD_TURN = 60,
    CHEAP_CALLS = 20000,
    SETTINGS = 20,
    CUSTOM_SETTINGS = 15,
    KEY_SIZE = 16,
    SQL_SIZE = 128
};

#define SELECT "SELECT abalance FROM pgbench_accounts WHERE aid = "
#define UPDATE "UPDATE counters SET total = total + 1 WHERE id = "

static void expect(PGconn *conn, PGresult *result, int rows)
{
    if (PQresultStatus(result) == PGRES_FATAL_ERROR || PQntuples(result) != rows)
        FAIL("expected %d rows, got %d: %s", rows, PQntuples(result), PQerrorMessage(conn));
    PQclear(result);
}

static bool succeeds(PGconn *conn, const char *sql)
{
    PGresult *result = PQexec(conn, sql);
    bool succeeded = PQresultStatus(result) != PGRES_FATAL_ERROR;
    PQclear(result);
    return succeeded;
}

static void run(PGconn *conn, const char *sql)
{
    expect(conn, PQexec(conn, sql), 0);
}

static void run_with_key(PGconn *conn, const char *sql, int rows)
{
    char text[SQL_SIZE];
    snprintf(text, sizeof text, "%s%ld", sql, 1 + random() % HOT_ROWS);
    expect(conn, PQexec(conn, text), rows);
}

static const char *const *key_parameter(void)
{
    static char key[KEY_SIZE];
    static const char *const parameters[] = {key};
    snprintf(key, sizeof key, "%ld", 1 + random() % HOT_ROWS);
    return parameters;
}

static PGconn *connect_and_use(const char *conninfo)
{
    PGconn *conn = PQconnectdb(conninfo);
    run_with_key(conn, SELECT, 1);
    return conn;
}

static void open_one(struct session *session)
{
    session->conn = connect_and_use(session->conninfo);
    expect(session->conn, PQprepare(session->conn, "select", SELECT "$1", 0, NULL), 0);
}

static void select_simple(struct session *session)
{
    run_with_key(session->conn, SELECT, 1);
}

static void select_with_function(struct session *session)
{
    run_with_key(session->conn, "SELECT abs(abalance) FROM pgbench_accounts WHERE aid = ", 1);
}

static void select_prepared(struct session *session)
{
    PGconn *conn = session->conn;
    expect(conn, PQexecPrepared(conn, "select", 1, key_parameter(), NULL, NULL, 0), 1);
}

static PGresult *await_result(PGconn *conn)
{
    while (PQisBusy(conn)) {
        struct pollfd input = {.fd = PQsocket(conn), .events = POLLIN};
        REQUIRE(poll(&input, 1, PATIENCE_MS) == 1 && PQconsumeInput(conn));
    }
    return PQgetResult(conn);
}

static void select_async(struct session *session)
{
    PGconn *conn = session->conn;
    REQUIRE(PQsendQueryPrepared(conn, "select", 1, key_parameter(), NULL, NULL, 0));
    expect(conn, await_result(conn), 1);
    REQUIRE(await_result(conn) == NULL);
}

static void update_standalone(struct session *session)
{
    run_with_key(session->conn, UPDATE, 0);
}

static void update_in_transaction(struct session *session)
{
    run(session->conn, "BEGIN");
    run_with_key(session->conn, SELECT, 1);
    run_with_key(session->conn, UPDATE, 0);
    run(session->conn, "COMMIT");
}

static double time_each(struct session *session, void (*step)(struct session *))
{
    double times[WARM_UP + TIMED];
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        double start = now_ns();
        if (session->ping)
            run(session->conn, "");
        step(session);
        times[i] = now_ns() - start;
    }
    return median(times + WARM_UP, TIMED);
}

/* Counts the whole turn, with the statements that fill the caches again. */
static double time_turn(struct session *session, void (*step)(struct session *))
{
    double start = now_ns();
    for (size_t i = 0; i < COLD_TURN; i++)
        step(session);
    return (now_ns() - start) / COLD_TURN;
}

/* A session with a size is one of a cold row. */
#define TIMERS(name, step)                                                                         \
    static double time_##name(struct session *session)                                             \
    {                                                                                              \
        return session->size ? time_turn(session, step) : time_each(session, step);                \
    }
TIMERS(simple, select_simple)
TIMERS(function, select_with_function)
TIMERS(prepared, select_prepared)
TIMERS(async, select_async)
TIMERS(write, update_standalone)
TIMERS(transaction, update_in_transaction)

static void connect_once(struct session *session)
{
    PQfinish(connect_and_use(session->conninfo));
}

static double time_connect(struct session *session)
{
    return time_each(session, connect_once);
}

static void open_with_settings(struct session *session, size_t custom_count)
{
    static const char *const built_in[SETTINGS] = {
        "search_path = public, pg_catalog",
        "TIME ZONE 'Europe/Oslo'",
        "statement_timeout = '1min'",
        "work_mem = '8MB'",
        "application_name = 'bench'",
        "lock_timeout = '10s'",
        "idle_in_transaction_session_timeout = '5min'",
        "client_min_messages = warning",
        "IntervalStyle = iso_8601",
        "DateStyle = 'ISO, DMY'",
        "extra_float_digits = 3",
        "bytea_output = escape",
        "jit = off",
        "random_page_cost = 1.1",
        "effective_cache_size = '1GB'",
        "maintenance_work_mem = '32MB'",
        "temp_buffers = '16MB'",
        "synchronous_commit = local",
        "max_parallel_workers_per_gather = 0",
        "join_collapse_limit = 12",
    };
    open_one(session);
    PGconn *conn = session->conn;
    for (size_t i = 0; i < SETTINGS; i++)
        run(conn, (i < SETTINGS - custom_count ? text_of("SET %s", built_in[i])
                                               : text_of("SET app.s%zu = %zu", i, i))
                      .text);
    for (unsigned i = 1; i < session->size; i++) {
        struct text sql = text_of(SELECT "$1 + %u", i);
        expect(conn, PQprepare(conn, text_of("s%u", i).text, sql.text, 0, NULL), 0);
    }
}

static void open_rich_session(struct session *session)
{
    open_with_settings(session, CUSTOM_SETTINGS);
}

static void open_with_built_in_settings(struct session *session)
{
    open_with_settings(session, 0);
}

/* Returns once the backend's process is gone, so that its exit is not timed. */
static void lose_backend(struct session *session)
{
    /* Found by its last query, since a pooler makes up the number that PQbackendPID gives. */
    struct text mark = text_of("-- worker %d", getpid());
    struct text terminate =
        text_of("SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = '%s'",
                mark.text);
    run(session->conn, mark.text);
    PGconn *administrator = PQconnectdb(session->direct_conninfo);
    pid_t own = PQbackendPID(administrator);
    PGresult *result = PQexec(administrator, terminate.text);
    REQUIRE(PQntuples(result) == 1);
    pid_t backend = (pid_t)strtol(PQgetvalue(result, 0, 0), NULL, 10);
    PQclear(result);
    PQfinish(administrator);
    AWAIT(kill(backend, 0) != 0 && errno == ESRCH && kill(own, 0) != 0 && errno == ESRCH);
}

static double time_heal(struct session *session)
{
    lose_backend(session);
    double start = now_ns();
    select_prepared(session);
    return now_ns() - start;
}

/* A heal must then read the catalog, to learn whether the function left any state. */
static double time_heal_after_function(struct session *session)
{
    expect(session->conn, PQexec(session->conn, "SELECT lower('A')"), 1);
    return time_heal(session);
}

/* The least that a program could do for itself: it restores nothing, and prepares nothing. */
static double time_reconnect(struct session *session)
{
    PGconn *conn = session->conn;
    lose_backend(session);
    double start = now_ns();
    if (session->ping)
        REQUIRE(!succeeds(conn, ""));
    PQreset(conn);
    expect(conn, PQexecParams(conn, SELECT "$1", 1, NULL, key_parameter(), NULL, NULL, 0), 1);
    return now_ns() - start;
}

static double moment_of_result(struct session *session)
{
    select_simple(session);
    return now_ns();
}

static double moment_of_result_by_retrying(struct session *session)
{
    PGconn *conn = session->conn;
    while ((session->ping && !succeeds(conn, "")) || !succeeds(conn, SELECT "1")) {
        sleep_ms(RETRY_PAUSE_MS);
        PQreset(conn);
    }
    return now_ns();
}

static double heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double weigh_connection(struct session *session)
{
    double before = heap_in_use();
    for (unsigned i = 0; i < session->size; i++)
        connect_and_use(session->crowd_conninfo);
    return (heap_in_use() - before) / session->size;
}

/* Only ten are timed, whatever the crowd, so libpq's own cache misses stay the same. They are
 * opened evenly among the rest, so that no order of look-up favours them. */
static void open_crowd(struct session *session)
{
    for (size_t i = 0; i < BUSY_CONNECTIONS; i++) {
        session->busy[i] = connect_and_use(session->conninfo);
        for (unsigned idle = 1; idle < session->size / BUSY_CONNECTIONS; idle++)
            connect_and_use(session->crowd_conninfo);
    }
}

static double time_crowd_statement(struct session *session)
{
    static size_t next;
    session->conn = session->busy[next++ % BUSY_CONNECTIONS];
    return time_each(session, select_simple);
}

static double time_crowd_call(struct session *session)
{
    double start = now_ns();
    for (size_t i = 0; i < CHEAP_CALLS; i++)
        REQUIRE(PQtransactionStatus(session->busy[i % BUSY_CONNECTIONS]) == PQTRANS_IDLE);
    return (now_ns() - start) / CHEAP_CALLS;
}

static void fill_pipeline(struct session *session)
{
    PGconn *conn = session->conn;
    REQUIRE(PQenterPipelineMode(conn));
    for (unsigned i = 0; i < session->size; i++)
        REQUIRE(PQsendQueryPrepared(conn, "select", 1, key_parameter(), NULL, NULL, 0));
    REQUIRE(PQpipelineSync(conn));
}

static void empty_pipeline(struct session *session)
{
    PGconn *conn = session->conn;
    for (unsigned i = 0; i < session->size; i++) {
        expect(conn, PQgetResult(conn), 1);
        REQUIRE(PQgetResult(conn) == NULL);
    }
    expect(conn, PQgetResult(conn), 0);
    REQUIRE(PQexitPipelineMode(conn));
}

static double time_pipelined_request(struct session *session)
{
    double start = now_ns();
    fill_pipeline(session);
    empty_pipeline(session);
    return (now_ns() - start) / session->size;
}

static double weigh_pipelined_request(struct session *session)
{
    /* libpq keeps its buffers and its queue for the next turn. */
    static double before;
    if (before == 0)
        before = heap_in_use();
    fill_pipeline(session);
    double grown = heap_in_use() - before;
    empty_pipeline(session);
    return grown / session->size;
}

static double time_listed_statement(struct session *session)
{
    lose_backend(session);
    double start = now_ns();
    expect(session->conn, PQexec(session->conn, "SELECT FROM pg_prepared_statements"),
           (int)session->size);
    return (now_ns() - start) / session->size;
}

static const struct work works[] = {
    {"simple", open_one, time_simple},
    {"function", open_one, time_function},
    {"prepared", open_one, time_prepared},
    {"async", open_one, time_async},
    {"write", open_one, time_write},
    {"transaction", open_one, time_transaction},
    {"cold-simple", open_rich_session, time_simple},
    {"cold-prepared", open_rich_session, time_prepared},
    {"cold-async", open_rich_session, time_async},
    {"cold-write", open_rich_session, time_write},
    {"cold-transaction", open_rich_session, time_transaction},
    {"connect", open_one, time_connect},
    {"heal", open_rich_session, time_heal},
    {"heal-built-in", open_with_built_in_settings, time_heal},
    {"heal-after-function", open_rich_session, time_heal_after_function},
    {"reconnect", open_one, time_reconnect},
    {"moment", open_one, moment_of_result},
    {"moment-by-retrying", open_one, moment_of_result_by_retrying},
    {"memory", open_one, weigh_connection},
    {"crowd-statement", open_crowd, time_crowd_statement},
    {"crowd-call", open_crowd, time_crowd_call},
    {"pipeline", open_one, time_pipelined_request},
    {"pipeline-memory", open_one, weigh_pipelined_request},
    {"listing", open_rich_session, time_listed_statement},
};

const struct work *work_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(works); i++)
        if (strcmp(works[i].name, name) == 0)
            return &works[i];
    FAIL("no such work: %s", name);
}
