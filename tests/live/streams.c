/* Under replay, rows and COPY data that were cut off go on, if what came before is the same. */
#include "support/newer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define REPLAY "RETRY=exact TRANSACTIONS=replay"
#define FIVE_ROWS "INSERT INTO t SELECT generate_series(1, 5)"
#define READ "SELECT v FROM t ORDER BY v"

static struct text copy_out(struct client *client, const char *sql)
{
    struct text lines = {""};
    struct reply reply = client_query(client, sql);
    if (reply.status != PGRES_COPY_OUT)
        return text_of("lost");
    char *line;
    int length;
    while ((length = PQgetCopyData(client->conn, &line, client->face == ASYNC)) >= 0) {
        if (length == 0 && !PQconsumeInput(client->conn))
            break;
        text_append(&lines, line ? line : "", (size_t)length - (length > 0));
        PQfreemem(line);
    }
    reply = client_collect(client, 1);
    return reply.ok ? lines : text_of("lost");
}

static struct text single_rows(struct client *client, const char *sql)
{
    int sent = PQsendQuery(client->conn, sql);
    assert_true(PQsetSingleRowMode(client->conn));
    struct reply reply = client_collect(client, sent);
    return reply.ok ? reply.rows : text_of("lost");
}

static const struct {
    const char *name;
    struct text (*read)(struct client *, const char *);
    const char *sql;
    char row_message;
    const char *rows;
} streams[] = {
    {"single_rows", single_rows, READ, 'D', "1,2,3,4,5"},
    {"copy", copy_out, "COPY (" READ ") TO STDOUT", 'd', "12345"},
};

TEST_ROWS(stream_resumes_wherever_it_is_cut, BOTH_FACES, streams)
{
    struct scene scene = scene_after(REPLAY, FIVE_ROWS);
    for (unsigned skip = 0, faults = 0; proxy_counts(scene.proxy).faults == faults; skip++) {
        proxy_arm(scene.proxy,
                  (struct fault){TO_CLIENT, CUT_BEFORE, .skip = skip, .may_miss = true});
        struct text rows = row->read(scene.client, row->sql);
        print_message("message %u\n", skip);
        assert_string_equal(rows.text, row->rows);
        faults++;
    }
}

static void change_first_row(void *server)
{
    server_query(server, "UPDATE t SET v = 0 WHERE v = 1");
}

TEST_ROWS(stream_whose_first_rows_have_changed_is_lost, BOTH_FACES, streams)
{
    struct scene scene = scene_after(REPLAY, FIVE_ROWS);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, row->row_message, .skip = 3,
                                          .action = change_first_row, .argument = scene.server});
    struct text rows = row->read(scene.client, row->sql);
    assert_string_equal(rows.text, "lost");
    assert_logged("reason=stream_differs", 1);
}

TEST(stream_is_lost_once_the_process_has_written, BOTH_FACES)
{
    struct scene scene = scene_after(REPLAY, FIVE_ROWS);
    struct client *writer = client_connect("%s", scene.server->conninfo);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'D', .skip = 1});
    assert_true(PQsendQuery(scene.client->conn, READ) && PQsetSingleRowMode(scene.client->conn));
    PQclear(client_next_result(scene.client));
    assert_runs(writer, "INSERT INTO t VALUES (6)");
    proxy_cut(scene.proxy);
    assert_loss(client_collect(scene.client, 1));
    assert_logged("reason=mid_stream", 1);
}

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* STREAM_ROWS=10000000 runs it at full size. */
TEST(long_stream_resumes_in_constant_memory, BLOCKING)
{
    const char *wanted = getenv("STREAM_ROWS");
    long long count = wanted ? strtoll(wanted, NULL, 10) : 100000, sum = 0;
    set_policy(REPLAY);
    case_allow_seconds(600);
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    assert_runs(client, "SELECT generate_series(1, 2)");
    long before = peak_kilobytes();
    assert_true(PQsendQuery(
        client->conn, text_of("SELECT generate_series(1, %lld), repeat('x', 200)", count).text));
    assert_true(PQsetSingleRowMode(client->conn));
    for (PGresult *result; (result = PQgetResult(client->conn)); PQclear(result)) {
        assert_int_not_equal(PQresultStatus(result), PGRES_FATAL_ERROR);
        long long value = PQntuples(result) ? strtoll(PQgetvalue(result, 0, 0), NULL, 10) : 0;
        sum += value;
        if (value == count / 2)
            server_terminate(server);
    }
    assert_true(sum == count * (count + 1) / 2);
    assert_logged("event=healed", 1);
#ifndef __SANITIZE_ADDRESS__
    assert_in_range(peak_kilobytes() - before, 0, 16 << 10);
#else
    (void)before;
#endif
}

static const struct {
    const char *name;
    const char *before;
    const char *after;
} copies[] = {{"standalone", "", ""}, {"in_a_transaction", "BEGIN", "COMMIT"}};

TEST_ROWS(copy_from_happens_exactly_once_wherever_it_is_cut, BOTH_FACES, copies)
{
    struct scene scene = scene_after(REPLAY, "SELECT 1");
    PGconn *conn = scene.client->conn;
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        for (unsigned skip = 0;; skip++) {
            unsigned faults = proxy_counts(scene.proxy).faults;
            print_message("direction %d, message %u\n", direction, skip);
            proxy_arm(scene.proxy,
                      (struct fault){direction, CUT_BEFORE, .skip = skip, .may_miss = true});
            assert_script(scene.client, row->before);
            assert_int_equal(client_query(scene.client, "COPY t FROM STDIN").status, PGRES_COPY_IN);
            assert_int_equal(PQputCopyData(conn, "1\n", 2), 1);
            assert_in_range(PQflush(conn), 0, 1);
            assert_int_equal(PQputCopyData(conn, "2\n", 2), 1);
            assert_string_equal(client_collect(scene.client, PQputCopyEnd(conn, NULL) == 1).tag,
                                "COPY 2");
            assert_script(scene.client, row->after);
            proxy_disarm(scene.proxy);
            assert_table(scene.server, "1,2");
            assert_runs(scene.client, "TRUNCATE t");
            if (proxy_counts(scene.proxy).faults == faults)
                break;
        }
    }
}
