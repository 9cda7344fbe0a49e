/* What the server's own FATAL proves, and when somebody meant it. */
#include "live/outage/pending.h"

#define EXACT "RETRY=exact TRANSACTIONS=replay"
#define GATED_WRITE "INSERT INTO t SELECT 1 FROM " GATE " " MARK

static struct reply terminate_during(struct scene scene, const char *sql)
{
    struct observer gate = gate_close(scene.server);
    struct pending *pending = pending_query(scene.client, sql);
    await_lock_waiters(scene.server, 1);
    server_terminate(scene.server);
    gate_open(gate);
    return pending_reply(pending);
}

TEST(interrupted_write_is_resent_by_default, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    assert_ok(terminate_during(scene, GATED_WRITE));
    assert_table(scene.server, "1");
    assert_sends(scene.proxy, MARK, 2);
}

static const struct {
    const char *name;
    const char *policy;
} policies[] = {{"safe", "RERUN_TERMINATED=0"}, {"exact", EXACT " RERUN_TERMINATED=0"}};

TEST_ROWS(write_that_an_operator_stopped_stays_stopped, ALL_FACES, policies)
{
    struct scene scene = scene_after(row->policy, "SELECT 1");
    assert_loss(terminate_during(scene, GATED_WRITE));
    assert_logged("reason=terminated", 1);
    assert_yields(scene.client, "SELECT count(*) FROM t", "0");
}

TEST(transaction_that_an_operator_stopped_is_replayed_only_if_it_never_wrote, ALL_FACES)
{
    struct scene scene = scene_after(EXACT " RERUN_TERMINATED=0", "BEGIN\nSELECT 1");
    scene_terminate(scene);
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    scene_terminate(scene);
    assert_lost(scene.client, "COMMIT");
    assert_table(scene.server, "");
}

TEST(restart_is_no_deliberate_stop, BLOCKING)
{
    set_policy(EXACT " RERUN_TERMINATED=0");
    struct scene scene = scene_open(server_new());
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
    server_restart(scene.server);
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "1");
}

TEST(transaction_that_the_server_timed_out_is_not_replayed, ALL_FACES)
{
    struct scene scene = scene_after(
        EXACT, "BEGIN\nINSERT INTO t VALUES (1)\nSET idle_in_transaction_session_timeout = 1");
    proxy_await_closed(scene.proxy);
    assert_lost(scene.client, "COMMIT");
    assert_logged("reason=server_timeout", 1);
    assert_table(scene.server, "");
}

/* The FATAL takes the place of the ReadyForQuery, as when a shutdown comes between the two. */
static void answer_with_last_words(struct scene scene)
{
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, OMIT, .type = 'Z', .after_request = MARK});
}

static void terminate_once_dropped(void *argument)
{
    const struct scene *scene = argument;
    AWAIT(proxy_counts(scene->proxy).faults > 0);
    server_terminate(scene->server);
}

TEST(tag_before_the_last_words_proves_only_a_simple_querys_commit, BOTH_FACES)
{
    for (int is_simple = 1; is_simple >= 0; is_simple--) {
        struct scene scene = scene_after("", "TRUNCATE t");
        const char *sql = "INSERT INTO t VALUES (1) RETURNING v " MARK;
        answer_with_last_words(scene);
        struct task *task = task_start(terminate_once_dropped, &scene);
        if (is_simple)
            assert_rows(client_query(scene.client, sql), "1");
        else
            assert_loss(client_query_with(scene.client, sql, NULL));
        task_join(task);
        assert_yields(scene.client, "TABLE t", "1");
        assert_sends(scene.proxy, MARK, 1);
    }
}

TEST(rollback_ends_the_old_backend_and_frees_its_locks, ALL_FACES)
{
    struct scene scene = scene_after("", "INSERT INTO t VALUES (1)\nBEGIN\nUPDATE t SET v = 2");
    proxy_arm(scene.proxy,
              (struct fault){TO_SERVER, CUT_BEFORE, .text = MARK, .keep_server_side = true});
    assert_lost(scene.client, "SELECT 1 " MARK);
    assert_runs(scene.client, "ROLLBACK");
    assert_runs(scene.client, "UPDATE t SET v = 3");
    assert_table(scene.server, "3");
}
