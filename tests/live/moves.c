/* A session that leaves a backend which still works: after a fork, or for a primary. */
#include "support/case.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define WHO "SELECT pg_backend_pid()"

static struct text ask_in_child(const void *client)
{
    struct client *inherited = (struct client *)client;
    struct text seen = client_query(inherited, WHO ", current_setting('app.x')").rows;
    client_finish(inherited);
    return seen;
}

static struct client *connect_directly(const char *script)
{
    struct client *client = client_connect("%s", server_shared()->conninfo);
    assert_script(client, script);
    return client;
}

static const struct {
    const char *name;
    bool knows_socket;
} parents[] = {{"plain", false}, {"that_knows_its_socket", true}};

TEST_ROWS(forked_child_gets_a_backend_of_its_own, BLOCKING, parents)
{
    struct client *client = connect_directly("SET app.x = 'kept'");
    assert_true(!row->knows_socket || PQsocket(client->conn) >= 0);
    struct text parent = client_query(client, WHO).rows;
    struct text child = story_in_child(ask_in_child, client);
    assert_non_null(strstr(child.text, "|kept"));
    assert_string_not_equal(child.text, text_of("%s|kept", parent.text).text);
    assert_yields(client, WHO, parent.text);
}

static struct text consume_in_child(const void *client)
{
    return text_of("%d", PQconsumeInput(((const struct client *)client)->conn));
}

static struct text write_and_finish(const void *client)
{
    PGconn *conn = ((const struct client *)client)->conn;
    assert_int_equal(PQsetnonblocking(conn, 1), 0);
    assert_true(PQsendQuery(conn, "INSERT INTO t VALUES (1)"));
    PQfinish(conn);
    return text_of("sent");
}

TEST(finish_in_a_child_sends_what_waits_for_the_move, BLOCKING)
{
    struct client *client = connect_directly("SELECT 1");
    story_in_child(write_and_finish, client);
    server_await(server_shared(), "SELECT count(*) = 1 FROM t");
    assert_runs(client, "SELECT 1");
    assert_logged("event=healed reason=before_send", 0);
}

TEST(child_that_looks_for_input_leaves_its_parents_alone, BLOCKING)
{
    struct client *client = connect_directly("SELECT 1");
    int number = PQsocket(client->conn);
    /* As if the parent had sent a query since the fork. */
    assert_int_equal(send(number, "Q\0\0\0\5", 6, 0), 6);
    AWAIT(recv(number, &(char){0}, 1, MSG_PEEK) == 1);
    struct text seen = story_in_child(consume_in_child, client);
    assert_string_equal(seen.text, "1");
    assert_int_equal(recv(number, &(char){0}, 1, MSG_PEEK), 1);
}

static struct text ask_for_currval(const void *client)
{
    return client_query((struct client *)client, "SELECT currval('s')").rows;
}

TEST(child_that_needs_the_old_backend_uses_the_inherited_link, BLOCKING)
{
    struct client *client = connect_directly("CREATE SEQUENCE s\nSELECT nextval('s')");
    struct text seen = story_in_child(ask_for_currval, client);
    assert_string_equal(seen.text, "1");
}

static struct text count_locks(const void *client)
{
    return client_query((struct client *)client, "SELECT count(*) FROM pg_locks WHERE locktype = "
                                                 "'advisory' AND pid = pg_backend_pid()")
        .rows;
}

TEST(child_of_a_session_that_cannot_be_healed_uses_the_inherited_link, BLOCKING)
{
    struct client *client = connect_directly("SELECT pg_advisory_lock(1)");
    struct text seen = story_in_child(count_locks, client);
    assert_string_equal(seen.text, "1");
}

static const struct sharing {
    const char *name;
    const char *policy;
    const char *parent;
    const char *child;
    bool is_shared;
} sharings[] = {
    {"empty_block", "", "BEGIN", "INSERT INTO t VALUES (1)", true},
    {"replay", "TRANSACTIONS=replay", "BEGIN\nTABLE t", "INSERT INTO t VALUES (1)", true},
    {"role", "", "CREATE SEQUENCE s\nSELECT nextval('s')", "SELECT lastval()\nSET ROLE tenant",
     true},
    {"child_that_keeps_off", "", "BEGIN", "", false},
    {"child_with_its_own_backend", "", "SELECT 1", "SET ROLE tenant", false},
};

static struct client *shared_client;

static struct text run_in_child(const void *script)
{
    assert_script(shared_client, script);
    return text_of("done");
}

TEST_ROWS(session_that_a_child_has_used_is_not_healed, BLOCKING, sharings)
{
    set_policy(row->policy);
    shared_client = connect_directly(row->parent);
    story_in_child(run_in_child, row->child);
    server_terminate(server_shared());
    if (row->is_shared)
        assert_lost(shared_client, "INSERT INTO t VALUES (2)");
    else
        assert_yields(shared_client, "SELECT current_user", "postgres");
    assert_logged("event=stopped reason=shared_link", row->is_shared);
    assert_table(server_shared(), "");
}

static struct text wait_on_the_socket(const void *client)
{
    PGconn *conn = ((const struct client *)client)->conn;
    assert_true(PQsendQuery(conn, "SELECT 2"));
    while (PQisBusy(conn)) {
        assert_int_equal(poll(&(struct pollfd){PQsocket(conn), POLLIN, 0}, 1, PATIENCE_MS), 1);
        assert_true(PQconsumeInput(conn));
    }
    return text_of("%s", PQgetvalue(PQgetResult(conn), 0, 0));
}

TEST(child_that_first_asks_for_the_socket_during_its_move_is_woken, BLOCKING)
{
    struct client *client =
        client_connect("%s options=-cpost_auth_delay=1", server_shared()->conninfo);
    assert_runs(client, "SELECT 1");
    assert_string_equal(story_in_child(wait_on_the_socket, client).text, "2");
}

TEST(write_that_a_standby_refused_goes_to_the_primary_on_request, ALL_FACES)
{
    set_policy("READ_ONLY=move");
    struct server *primary = server_new(), *standby = server_new_standby(primary);
    struct client *clients[4];
    for (int i = 0; i < 4; i++)
        clients[i] = client_connect("%s host=127.0.0.1,127.0.0.1 port=%d,%d", primary->conninfo,
                                    standby->port, i != 2 ? primary->port : standby->port);
    assert_script(clients[0], "SET app.x = 1\nBEGIN");
    assert_runs(clients[0], "INSERT INTO t VALUES (current_setting('app.x')::int)");
    assert_runs(clients[0], "COMMIT");

    /* Its read came from another server than its write would go to. */
    assert_script(clients[1], "BEGIN\nTABLE t");
    assert_error(client_query(clients[1], "INSERT INTO t VALUES (2)"), "25006");
    assert_script(clients[1], "ROLLBACK\nBEGIN");
    assert_yields(clients[1], "SELECT pg_is_in_recovery()", "f");

    assert_error(client_query(clients[2], "INSERT INTO t VALUES (3)"), "25006");
    assert_yields(clients[2], "SELECT pg_is_in_recovery()", "t");

    /* In a pipeline, all of these have been sent to the standby by the time that it refuses. */
    assert_script(clients[3], "INSERT INTO t VALUES (4)\nSELECT 1\nINSERT INTO t VALUES (5)");
    assert_table(primary, "1,4,5");
    if (client_face != PIPELINED || PQlibVersion() < 140000)
        return;

    /* The write is prepared in its own pipeline, whose flush request comes during the move. */
    for (int finds_primary = 0; finds_primary < 2; finds_primary++) {
        struct client *client =
            client_connect("%s host=127.0.0.1,127.0.0.1 port=%d,%d", primary->conninfo,
                           standby->port, finds_primary ? primary->port : standby->port);
        PGconn *conn = client->conn;
        assert_runs(client, "SELECT 1");
        assert_true(PQenterPipelineMode(conn) &&
                    PQsendPrepare(conn, "p", "INSERT INTO t VALUES (6)", 0, NULL) &&
                    PQsendQueryPrepared(conn, "p", 0, NULL, NULL, NULL, 0) &&
                    PQpipelineSync(conn) &&
                    PQsendQueryParams(conn, "SELECT 7", 0, NULL, NULL, NULL, NULL, 0));
        assert_ok(client_collect(client, 1));
        for (int i = 0; i < 2 && PQisBusy(conn); i++)
            assert_true(PQconsumeInput(conn));
        assert_true(PQsendFlushRequest(conn));
        assert_string_equal(client_collect(client, 1).sqlstate, finds_primary ? "" : "25006");
        assert_string_equal(PQresStatus(client_collect(client, 1).status), "PGRES_PIPELINE_SYNC");
        assert_rows(client_collect(client, 1), "7");
    }
    assert_table(primary, "1,4,5,6");
}
