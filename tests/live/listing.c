/* After a heal, a read of pg_prepared_statements has every statement prepared again. */
#include "live/outage/pending.h"

#include <string.h>

#define LISTING "SELECT count(*) FROM pg_prepared_statements"

enum {
    TABLES = 8,
    LARGE = 1 << 20, /* more than a Unix socket holds */
};

/* Statement n reads table n. */
static void prepare_reads(const struct server *server, struct client *client)
{
    struct observer owner = observer_open(server);
    for (int i = 0; i < TABLES; i++) {
        observer_query(owner, text_of("CREATE TABLE u%d ()", i).text);
        assert_ok(client_prepare(client, text_of("p%d", i).text, text_of("TABLE u%d", i).text));
    }
    observer_close(owner);
}

static struct observer lock_tables(const struct server *server, const char *tables)
{
    struct observer migration = observer_open(server);
    observer_query(migration, text_of("BEGIN; LOCK %s", tables).text);
    return migration;
}

TEST(listing_that_waits_for_one_table_keeps_no_lock_on_the_others, BLOCKING)
{
    struct scene scene = scene_after("", "");
    prepare_reads(scene.server, scene.client);
    /* Either may come first. */
    for (int i = 0; i < 2; i++) {
        scene_terminate(scene);
        assert_runs(scene.client, "SELECT 1");
        struct observer migration = lock_tables(scene.server, text_of("u%d", i).text);
        struct pending *listing = pending_query(scene.client, LISTING);
        await_lock_waiters(scene.server, 1);
        observer_query(migration, "LOCK u0, u1, u2, u3, u4, u5, u6, u7 NOWAIT");
        observer_close(migration);
        assert_rows(pending_reply(listing), "8");
    }
}

TEST(send_returns_though_a_large_statement_is_behind_one_that_waits, BLOCKING)
{
    struct server *server = server_shared();
    struct client *client = client_connect("%s host=%s", server->conninfo, server->directory);
    char *large = memset(allocate_for_good(LARGE + 1), ' ', LARGE);
    large[0] = ';';
    assert_ok(client_prepare(client, "large", large));
    prepare_reads(server, client);
    server_terminate(server);
    assert_runs(client, "SELECT 1");
    struct observer migration = lock_tables(server, "u0, u1, u2, u3, u4, u5, u6, u7");
    case_allow_seconds(PATIENCE_MS / 1000);
    int sent = PQsendQuery(client->conn, LISTING);
    observer_close(migration);
    assert_rows(client_collect(client, sent), "9");
}

TEST(listing_goes_on_after_a_loss_among_its_statements, BOTH_FACES)
{
    struct scene scene = scene_after("", "");
    prepare_reads(scene.server, scene.client);
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    proxy_arm(scene.proxy,
              (struct fault){.direction = TO_CLIENT, .effect = CUT_AFTER, .type = '1', .skip = 3});
    assert_yields(scene.client, LISTING, "8");
    assert_connections(scene.proxy, 3);
}

TEST(listing_that_is_cancelled_loses_no_statement, ASYNC)
{
    struct scene scene = scene_after("", "");
    prepare_reads(scene.server, scene.client);
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    PGcancel *cancel = PQgetCancel(scene.client->conn);
    struct observer migration = lock_tables(scene.server, "u3");
    struct pending *listing = pending_query(scene.client, LISTING);
    await_lock_waiters(scene.server, 1);
    assert_true(PQcancel(cancel, (char[256]){0}, 256));
    PQfreeCancel(cancel);
    assert_loss(pending_reply(listing));
    observer_close(migration);
    assert_ok(client_execute(scene.client, "p3", NULL));
    assert_yields(scene.client, LISTING, "8");
}

TEST(listing_keeps_its_row_mode, ASYNC)
{
    struct scene scene = scene_after("", "");
    prepare_reads(scene.server, scene.client);
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    assert_true(PQsendQuery(scene.client->conn, "SELECT 1 FROM pg_prepared_statements"));
    assert_true(PQsetSingleRowMode(scene.client->conn));
    PGresult *first = client_next_result(scene.client);
    assert_int_equal(PQresultStatus(first), PGRES_SINGLE_TUPLE);
    PQclear(first);
    assert_rows(client_collect(scene.client, 1), "1,1,1,1,1,1,1");
}
