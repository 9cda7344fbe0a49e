/* With no outage, and with one that cannot be healed, a program sees what it does without pgheal.
 * Each story is told twice, and the two transcripts must be equal. */
#include "support/case.h"

#include <errno.h>
#include <string.h>

static struct text transcript;

static void note_text(struct text line)
{
    REQUIRE(strlen(transcript.text) + strlen(line.text) < sizeof transcript.text);
    text_append(&transcript, line.text, strlen(line.text));
}

#define NOTE(...) note_text(text_of(__VA_ARGS__))

static void note(struct client *client, struct reply reply)
{
    PGconn *conn = client->conn;
    NOTE("%s %s [%s] %s %s| status %d/%d | %s| %s\n", PQresStatus(reply.status), reply.tag,
         reply.rows.text, reply.sqlstate, reply.message.text, PQstatus(conn),
         PQtransactionStatus(conn), PQerrorMessage(conn), client->notices.text);
    client->notices.text[0] = '\0';
}

static void note_query(struct client *client, const char *sql)
{
    note(client, client_query(client, sql));
}

static void run_statements(struct scene scene)
{
    static const char *const statements[] = {
        "BEGIN",     "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        "BEGIN",     "SELECT missing FROM t",
        "SELECT 1",  "COMMIT",
        "ROLLBACK",  "",
        " ; -- ;",   "SELECT 'unterminated",
        "VACUUM t",  "SELECT set_config('app.x', 'a' || 'b', false); SELECT 1 / 0",
        "EXECUTE p", "SELECT pg_advisory_unlock(1)",
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        note_query(scene.client, statements[i]);
}

static void pass_bad_arguments(struct scene scene)
{
    struct client *client = scene.client;
    note_query(client, NULL);
    note(client, client_query_with(client, NULL, NULL));
    note(client, client_query_with(client, "SELECT $1, $2", PARAMETERS("1")));
    note(client, client_prepare(client, NULL, "SELECT 1"));
    note(client, client_prepare(client, "p", NULL));
    note(client, client_execute(client, NULL, NULL));
    note(client, client_describe(client, NULL));
    note(client, client_collect(client, PQsendQueryParams(client->conn, "SELECT 1", -1, NULL, NULL,
                                                          NULL, NULL, 0)));
    note(client, client_collect(client, PQsendQueryParams(client->conn, "SELECT $1::int", 1, NULL,
                                                          NULL, NULL, NULL, 0)));
    NOTE("%d %d %d %d %s", PQstatus(NULL), PQsocket(NULL), PQsendQuery(NULL, "SELECT 1"),
         PQexec(NULL, "SELECT 1") == NULL, PQerrorMessage(NULL));
    PQreset(NULL);
    PQfinish(NULL);
}

static void call_out_of_turn(struct scene scene)
{
    PGconn *conn = scene.client->conn;
    NOTE("%d", PQgetResult(conn) == NULL);
    NOTE("%d", PQsetSingleRowMode(conn));
    NOTE("%d", PQputCopyEnd(conn, NULL));
    NOTE("%d", PQsendQuery(conn, "SELECT 1"));
    NOTE("%d", PQtransactionStatus(conn));
    NOTE("%d", PQsendQuery(conn, "SELECT 2"));
    NOTE("%s", PQerrorMessage(conn));
    assert_rows(client_collect(scene.client, 1), "1");
    /* PQexec first discards the results that the program left behind. */
    NOTE("%d", PQsendQuery(conn, "SET app.x = 'abandoned'"));
    PQclear(PQexec(conn, "SET app.y = 'run'"));
    note_query(scene.client, "SELECT current_setting('app.x'), current_setting('app.y')");
}

static void keep_errno(struct scene scene)
{
    errno = EDOM;
    PQstatus(scene.client->conn);
    PQsocket(scene.client->conn);
    PQisBusy(scene.client->conn);
    NOTE("%d", errno);
}

static void note_loss(struct scene scene)
{
    struct reply reply =
        client_query(scene.client, "DO 'BEGIN INSERT INTO t VALUES (1); END' " MARK);
    assert_loss(reply);
    NOTE("%s %d %d %d", reply.sqlstate, PQtransactionStatus(scene.client->conn),
         PQsocket(scene.client->conn), strstr(reply.message.text, "administrator command") != NULL);
    /* Older versions join their own words to the server's in ways that pgheal does not copy. */
    if (PQlibVersion() >= 140000)
        NOTE(" %d", strstr(reply.message.text, "closed the connection") != NULL);
}

static void lose_a_write_to_a_termination(struct scene scene)
{
    scene_terminate_at(scene, MARK);
    note_loss(scene);
}

static void lose_a_write_to_a_cut(struct scene scene)
{
    proxy_lose_reply(scene.proxy, MARK);
    note_loss(scene);
}

static void lose_a_transaction(struct scene scene)
{
    assert_script(scene.client, "BEGIN\nTABLE t");
    scene_terminate_at(scene, MARK);
    note_loss(scene);
}

static const struct story {
    const char *name;
    void (*act)(struct scene);
} stories[] = {
    {"statements", run_statements},
    {"bad_arguments", pass_bad_arguments},
    {"calls_out_of_turn", call_out_of_turn},
    {"errno", keep_errno},
    {"write_terminated", lose_a_write_to_a_termination},
    {"write_cut_off", lose_a_write_to_a_cut},
    {"transaction_terminated", lose_a_transaction},
};

static struct text tell(const void *row)
{
    const struct story *story = row;
    story->act(scene_open(server_shared()));
    return transcript;
}

TEST_ROWS(program_sees_the_same_with_and_without_pgheal, BOTH_FACES, stories)
{
    server_shared();
    struct text without = story_unprotected(tell, row);
    struct text with = tell(row);
    assert_string_equal(with.text, without.text);
}

TEST(reason_that_the_server_gave_an_idle_connection_is_kept, BOTH_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nTABLE t");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_non_null(strstr(PQerrorMessage(scene.client->conn), "administrator command"));
}
