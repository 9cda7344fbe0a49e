/* An empty transaction is reopened. One that has done work stays lost until the program ends it. */
#include "support/case.h"

#define WORK "BEGIN\nINSERT INTO t VALUES (1)\nSET app.tenant = 'lost'\nSAVEPOINT s"

static void assert_nothing_runs(struct scene scene)
{
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_loss(client_query_with(scene.client, "INSERT INTO t VALUES ($1)", PARAMETERS("3")));
    assert_lost(scene.client, "SELECT 1");
}

static void assert_autocommit_is_back(struct scene scene, const char *table)
{
    assert_runs(scene.client, "INSERT INTO t VALUES (9)");
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_table(scene.server, table);
}

static const struct {
    const char *name;
    const char *sql;
    bool succeeds;
    bool ends;
} endings[] = {
    {"rollback", "ROLLBACK", true, true},
    {"abort", "/* done */ abort work;", true, true},
    {"commit", "COMMIT", false, true},
    {"end", "END TRANSACTION", false, true},
    {"prepare_transaction", "PREPARE TRANSACTION 'lost'", false, true},
    {"rollback_to", "ROLLBACK TO s", false, false},
    {"release", "RELEASE s", false, false},
    {"begin", "BEGIN", false, false},
    {"commit_and_chain", "COMMIT AND CHAIN", false, false},
    {"commit_then_begin", "COMMIT; BEGIN", false, false},
};

TEST_ROWS(lost_transaction_stays_lost_until_it_is_ended, ALL_FACES, endings)
{
    struct scene scene = scene_after("RETRY=always", "SET app.tenant = 'kept'\n" WORK);
    scene_terminate(scene);
    assert_nothing_runs(scene);
    assert_connections(scene.proxy, 1);

    struct reply reply = client_query(scene.client, row->sql);
    if (row->succeeds) {
        assert_ok(reply);
        assert_string_equal(reply.tag, "ROLLBACK");
    } else {
        assert_loss(reply);
    }
    if (!row->ends) {
        assert_nothing_runs(scene);
        assert_runs(scene.client, "ROLLBACK");
    }
    assert_autocommit_is_back(scene, "9");
    assert_yields(scene.client, "SHOW app.tenant", "kept");
    assert_connections(scene.proxy, 2);
}

TEST(rollback_heals_a_lost_transaction_that_had_set_a_role, ALL_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nSET ROLE pg_monitor");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_runs(scene.client, "ROLLBACK");
    assert_yields(scene.client, "SELECT current_user = session_user", "t");
}

TEST(malformed_commit_does_not_end_a_lost_transaction, BOTH_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nINSERT INTO t VALUES (1)");
    scene_terminate(scene);
    assert_lost(scene.client, "COMMIT it");
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_runs(scene.client, "ROLLBACK");
    assert_table(scene.server, "");
}

TEST(rollback_succeeds_when_it_is_the_first_to_meet_the_loss, ALL_FACES)
{
    struct scene scene = scene_after("", WORK);
    scene_terminate(scene);
    assert_script(scene.client, "ROLLBACK\n" WORK);
    proxy_lose_request(scene.proxy, MARK);
    assert_runs(scene.client, "ROLLBACK " MARK);
    assert_string_equal(scene.client->notices.text, "");
    assert_autocommit_is_back(scene, "9");
    assert_connections(scene.proxy, 3);
}

TEST(prepared_statements_fail_in_a_lost_transaction_and_can_end_it, ALL_FACES)
{
    struct scene scene = scene_after("", WORK);
    assert_ok(client_prepare(scene.client, "add", "INSERT INTO t VALUES (2)"));
    assert_ok(client_prepare(scene.client, "undo", "ROLLBACK"));
    scene_terminate(scene);
    assert_loss(client_execute(scene.client, "add", NULL));
    assert_loss(client_execute(scene.client, "add", NULL));
    assert_ok(client_execute(scene.client, "undo", NULL));
    assert_ok(client_execute(scene.client, "add", NULL));
    assert_table(scene.server, "2");
}

TEST(rollback_and_chain_leaves_a_transaction_open_or_lost, ALL_FACES)
{
    struct scene scene = scene_after("", WORK);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_rows_or_loss(client_query(scene.client, "ROLLBACK AND CHAIN"), "");
    assert_rows_or_loss(client_query(scene.client, "INSERT INTO t VALUES (2)"), "");
    assert_runs(scene.client, "ROLLBACK");
    assert_autocommit_is_back(scene, "9");
}

TEST(failed_transaction_does_not_come_back_as_a_good_one, ALL_FACES)
{
    struct scene scene = scene_after("", "BEGIN\n!SELEC");
    scene_terminate(scene);
    assert_nothing_runs(scene);
    assert_runs(scene.client, "ROLLBACK");
    assert_autocommit_is_back(scene, "9");
}

static const struct {
    const char *name;
    const char *before;
    const char *sql;
    const char *table;
} openers[] = {
    {"begin", "SELECT 1", "BEGIN " MARK, "9"},
    {"begin_and_write", "SELECT 1", "BEGIN; INSERT INTO t VALUES (1) " MARK, "9"},
    {"write_and_begin", "SELECT 1", "INSERT INTO t VALUES (1); START TRANSACTION " MARK, "9"},
    {"commit_and_chain", "BEGIN\nINSERT INTO t VALUES (1)", "COMMIT AND CHAIN " MARK, "1,9"},
};

TEST_ROWS(failed_string_that_would_leave_a_block_open_is_a_lost_transaction, ALL_FACES, openers)
{
    struct scene scene = scene_after("RETRY=unsent", row->before);
    proxy_lose_reply(scene.proxy, MARK);
    assert_lost(scene.client, row->sql);
    assert_nothing_runs(scene);
    assert_runs(scene.client, "ROLLBACK");
    assert_autocommit_is_back(scene, row->table);
}

TEST(begin_that_found_no_server_is_a_lost_transaction, ALL_FACES)
{
    struct scene scene = scene_after("TIMEOUT=0", "SELECT 1");
    proxy_retarget(scene.proxy, 0);
    scene_terminate(scene);
    assert_lost(scene.client, "BEGIN");
    proxy_retarget(scene.proxy, scene.server->port);
    sleep_ms(300); /* past the time in which calls fail without an attempt */
    assert_nothing_runs(scene);
    AWAIT(client_query(scene.client, "ROLLBACK").ok);
    assert_autocommit_is_back(scene, "9");
}

static const struct {
    const char *name;
    const char *script;
    const char *modes;
} empty[] = {
    {"plain", "BEGIN", "read committed|off|off"},
    {"with_modes", "START TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY, DEFERRABLE",
     "serializable|on|on"},
    {"set_transaction", "BEGIN\nSET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
     "repeatable read|off|off"},
    {"session_default", "SET default_transaction_read_only = on\nBEGIN", "read committed|on|off"},
    {"chained", "BEGIN ISOLATION LEVEL SERIALIZABLE\nTABLE t\nCOMMIT AND CHAIN",
     "serializable|off|off"},
};

TEST_ROWS(empty_transaction_is_reopened_with_its_modes, ALL_FACES, empty)
{
    struct scene scene = scene_after("RETRY=unsent", row->script);
    scene_terminate(scene);
    assert_yields(scene.client,
                  "SELECT current_setting('transaction_isolation'),"
                  " current_setting('transaction_read_only'),"
                  " current_setting('transaction_deferrable')",
                  row->modes);
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_INTRANS);
    assert_connections(scene.proxy, 2);
}

TEST(reopened_transaction_has_no_snapshot_yet_and_rolls_back_whole, ALL_FACES)
{
    struct scene scene = scene_after("", "SET app.tenant = 'acme'");
    assert_ok(client_query_with(scene.client, "BEGIN", NULL));
    scene_terminate(scene);
    assert_script(scene.client, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE\n"
                                "INSERT INTO t VALUES (1)\nROLLBACK");
    assert_yields(scene.client, "SHOW app.tenant", "acme");
    assert_table(scene.server, "");
}

TEST(local_setting_is_not_dropped_from_a_transaction, ALL_FACES)
{
    struct scene scene = scene_after("", "BEGIN\nSET LOCAL ROLE tenant");
    scene_terminate(scene);
    assert_rows_or_loss(client_query(scene.client, "SELECT current_user"), "tenant");
}

TEST(large_object_is_not_written_outside_its_lost_transaction, BLOCKING | PIPELINED)
{
    struct scene scene = scene_after("", "BEGIN");
    Oid object = lo_creat(scene.client->conn, 0);
    assert_int_not_equal(object, InvalidOid);
    scene_terminate(scene);
    assert_nothing_runs(scene);
    assert_int_equal(lo_create(scene.client->conn, object), InvalidOid);
    assert_lost(scene.client, "COMMIT");
    assert_server(scene.server, "SELECT count(*) FROM pg_largeobject_metadata", "0");
}
