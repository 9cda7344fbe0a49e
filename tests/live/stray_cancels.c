/* A cancel that is meant for the program's statement may strike one that pgheal puts around it. */
#include "support/case.h"

#include <stdlib.h>

#define WRITE "INSERT INTO t VALUES (1)"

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

TEST_ROWS(conflict_retry_leaves_the_transaction_aborted, BOTH_FACES, rewinds)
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
