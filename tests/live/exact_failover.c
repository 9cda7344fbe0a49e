/* A COMMIT or its reply is lost, and it is a standby that has to tell what became of it. */
#include "live/outage/history.h"
#include "live/outage/pending.h"
#include "live/outage/standby.h"

#define IN_STEP .new_standby = standby_new_synchronous
#define BEHIND .new_standby = standby_new_stale

static const struct history promotions[] = {
    /* It is provable only if little other WAL was written around it. */
    {"standby_has_the_commit", TO_CLIENT, ANY_TRUE, {fail_over, others_commit}, IN_STEP},
    {"commit_never_arrived", TO_SERVER, NOT_COMMITTED, {fail_over, others_commit}, IN_STEP},
    {"commit_died_with_the_primary", TO_CLIENT, NOT_COMMITTED, {fail_over, others_commit}, BEHIND},
    {"id_reused_before_a_crash", TO_CLIENT, ANY_TRUE, {fail_over, others_commit, crash}, BEHIND},
    {"primary_still_serves", TO_CLIENT, COMMITTED, {others_commit}, IN_STEP},
};

TEST_ROWS(write_is_resolved_with_a_standby, BOTH_FACES, promotions)
{
    assert_history_ends_in_its_verdict(row, &ways[client_face == ASYNC ? STANDALONE : REPLAYED]);
}

static void crash_onto_the_standby(void *argument)
{
    struct stage *stage = argument;
    server_crash(stage->scene.server);
    proxy_retarget(stage->scene.proxy, stage->standby->port);
}

static const struct {
    const char *name;
    const char *policy;
    enum verdict verdict;
} laggards[] = {
    {"until_promoted", "STANDBY=reads TIMEOUT=1min", ANY_TRUE},
    {"never_promoted", "STANDBY=reads TIMEOUT=300ms", UNKNOWN},
};

/* It has the commit on disk and has not replayed it, so it would deny the transaction. */
TEST_ROWS(lagging_standby_is_not_believed, BOTH_FACES, laggards)
{
    set_policy(row->policy);
    struct stage stage = {.scene = way_open(&ways[STANDALONE], server_new())};
    stage.standby = standby_new_synchronous(stage.scene.server);
    server_configure(stage.standby, "recovery_min_apply_delay = 1h");
    proxy_arm(stage.scene.proxy,
              (struct fault){TO_SERVER, CUT_WHEN_ANSWERED, .text = "COMMIT",
                             .action = crash_onto_the_standby, .argument = &stage});
    struct pending *write = pending_query(stage.scene.client, "INSERT INTO t VALUES (1)");
    if (row->verdict != UNKNOWN)
        pending_await_retries(write, stage.scene.proxy);
    else
        AWAIT(pending_is_done(write));
    assert_table(stage.standby, "");
    server_promote(stage.standby);
    struct reply reply = pending_reply(write);
    assert_verdict(&ways[STANDALONE], row->verdict, reply, count_rows(stage.standby, "t"));
    assert_table(stage.standby, "1");
    assert_sends(stage.scene.proxy, "INSERT", 1);
}

static const struct {
    const char *name;
    bool is_terminated;
} waits[] = {{"link_cut", false}, {"backend_terminated", true}};

/* Had the connection held, this COMMIT would not have returned. */
TEST_ROWS(commit_that_no_synchronous_standby_has_is_not_confirmed, BOTH_FACES, waits)
{
    set_policy("TIMEOUT=500ms");
    struct server *server = server_new();
    server_configure(server, "synchronous_standby_names = 'absent'");
    server_restart(server);
    struct scene scene = way_open(&ways[STANDALONE], server);
    struct pending *write = pending_query(scene.client, "INSERT INTO t VALUES (1)");
    server_await(server, "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    struct text transaction_id = open_transaction_id(server);
    if (row->is_terminated)
        server_terminate(server);
    else
        proxy_cut(scene.proxy);
    struct reply reply = pending_reply(write);
    assert_verdict(&ways[STANDALONE], UNKNOWN, reply, count_rows(server, "t"));
    assert_id_is_logged(transaction_id);
    assert_sends(scene.proxy, "INSERT", 1);
}
