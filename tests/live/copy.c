/* COPY heals before it starts. A loss in the middle of it is reported. */
#include "support/case.h"

#include <string.h>

static void begin_copy(struct client *client, const char *sql, ExecStatusType status)
{
    assert_int_equal(client_query(client, sql).status, status);
}

static struct reply copy_in(struct client *client, const char *lines)
{
    PQputCopyData(client->conn, lines, (int)strlen(lines));
    PQputCopyEnd(client->conn, NULL);
    return client_collect(client, 1);
}

/* Reads to the end of the data, or to a failure. */
static struct text copy_out(struct client *client)
{
    struct text lines = {""};
    char *line;
    for (int length; (length = PQgetCopyData(client->conn, &line, 0)) > 0; PQfreemem(line))
        text_append(&lines, line, (size_t)length);
    return lines;
}

TEST(copy_heals_before_it_starts, BOTH_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    scene_terminate(scene);
    begin_copy(scene.client, "SET app.x = 'kept'; COPY t FROM STDIN", PGRES_COPY_IN);
    assert_ok(copy_in(scene.client, "1\n2\n"));
    scene_terminate(scene);
    begin_copy(scene.client, "COPY (SELECT v, current_setting('app.x') FROM t) TO STDOUT",
               PGRES_COPY_OUT);
    struct text lines = copy_out(scene.client);
    assert_string_equal(lines.text, "1\tkept\n2\tkept\n");
    assert_ok(client_collect(scene.client, 1));
    assert_connections(scene.proxy, 3);
}

TEST(copy_by_the_old_calls_leaves_a_connection_that_heals, BLOCKING)
{
    struct scene scene = scene_after("", "");
    begin_copy(scene.client, "COPY t FROM STDIN", PGRES_COPY_IN);
    assert_int_equal(PQputline(scene.client->conn, "1\n"), 0);
    assert_int_equal(PQendcopy(scene.client->conn), 0);
    scene_terminate(scene);
    assert_yields(scene.client, "TABLE t", "1");
}

TEST(loss_while_copying_in_is_reported, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=always", "SELECT 1");
    begin_copy(scene.client, "COPY t FROM STDIN " MARK, PGRES_COPY_IN);
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_BEFORE, .type = 'c'});
    assert_loss(copy_in(scene.client, "1\n2\n"));
    assert_sends(scene.proxy, MARK, 1);
    assert_yields(scene.client, "SELECT count(*) FROM t", "0");
}

TEST(loss_while_copying_out_is_reported, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=always", "INSERT INTO t VALUES (1), (2)");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'd', .skip = 1});
    begin_copy(scene.client, "COPY t TO STDOUT " MARK, PGRES_COPY_OUT);
    AWAIT(proxy_counts(scene.proxy).held == 1);
    proxy_cut(scene.proxy);
    struct text lines = copy_out(scene.client);
    assert_string_equal(lines.text, "1\n");
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    assert_sends(scene.proxy, MARK, 1);
    assert_yields(scene.client, "SELECT count(*) FROM t", "2");
}
