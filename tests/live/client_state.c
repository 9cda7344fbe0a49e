/* What the program set on its side of the connection is carried over a heal. */
#include "live/outage/pending.h"
#include "support/newer.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define RAISE_NOTICE "DO $$BEGIN RAISE NOTICE 'real'; END$$"

static void heal(struct scene scene)
{
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
}

TEST(encoding_and_nonblocking_mode_are_carried_over, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    PGconn *conn = scene.client->conn;
    assert_int_equal(PQsetClientEncoding(conn, "LATIN1"), 0);
    heal(scene);
    assert_string_equal(pg_encoding_to_char(PQclientEncoding(conn)), "LATIN1");
    assert_yields(scene.client, "SELECT chr(233)", "\xe9");
    assert_int_equal(PQisnonblocking(conn), client_face == ASYNC);

    scene_terminate(scene);
    assert_int_equal(PQsetClientEncoding(conn, "UTF8"), 0);
    assert_yields(scene.client, "SELECT chr(233)", "\xc3\xa9");
}

TEST(verbosity_and_context_visibility_are_carried_over, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    PQsetErrorVerbosity(scene.client->conn, PQERRORS_VERBOSE);
    PQsetErrorContextVisibility(scene.client->conn, PQSHOW_CONTEXT_NEVER);
    heal(scene);
    struct reply reply = client_query(scene.client, "DO $$BEGIN RAISE 'x'; END$$");
    assert_non_null(strstr(reply.message.text, "LOCATION:"));
    assert_null(strstr(reply.message.text, "CONTEXT:"));
    assert_int_equal(PQsetErrorVerbosity(scene.client->conn, PQERRORS_TERSE), PQERRORS_VERBOSE);
}

TEST(trace_goes_on_until_it_is_stopped, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    char *trace;
    size_t size;
    FILE *file = open_memstream(&trace, &size);
    PQtrace(scene.client->conn, file);
    heal(scene);
    assert_runs(scene.client, "SELECT 'traced'");
    PQuntrace(scene.client->conn);
    heal(scene);
    assert_runs(scene.client, "SELECT 'hidden'");
    fclose(file);
    assert_non_null(memmem(trace, size, "'traced'", 8));
    assert_null(memmem(trace, size, "'hidden'", 8));
    free(trace);
}

static void receive_notice(void *argument, const PGresult *notice)
{
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    text_append(argument, message, strlen(message));
}

TEST(notice_hooks_get_real_notices_and_no_absorbed_error, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    scene_terminate(scene);
    assert_runs(scene.client, RAISE_NOTICE);
    assert_string_equal(scene.client->notices.text, "NOTICE:  real\n");

    struct text received = {""};
    PQsetNoticeReceiver(scene.client->conn, receive_notice, &received);
    scene_terminate(scene);
    assert_runs(scene.client, RAISE_NOTICE);
    assert_string_equal(received.text, "real");
    assert_string_equal(scene.client->notices.text, "NOTICE:  real\n");
    assert_true(PQsetNoticeReceiver(scene.client->conn, NULL, NULL) == receive_notice);
}

TEST(notices_of_a_restore_are_not_shown, BOTH_FACES)
{
    struct scene scene = scene_after("", text_of("SET application_name = '%070d'", 0).text);
    assert_non_null(strstr(scene.client->notices.text, "truncated"));
    scene.client->notices.text[0] = '\0';
    heal(scene);
    assert_string_equal(scene.client->notices.text, "");
}

TEST(notice_of_a_resent_statement_comes_once, ALL_FACES)
{
    struct scene scene = scene_after("RETRY=always", "SELECT 1");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_AFTER, .type = 'N'});
    assert_runs(scene.client, RAISE_NOTICE);
    assert_string_equal(scene.client->notices.text, "NOTICE:  real\n");
    assert_sends(scene.proxy, RAISE_NOTICE, 2);
}

static void record_notice_in_table(void *argument, const char *message)
{
    (void)message;
    struct client **clients = argument;
    assert_int_equal(PQstatus(clients[0]->conn), CONNECTION_OK);
    assert_runs(clients[1],
                text_of("INSERT INTO t VALUES (%d)", PQbackendPID(clients[0]->conn)).text);
}

TEST(notice_hook_may_use_libpq_and_is_protected_too, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    struct client *clients[] = {scene.client, client_connect("%s", proxy_conninfo(scene.proxy))};
    PQsetNoticeProcessor(scene.client->conn, record_notice_in_table, clients);
    scene_terminate(scene);
    assert_runs(scene.client, RAISE_NOTICE);
    assert_yields(scene.client, "SELECT v = pg_backend_pid() FROM t", "t");
}

struct events {
    PGconn *conn;
    unsigned counts[PGEVT_RESULTDESTROY + 1];
};

static int count_event(PGEventId id, void *details, void *argument)
{
    struct events *events = argument;
    events->counts[id]++;
    if (id == PGEVT_RESULTCOPY || id == PGEVT_RESULTDESTROY)
        return 1;
    /* The details of the other events begin with the connection. */
    PGconn *conn = *(PGconn **)details;
    assert_ptr_equal(conn, events->conn);
    if (id == PGEVT_REGISTER)
        return PQsetInstanceData(conn, count_event, events);
    assert_ptr_equal(PQinstanceData(conn, count_event), events);
    if (id == PGEVT_RESULTCREATE)
        return PQresultSetInstanceData(((PGEventResultCreate *)details)->result, count_event,
                                       events);
    return 1;
}

TEST(event_proc_sees_one_connection_that_is_reset, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    struct events events = {.conn = scene.client->conn};
    assert_true(PQregisterEventProc(events.conn, count_event, "count", &events));
    assert_runs(scene.client, "SET app.x = 'a'");
    heal(scene);
    assert_int_equal(events.counts[PGEVT_CONNRESET], 1);
    assert_true(client_reset(scene.client));
    assert_int_equal(events.counts[PGEVT_CONNRESET], 2);

    PGresult *result = PQexec(events.conn, "SELECT 1");
    assert_ptr_equal(PQresultInstanceData(result, count_event), &events);
    PQclear(result);
    assert_int_equal(events.counts[PGEVT_CONNDESTROY], 0);
    client_finish(scene.client);
    assert_int_equal(events.counts[PGEVT_REGISTER], 1);
    assert_int_equal(events.counts[PGEVT_RESULTCREATE], 3);
    assert_int_equal(events.counts[PGEVT_RESULTDESTROY], 3);
    assert_int_equal(events.counts[PGEVT_CONNDESTROY], 1);
}

TEST(unread_notification_is_carried_over, BOTH_FACES)
{
    struct scene scene = scene_after("", "LISTEN jobs\nNOTIFY jobs, 'unread'\nUNLISTEN jobs");
    heal(scene);
    PGnotify *notification = PQnotifies(scene.client->conn);
    assert_non_null(notification);
    assert_string_equal(notification->extra, "unread");
    PQfreemem(notification);
    assert_null(PQnotifies(scene.client->conn));
}

static struct pending *sleep_on_a_new_backend(struct scene scene)
{
    heal(scene);
    struct pending *sleeper = pending_query(scene.client, "SELECT pg_sleep(60) " MARK);
    server_await_waiting(scene.server, MARK);
    return sleeper;
}

TEST(old_cancel_handle_cancels_on_the_new_backend_and_outlives_it, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    PGcancel *cancel = PQgetCancel(scene.client->conn);
    char error[256];
    for (int heals = 0; heals < 2; heals++) {
        struct pending *sleeper = sleep_on_a_new_backend(scene);
        assert_true(PQcancel(cancel, error, sizeof error));
        assert_error(pending_reply(sleeper), "57014");
    }
    /* A cancel is for one statement, and does not keep the next from being resent. */
    proxy_lose_reply(scene.proxy, "SELECT 7");
    assert_yields(scene.client, "SELECT 7", "7");
    client_finish(scene.client);
    assert_true(PQcancel(cancel, error, sizeof error));
    PQfreeCancel(cancel);
}

TEST(request_to_cancel_reaches_the_new_backend, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    heal(scene);
    assert_true(PQsendQuery(scene.client->conn, "SELECT pg_sleep(60) " MARK));
    server_await_waiting(scene.server, MARK);
    assert_true(PQrequestCancel(scene.client->conn));
    assert_error(client_collect(scene.client, 1), "57014");
}

static bool cancel_by_polling(PGcancelConn *cancel)
{
    PostgresPollingStatusType status =
        PQcancelStart(cancel) ? PGRES_POLLING_WRITING : PGRES_POLLING_FAILED;
    while (status == PGRES_POLLING_READING || status == PGRES_POLLING_WRITING) {
        struct pollfd watched = {.fd = PQcancelSocket(cancel),
                                 .events = status == PGRES_POLLING_READING ? POLLIN : POLLOUT};
        assert_int_equal(poll(&watched, 1, PATIENCE_MS), 1);
        status = PQcancelPoll(cancel);
    }
    return status == PGRES_POLLING_OK;
}

TEST(old_cancel_connection_cancels_on_the_new_backend, BOTH_FACES)
{
    require_libpq(17);
    struct scene scene = scene_after("", "");
    PGcancelConn *cancel = PQcancelCreate(scene.client->conn);
    for (int heals = 0; heals < 2; heals++) {
        struct pending *sleeper = sleep_on_a_new_backend(scene);
        assert_true(client_face == ASYNC ? cancel_by_polling(cancel) : PQcancelBlocking(cancel));
        assert_error(pending_reply(sleeper), "57014");
        PQcancelReset(cancel);
    }
    PQcancelFinish(cancel);
}
