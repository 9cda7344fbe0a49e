/* loops KIND PORT   libpq in an event loop. See ../loops.c for what it reads and prints. */
#include "drivers/programs/loop_kinds.h"

#include <err.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    HURRY_MS = 200,
    FOREVER_MS = 3600000
};

static const struct loop_kind *loop;
static char conninfo[128];
static PGconn *conn;
static int socket_number, socket_events;
static enum {
    IDLE,
    CONNECTING,
    RUNNING
} state;
static bool has_failed;
static long deadline_ms;

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void watch(int events)
{
    if (events != socket_events)
        loop->watch(socket_number, events);
    socket_events = events;
}

static void finish_task(const char *reply)
{
    state = IDLE;
    deadline_ms = 0;
    if (has_failed)
        fputs(PQerrorMessage(conn), stderr);
    has_failed = false;
    puts(reply);
}

static void disconnect(void)
{
    watch(0);
    PQfinish(conn);
    conn = NULL;
}

/* The descriptor may change at each step of a connect, and never afterwards. */
static void await_step(PostgresPollingStatusType status)
{
    if (status == PGRES_POLLING_FAILED)
        errx(1, "%s", PQerrorMessage(conn));
    socket_number = PQsocket(conn);
    watch(status == PGRES_POLLING_WRITING ? POLLOUT : POLLIN);
    if (status == PGRES_POLLING_OK) {
        PQsetnonblocking(conn, 1);
        finish_task("ok");
    }
}

static void start_connect(void)
{
    disconnect();
    conn = PQconnectStart(conninfo);
    state = CONNECTING;
    await_step(PQstatus(conn) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING);
}

static void advance_statement(void)
{
    int unsent = PQflush(conn);
    watch(unsent > 0 ? POLLIN | POLLOUT : POLLIN);
    while (state == RUNNING && unsent <= 0 && !PQisBusy(conn)) {
        PGresult *result = PQgetResult(conn);
        if (!result)
            finish_task(has_failed ? "error" : "ok");
        has_failed |= result && PQresultStatus(result) == PGRES_FATAL_ERROR;
        PQclear(result);
    }
}

static void on_socket(void)
{
    if (state == CONNECTING) {
        watch(0);
        await_step(PQconnectPoll(conn));
    } else if (PQconsumeInput(conn)) {
        advance_statement();
    } else {
        errx(1, "%s", PQerrorMessage(conn));
    }
}

static void start_statement(const char *sql)
{
    has_failed = !PQsendQuery(conn, sql);
    state = RUNNING;
    advance_statement();
}

/* False at the end of the input. */
static bool on_input(void)
{
    static char *line;
    static size_t size;
    if (getline(&line, &size, stdin) < 0)
        return false;
    if (strcmp(line, "ping\n") == 0) {
        puts("pong");
    } else if (strcmp(line, "connect\n") == 0) {
        start_connect();
    } else if (strncmp(line, "hurry ", 6) == 0) {
        deadline_ms = now_ms() + HURRY_MS;
        start_statement(line + 6);
    } else {
        start_statement(line);
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !(loop = loop_kind_named(argv[1])))
        errx(2, "usage: loops KIND PORT");
    snprintf(conninfo, sizeof conninfo, "host=127.0.0.1 user=postgres port=%s", argv[2]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    loop->open();
    for (;;) {
        long left = deadline_ms ? deadline_ms - now_ms() : FOREVER_MS;
        if (left <= 0) {
            disconnect();
            finish_task("timeout");
            continue;
        }
        struct ready ready = loop->wait((int)left);
        if (ready.socket)
            on_socket();
        if (ready.input && !on_input())
            break;
    }
    disconnect();
    return 0;
}
