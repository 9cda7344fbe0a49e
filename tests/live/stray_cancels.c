/* A cancel that is meant for the program's statement may strike one that pgheal puts around it. */
#include "support/case.h"

#include <stdlib.h>

#define WRITE "INSERT INTO t VALUES (1)"
#define IDENTITY "SELECT current_catalog"

static void cancel_at(struct scene scene, const char *text)
{
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CANCEL, 'Q', .text = text});
}

static const struct {
    const char *name;
    const char *variable;
    const char *value;
    const char *const *parameters;
} holders[] = {
    {"exact", "PGHEAL_RETRY", "exact", NULL},
    {"exact_with_parameters", "PGHEAL_RETRY", "exact", PARAMETERS("1")},
    {"serialize", "PGHEAL_SERIALIZE", "INSERT INTO t VALUES ($1)", NULL},
};

TEST_ROWS(standalone_write_leaves_no_block_open, BOTH_FACES, holders)
{
    setenv(row->variable, row->value, 1);
    struct scene scene = scene_after("", "SELECT 1");
    cancel_at(scene, "COMMIT");
    assert_error(row->parameters
                     ? client_query_with(scene.client, "INSERT INTO t VALUES ($1)", row->parameters)
                     : client_query(scene.client, WRITE),
                 "57014");
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "2");
}

static const struct {
    const char *name;
    const char *text;
} rewinds[] = {{"in_the_pause", "SELECT pg_catalog.pg_sleep"},
               {"at_the_reopening", "BEGIN;"},
               {"when_it_is_given_up", "BEGIN;SELECT"}};

TEST_ROWS(conflict_retry_leaves_the_transaction_aborted, ALL_FACES, rewinds)
{
    struct scene scene = scene_after("CONFLICT_RETRIES=1 TRANSACTIONS=replay",
                                     "BEGIN\n" WRITE " RETURNING clock_timestamp()");
    cancel_at(scene, row->text);
    assert_error(client_query(scene.client, "DO 'BEGIN RAISE serialization_failure; END'"),
                 "40001");
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
    assert_error(client_query(scene.client, WRITE), "25P02");
    assert_runs(scene.client, "ROLLBACK");
    assert_table(scene.server, "");
}

TEST(conflict_retry_revives_no_deallocated_statement, ALL_FACES)
{
    struct scene scene = scene_after("CONFLICT_RETRIES=1 TRANSACTIONS=replay",
                                     "PREPARE a AS SELECT now()\nBEGIN\nEXECUTE a\nDEALLOCATE a");
    cancel_at(scene, "DEALLOCATE \"");
    assert_script(scene.client,
                  "!DO 'BEGIN RAISE serialization_failure; END'\nROLLBACK\nPREPARE a AS SELECT 2");
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
    assert_yields(scene.client, "EXECUTE a", "2");
}

TEST(write_that_is_rolled_back_reports_no_success_first, BOTH_FACES)
{
    struct scene scene = scene_after("RETRY=exact", "SELECT 1");
    cancel_at(scene, "BEGIN;");
    assert_true(PQsendQuery(scene.client->conn, WRITE));
    PGresult *first = client_next_result(scene.client);
    assert_int_equal(PQresultStatus(first), PGRES_FATAL_ERROR);
    PQclear(first);
    assert_table(scene.server, "");
}

TEST(commit_behind_a_cancelled_ping_fails, ALL_FACES)
{
    struct scene scene = scene_after("TRANSACTIONS=replay PING_AFTER=0", "BEGIN\n" WRITE);
    cancel_at(scene, "");
    struct reply commit = client_query(scene.client, "COMMIT");
    if (client_face == PIPELINED)
        assert_loss(commit);
    else
        assert_error(commit, "57014");
    assert_sends(scene.proxy, "COMMIT", 0);
    assert_runs(scene.client, "ROLLBACK");
    assert_table(scene.server, "");
}

TEST(cancelled_identity_query_lets_no_other_cluster_in, ALL_FACES)
{
    struct server *stranger = server_new_cluster();
    struct scene scene = scene_after("", "");
    cancel_at(scene, IDENTITY);
    assert_runs(scene.client, "SELECT 1");
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
    proxy_retarget(scene.proxy, stranger->port);
    scene_terminate(scene);
    assert_lost(scene.client, WRITE);
    assert_logged("reason=other_cluster", 1);
}

TEST(cancelled_readback_is_asked_again, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    cancel_at(scene, "SELECT pg_catalog.unnest");
    assert_script(scene.client, "SELECT set_config('app.x', lower('KEPT'), false)\nSELECT 1");
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
    scene_terminate(scene);
    assert_yields(scene.client, "SHOW app.x", "kept");
}

TEST(cancelled_lookup_is_asked_again, BOTH_FACES)
{
    struct scene scene =
        scene_after("RETRY=exact", "CREATE PROCEDURE add() LANGUAGE sql AS '" WRITE "'");
    cancel_at(scene, "SELECT pg_catalog.bool_or");
    assert_runs(scene.client, "CALL add()");
    assert_int_equal(proxy_counts(scene.proxy).faults, 1);
    proxy_lose_reply(scene.proxy, MARK);
    assert_runs(scene.client, "CALL add() " MARK);
    assert_table(scene.server, "1,1");
}

TEST(late_identity_does_not_take_the_programs_path_for_the_default, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    struct text usual = server_query(scene.server, "SHOW search_path");
    cancel_at(scene, IDENTITY);
    assert_script(scene.client, "SET search_path = elsewhere\nRESET ALL");
    scene_terminate(scene);
    assert_yields(scene.client, "SHOW search_path", usual.text);
}

TEST(late_identity_does_not_take_the_programs_user_for_the_login, ALL_FACES)
{
    struct scene scene = scene_after("", "");
    cancel_at(scene, IDENTITY);
    assert_runs(scene.client, "SET SESSION AUTHORIZATION tenant");
    assert_true(client_reset(scene.client));
    assert_yields(scene.client, "SELECT session_user", "tenant");
}

TEST(replacement_that_cancels_every_question_is_left_for_another, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CANCEL, 'Q', .text = IDENTITY, .times = 8});
    scene_terminate(scene);
    assert_runs(scene.client, WRITE);
    assert_true(proxy_counts(scene.proxy).connections > 2);
    assert_table(scene.server, "1");
}
