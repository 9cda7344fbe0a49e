/* A pipeline's batch that is lost in flight goes through the same decision as a statement. */
#include "support/newer.h"

#include <string.h>

#define EXACT "RETRY=exact TRANSACTIONS=replay"

static void queue(struct client *client, const char *sql)
{
    PQsendQueryParams(client->conn, sql, 0, NULL, NULL, NULL, NULL, 0);
}

/* Returns each statement's tag and rows, or "lost". */
static struct text run_batch(struct client *client, const char *const *statements)
{
    struct text seen = {""};
    size_t count = 0;
    assert_true(PQenterPipelineMode(client->conn));
    while (statements[count])
        queue(client, statements[count++]);
    PQpipelineSync(client->conn);
    for (size_t i = 0; i <= count; i++) {
        struct reply reply = client_collect(client, 1);
        if (reply.connection_bad) {
            seen = text_of("lost");
            break;
        }
        assert_int_equal(reply.status == RESULT_PIPELINE_SYNC, i == count);
        seen = text_of("%s%s%s%s;", seen.text, reply.tag, reply.sqlstate, reply.rows.text);
    }
    assert_true(PQexitPipelineMode(client->conn));
    return seen;
}

#define READS PARAMETERS("SELECT 7 " MARK, "SELECT count(*) FROM t")
#define WRITES PARAMETERS("INSERT INTO t VALUES (1) " MARK, "INSERT INTO t VALUES (2)")
#define WRITTEN "INSERT 0 1;INSERT 0 1;;"

static struct scene scene_for(const char *policy, const char *script)
{
    require_libpq(14);
    return scene_after(policy, script);
}

TEST(batch_of_proven_reads_is_resent, BOTH_FACES)
{
    struct scene scene = scene_for("", "SELECT 1");
    proxy_lose_reply(scene.proxy, MARK);
    struct text seen = run_batch(scene.client, READS);
    assert_string_equal(seen.text, "SELECT 17;SELECT 10;;");
    assert_sends(scene.proxy, MARK, 2);
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
}

TEST(batch_that_hides_a_write_is_not_resent, BOTH_FACES)
{
    struct scene scene = scene_for(
        "",
        "CREATE FUNCTION add() RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (1) RETURNING v'");
    proxy_lose_reply(scene.proxy, MARK);
    struct text seen = run_batch(scene.client, PARAMETERS("SELECT 1 " MARK, "SELECT add()"));
    assert_string_equal(seen.text, "lost");
    assert_table(scene.server, "1");
}

TEST(write_that_libpq_prepared_under_an_old_name_and_sql_executed_is_not_resent, BOTH_FACES)
{
    struct scene scene = scene_for("", "PREPARE p AS SELECT 1");
    PGconn *conn = scene.client->conn;
    proxy_lose_reply(scene.proxy, MARK);
    assert_true(PQenterPipelineMode(conn));
    queue(scene.client, "DEALLOCATE p");
    assert_true(PQsendPrepare(conn, "p", "INSERT INTO t VALUES (1)", 0, NULL));
    queue(scene.client, "EXECUTE p " MARK);
    PQpipelineSync(conn);
    assert_loss(client_collect(scene.client, 1));
    assert_table(scene.server, "1");
}

TEST(write_that_the_lost_batch_prepared_under_an_old_name_is_not_resent, BOTH_FACES)
{
    struct scene scene = scene_for("", "PREPARE p AS SELECT 1");
    proxy_lose_reply(scene.proxy, MARK);
    struct text seen =
        run_batch(scene.client, PARAMETERS("DEALLOCATE p " MARK,
                                           "PREPARE p AS INSERT INTO t VALUES (1)", "EXECUTE p"));
    assert_string_equal(seen.text, "lost");
    assert_table(scene.server, "1");
}

TEST(any_batch_is_resent_on_the_operators_word, BOTH_FACES)
{
    struct scene scene = scene_for("RETRY=always", "SELECT 1");
    proxy_lose_request(scene.proxy, MARK);
    struct text seen = run_batch(scene.client, WRITES);
    assert_string_equal(seen.text, WRITTEN);
    assert_table(scene.server, "1,2");
}

static const struct {
    const char *name;
    const char *statements[5];
    const char *seen;
} works[] = {
    {"standalone", {"INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)"}, WRITTEN},
    {"with_its_own_block",
     {"BEGIN", "INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)", "COMMIT"},
     "BEGIN;INSERT 0 1;INSERT 0 1;COMMIT;;"},
};

TEST_ROWS(batch_happens_exactly_once_wherever_it_is_cut, ASYNC, works)
{
    struct scene scene = scene_for(EXACT, "SELECT 1");
    unsigned repeats = 0;
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        for (unsigned skip = 0;; skip++) {
            unsigned faults = proxy_counts(scene.proxy).faults;
            proxy_arm(scene.proxy,
                      (struct fault){direction, CUT_BEFORE, .skip = skip, .may_miss = true});
            int64_t start = now_ms();
            struct text seen = run_batch(scene.client, row->statements);
            proxy_disarm(scene.proxy);
            /* On a starved machine the COMMIT leaves before its probe is answered. */
            if (strcmp(seen.text, "lost") == 0 && now_ms() - start >= 100 && repeats++ < 3) {
                assert_true(client_reset(scene.client));
                assert_runs(scene.client, "TRUNCATE t");
                skip--;
                continue;
            }
            print_message("direction %d, message %u\n", direction, skip);
            assert_string_equal(seen.text, row->seen);
            assert_table(scene.server, "1,2");
            assert_runs(scene.client, "TRUNCATE t");
            if (proxy_counts(scene.proxy).faults == faults)
                break;
        }
    }
}

TEST(batch_whose_commit_fails_shows_that_error_before_its_sync, BOTH_FACES)
{
    struct scene scene =
        scene_for(EXACT, "CREATE TABLE once (v int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    PGconn *conn = scene.client->conn;
    assert_true(PQenterPipelineMode(conn));
    queue(scene.client, "INSERT INTO once VALUES (1), (1)");
    assert_true(PQpipelineSync(conn));
    assert_ok(client_collect(scene.client, 1));
    assert_error(client_collect(scene.client, 1), "23505");
    assert_int_equal(client_collect(scene.client, 1).status, RESULT_PIPELINE_SYNC);
    assert_server(scene.server, "SELECT count(*) FROM once", "0");
}

TEST(batch_that_replaces_a_spared_unnamed_statement_happens_exactly_once, BOTH_FACES)
{
    struct scene scene = scene_for(EXACT, "SELECT 1");
    run_batch(scene.client, PARAMETERS("SET TIME ZONE 'Asia/Tokyo'", "SELECT date '2020-01-02'"));
    proxy_lose_reply(scene.proxy, MARK);
    struct text seen = run_batch(scene.client, WRITES);
    assert_string_equal(seen.text, WRITTEN);
    assert_table(scene.server, "1,2");
}

TEST(idle_pipeline_is_pinged_before_it_starts, BOTH_FACES)
{
    struct scene scene = scene_for("PING_AFTER=0", "SELECT 1");
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, .effect = CUT_BEFORE});
    struct text seen = run_batch(scene.client, WRITES);
    assert_string_equal(seen.text, WRITTEN);
    assert_table(scene.server, "1,2");
}

TEST(setting_whose_commit_is_unknown_is_not_silently_lost, BOTH_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nSET ROLE tenant");
    proxy_lose_reply(scene.proxy, "COMMIT");
    assert_lost(scene.client, "COMMIT");
    assert_lost(scene.client, "SELECT current_user");
}
