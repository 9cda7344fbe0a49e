/* PGHEAL_SERIALIZE: rewrites of one entity take turns. */
#include "live/outage/pending.h"
#include "support/dialogue.h"
#include "support/newer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define CLEAR "DELETE FROM search_index WHERE entity_id = "
#define BY_NAME "DELETE FROM search_index WHERE word = "
#define BY_TOKEN "DELETE FROM search_index WHERE token = "

enum {
    WRITERS = 6,
    ROUNDS = 20,
};

static struct server *index_server(void)
{
    setenv("PGHEAL_SERIALIZE",
           CLEAR "$1;" BY_NAME "$1;" BY_TOKEN "$1;" CLEAR "$1 AND writer = $2;"
                 "UPDATE t SET v = 0 WHERE v = $1",
           1);
    struct server *server = server_shared();
    server_query(server, "CREATE TABLE search_index (entity_id bigint, word text, writer int,"
                         "  token uuid, PRIMARY KEY (entity_id, word));"
                         "CREATE TABLE turns (turn serial, writer int)");
    return server;
}

static struct client *connect_to(const struct server *server)
{
    return client_connect("%s", server->conninfo);
}

static struct client *take_turn(const struct server *server)
{
    struct client *holder = connect_to(server);
    assert_runs(holder, "BEGIN");
    assert_runs(holder, CLEAR "7");
    return holder;
}

static atomic_uint collisions;

static void rewrite_entity(void *client)
{
    struct text writer = text_of("%d", PQbackendPID(((struct client *)client)->conn));
    for (int round = 0; round < ROUNDS; round++) {
        assert_runs(client, "BEGIN");
        struct reply reply = client_query_with(client, CLEAR "$1", PARAMETERS("7"));
        if (reply.ok)
            reply = client_query_with(client,
                                      "WITH turn AS (INSERT INTO turns (writer) VALUES ($1))"
                                      "INSERT INTO search_index SELECT 7, word, $1"
                                      "  FROM pg_advisory_xact_lock_shared(4242),"
                                      "       unnest('{a,b,c}'::text[]) word",
                                      PARAMETERS(writer.text));
        assert_runs(client, "COMMIT");
        if (!reply.ok) {
            assert_error(reply, strcmp(reply.sqlstate, "40P01") == 0 ? "40P01" : "23505");
            collisions++;
            return;
        }
    }
}

/* The gate makes the first rounds overlap. */
static void race_writers(const struct server *server)
{
    struct observer gate = gate_close(server);
    struct task *writers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        writers[i] = task_start(rewrite_entity, connect_to(server));
    await_lock_waiters(server, WRITERS);
    gate_open(gate);
    for (size_t i = 0; i < WRITERS; i++)
        task_join(writers[i]);
}

TEST(six_writers_all_succeed_and_the_last_wins, BOTH_FACES)
{
    struct server *server = index_server();
    race_writers(server);
    assert_int_equal(collisions, 0);
    assert_server(server, "SELECT count(*) FROM turns", text_of("%d", WRITERS * ROUNDS).text);
    assert_server(server,
                  "SELECT word, writer = (SELECT writer FROM turns ORDER BY turn DESC LIMIT 1)"
                  " FROM search_index ORDER BY word",
                  "a|t,b|t,c|t");
}

TEST(six_writers_collide_without_the_rule, BOTH_FACES)
{
    struct server *server = index_server();
    unsetenv("PGHEAL_SERIALIZE");
    race_writers(server);
    assert_int_not_equal(collisions, 0);
}

TEST(other_entities_and_other_statements_do_not_wait, ALL_FACES)
{
    struct server *server = index_server();
    take_turn(server);
    struct client *other = client_connect("%s options=-clock_timeout=5s", server->conninfo);
    assert_runs(other, CLEAR "8");
    assert_runs(other, CLEAR "7 AND false");
    assert_runs(other, "SELECT '" CLEAR "7' -- " CLEAR "7");
}

enum {
    INFERRED = 0,
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    TEXT = 25,
    UUID = 2950,
};

struct form {
    const char *sql;
    const char *value; /* of the one parameter */
    int binary_length;
    Oid type;
};

#define HELD_LOCKS                                                                                 \
    "SELECT classid, objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"

static struct text lock_of(struct client *client, struct form form)
{
    assert_runs(client, "BEGIN");
    int is_binary = form.binary_length > 0;
    if (!form.value) {
        assert_runs(client, form.sql);
    } else if (client->face == ASYNC) {
        assert_ok(client_collect(client, PQsendQueryParams(client->conn, form.sql, 1, &form.type,
                                                           &form.value, &form.binary_length,
                                                           &is_binary, 0)));
    } else {
        PQclear(PQprepare(client->conn, "", form.sql, 1, &form.type));
        PQclear(
            PQexecPrepared(client->conn, "", 1, &form.value, &form.binary_length, &is_binary, 0));
    }
    struct reply held = client_query(client, HELD_LOCKS);
    assert_ok(held);
    assert_runs(client, "COMMIT");
    assert_yields(client, HELD_LOCKS, "");
    if (!held.rows.text[0])
        FAIL("took no lock: %s", form.sql);
    return held.rows;
}

#define A_TOKEN "61616161-6161-6161-6161-61616161616b"

static const struct {
    const char *name;
    struct form equal[12];
    struct form different;
} values[] = {
    {"number",
     {{.sql = CLEAR "7"},
      {.sql = CLEAR "'7'"},
      {.sql = "delete/* all */from SEARCH_INDEX\n\twhere entity_id=7;"},
      {.sql = "SELECT 1; " CLEAR "7; SELECT 2"},
      {.sql = "UPDATE t SET v = 0 WHERE v = 7"},
      {.sql = CLEAR "$1", "7"},
      {CLEAR "$1", "\0\7", 2, INT2},
      {CLEAR "$1", "\0\0\0\7", 4, INT4},
      {CLEAR "$1", "\0\0\0\0\0\0\0\7", 8, INT8},
      {CLEAR "$1", "\0\0\0\0\0\0\0\7", 8, INFERRED}},
     {.sql = CLEAR "70"}},
    {"negative_number",
     {{.sql = CLEAR "-2"}, {.sql = CLEAR "$1", "-2"}, {CLEAR "$1", "\xff\xfe", 2, INT2}},
     {.sql = CLEAR "2"}},
    {"text",
     {{.sql = BY_NAME "'it''s'"},
      {.sql = BY_NAME "E'it\\'s'"},
      {.sql = BY_NAME "$q$it's$q$"},
      {.sql = BY_NAME "$1", "it's"},
      {BY_NAME "$1", "it's", 4, TEXT}},
     {.sql = BY_NAME "'IT''S'"}},
    {"uuid",
     {{.sql = BY_TOKEN "'" A_TOKEN "'"},
      {.sql = BY_TOKEN "$1", A_TOKEN},
      {BY_TOKEN "$1", "aaaaaaaaaaaaaaak", 16, UUID}},
     {BY_TOKEN "$1", "aaaaaaaaaaaaaaaa", 16, UUID}},
    {"pair",
     {{.sql = CLEAR "1 AND writer = 23"}, {.sql = CLEAR "1 AND writer = $1", "23"}},
     {.sql = CLEAR "12 AND writer = 3"}},
};

TEST_ROWS(equal_values_take_the_same_lock_in_any_form, BOTH_FACES, values)
{
    struct client *client = connect_to(index_server());
    struct text lock = lock_of(client, row->equal[0]);
    for (const struct form *form = row->equal + 1; form->sql; form++)
        if (strcmp(lock_of(client, *form).text, lock.text) != 0)
            FAIL("form %td took another lock: %s", form - row->equal, form->sql);
    assert_string_not_equal(lock_of(client, row->different).text, lock.text);
}

TEST(another_process_takes_the_same_lock, BOTH_FACES)
{
    struct server *server = index_server();
    struct text lock = lock_of(connect_to(server), (struct form){.sql = CLEAR "7"});
    char *printed = output_of(ARGUMENTS(server_program("psql").text, "-XqAt", "-cBEGIN",
                                        "-c" CLEAR "7", "-c" HELD_LOCKS, server->conninfo),
                              true);
    assert_string_equal(printed, text_of("%s\n", lock.text).text);
    free(printed);
}

static const struct {
    const char *name;
    const char *policy;
    const char *before;
    const char *sql;
    const char *const *parameters;
} waiters[] = {
    {"in_a_transaction", "", "BEGIN", CLEAR "7", NULL},
    {"opening_a_transaction", "", "", "BEGIN; " CLEAR "7", NULL},
    {"standalone", "", "", CLEAR "7", NULL},
    {"standalone_with_a_parameter", "", "", CLEAR "$1", PARAMETERS("7")},
    {"standalone_under_exact", "RETRY=exact", "", CLEAR "$1", PARAMETERS("7")},
};

/* One thread serves both the holder and the waiter, so a call that blocked would never return. */
TEST_ROWS(waiting_for_a_turn_never_blocks_an_event_loop, ASYNC, waiters)
{
    case_allow_seconds(30);
    set_policy(row->policy);
    struct server *server = index_server();
    struct client *holder = take_turn(server);
    struct client *waiter = connect_to(server);
    assert_runs(waiter, row->before);
    assert_true(row->parameters ? PQsendQueryParams(waiter->conn, row->sql, 1, NULL,
                                                    row->parameters, NULL, NULL, 0)
                                : PQsendQuery(waiter->conn, row->sql));
    AWAIT(PQflush(waiter->conn) == 0 && PQconsumeInput(waiter->conn) &&
          (PQisBusy(waiter->conn) || strstr(row->sql, "BEGIN")) &&
          *server_query(server, "SELECT true FROM pg_locks WHERE NOT granted").text);
    assert_runs(holder, "INSERT INTO search_index VALUES (7, 'a')");
    assert_runs(holder, "COMMIT");
    assert_string_equal(client_collect(waiter, 1).tag, "DELETE 1");
}

TEST(standalone_statement_keeps_its_turn_until_it_ends, BOTH_FACES)
{
    struct server *server = index_server();
    struct observer blocker = observer_open(server);
    observer_query(blocker, "INSERT INTO search_index VALUES (7, 'a')");
    observer_query(blocker, "BEGIN; SELECT FROM search_index FOR UPDATE");
    struct client *client = connect_to(server);
    struct pending *clear = pending_query(client, CLEAR "7");
    await_lock_waiters(server, 1);
    assert_server(server, "SELECT granted FROM pg_locks WHERE locktype = 'advisory'", "t");
    observer_close(blocker);
    assert_string_equal(pending_reply(clear).tag, "DELETE 1");
    assert_int_equal(PQtransactionStatus(client->conn), PQTRANS_IDLE);
    assert_server(server, "SELECT granted FROM pg_locks WHERE locktype = 'advisory'", "");
}

TEST(statement_that_is_denied_its_turn_does_not_run, ALL_FACES)
{
    struct server *server = index_server();
    take_turn(server);
    server_query(server, "INSERT INTO search_index VALUES (7, 'a')");
    struct client *waiter = client_connect("%s options=-clock_timeout=20", server->conninfo);
    assert_error(client_query(waiter, CLEAR "7"), "55P03");
    assert_error(client_query_with(waiter, CLEAR "$1", PARAMETERS("7")), "55P03");
    assert_int_equal(PQtransactionStatus(waiter->conn), PQTRANS_IDLE);
    assert_runs(waiter, "BEGIN");
    assert_error(client_query(waiter, CLEAR "7"), "55P03");
    assert_int_equal(PQtransactionStatus(waiter->conn), PQTRANS_INERROR);
    assert_server(server, "SELECT word FROM search_index", "a");
}

TEST(statement_in_a_pipeline_takes_its_turn, ASYNC)
{
    require_libpq(14);
    struct server *server = index_server();
    struct client *holder = take_turn(server);
    struct client *waiter = connect_to(server);
    assert_true(PQenterPipelineMode(waiter->conn));
    assert_true(
        PQsendQueryParams(waiter->conn, CLEAR "$1", 1, NULL, PARAMETERS("7"), NULL, NULL, 0));
    assert_true(PQpipelineSync(waiter->conn));
    AWAIT(PQconsumeInput(waiter->conn) && PQflush(waiter->conn) == 0 &&
          strcmp(server_query(server, "SELECT count(*) FROM pg_locks WHERE NOT granted").text,
                 "1") == 0);
    await_lock_waiters(server, 1);
    assert_runs(holder, "INSERT INTO search_index VALUES (7, 'a'); COMMIT");
    assert_string_equal(client_collect(waiter, 1).tag, "DELETE 1");
    assert_string_equal(PQresStatus(client_collect(waiter, 1).status), "PGRES_PIPELINE_SYNC");
}

TEST(replay_takes_the_turn_again, ALL_FACES)
{
    set_policy("TRANSACTIONS=replay");
    struct server *server = index_server();
    struct client *client = take_turn(server);
    struct reply held = client_query(client, HELD_LOCKS);
    assert_string_not_equal(held.rows.text, "");
    server_terminate(server);
    assert_yields(client, HELD_LOCKS, held.rows.text);
}

TEST(turn_is_not_left_with_an_orphaned_backend, BOTH_FACES)
{
    index_server();
    struct scene scene = scene_open(server_shared());
    assert_runs(scene.client, "SET lock_timeout = '5s'");
    proxy_arm(scene.proxy,
              (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'D',
                             .after_request = "pg_advisory_xact_lock", .keep_server_side = true});
    assert_runs(scene.client, CLEAR "7");
    assert_connections(scene.proxy, 2);
}

TEST(rule_that_cannot_be_parsed_is_pointed_at, BLOCKING | PIPELINED)
{
    setenv("PGHEAL_SERIALIZE", CLEAR "$1;\nDELETE FROM t WHERE v = 'open", 1);
    assert_runs(connect_to(server_shared()), "SELECT 1");
    assert_logged("variable=PGHEAL_SERIALIZE", 1);
    assert_logged("line 2, column 25", 1);
}
