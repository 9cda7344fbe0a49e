/* A session that leaves a backend which still works: after a fork, or for a primary. */
#include "support/case.h"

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
}
