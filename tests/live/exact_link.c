/* A write or a COMMIT is lost with its link, while the server and the old backend live on. */
#include "live/outage/pending.h"
#include "live/outage/ways.h"

#include <signal.h>
#include <stdlib.h>

#define WRITE "INSERT INTO t VALUES (1)"

static struct reply commit_through(struct scene scene, const struct way *way, const char *write,
                                   struct fault fault)
{
    const char *commit = way_begin(way, scene.client, write);
    proxy_arm(scene.proxy, fault);
    struct reply reply = client_query(scene.client, commit);
    assert_int_equal(proxy_counts(scene.proxy).faults, fault.times ? fault.times : 1);
    return reply;
}

static long settled_rows(struct scene scene)
{
    finish_and_settle(scene.client, scene.server);
    return count_rows(scene.server, "t");
}

TEST_ROWS(lost_reply_is_made_good_without_a_second_write, ALL_FACES, ways)
{
    struct scene scene = way_open(row, server_shared());
    struct reply reply =
        commit_through(scene, row, WRITE " RETURNING v",
                       (struct fault){.effect = CUT_WHEN_ANSWERED, .text = "COMMIT"});
    assert_rows(reply, row->is_explicit ? "" : "1");
    assert_string_equal(reply.tag, row->is_explicit ? "COMMIT" : "INSERT 0 1");
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_int_equal(settled_rows(scene), 1);
    assert_sends(scene.proxy, "INSERT", 1);
    assert_connections(scene.proxy, 2);
}

TEST_ROWS(commit_still_on_its_way_cannot_land_after_the_verdict, ALL_FACES, ways)
{
    struct scene scene = way_open(row, server_shared());
    struct reply reply =
        commit_through(scene, row, WRITE, (struct fault){.effect = CUT_AND_HOLD, .text = "COMMIT"});
    AWAIT(proxy_counts(scene.proxy).held == 1);
    proxy_release(scene.proxy);
    assert_verdict(row, NOT_COMMITTED, reply, settled_rows(scene));
}

TEST(write_still_on_its_way_cannot_land_beside_its_second_copy, ALL_FACES)
{
    struct scene scene = way_open(&ways[STANDALONE], server_shared());
    for (int is_extended = 0; is_extended <= 1; is_extended++) {
        proxy_arm(scene.proxy, (struct fault){.effect = CUT_AND_HOLD, .text = "INSERT"});
        assert_ok(is_extended ? client_query_with(scene.client, "INSERT INTO t VALUES ($1)",
                                                  PARAMETERS("2"))
                              : client_query(scene.client, WRITE));
        AWAIT(proxy_counts(scene.proxy).held == 1);
        proxy_release(scene.proxy);
    }
    finish_and_settle(scene.client, scene.server);
    assert_table(scene.server, "1,2");
}

/* Returns while the backend is in the middle of its COMMIT, and waits at the gate. GATE itself
 * would forbid a replay, as any advisory lock does. */
static struct pending *begin_slow_commit(struct scene scene, const struct way *way,
                                         struct observer gate)
{
    server_query(scene.server, "CREATE TABLE turnstile ();"
                               "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS"
                               "  $$ BEGIN DELETE FROM turnstile; RETURN NULL; END $$;"
                               "CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON t"
                               "  INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION linger()");
    observer_query(gate, "BEGIN; LOCK turnstile IN EXCLUSIVE MODE");
    struct pending *commit = pending_query(scene.client, way_begin(way, scene.client, WRITE));
    await_lock_waiters(scene.server, 1);
    return commit;
}

TEST_ROWS(backend_that_is_still_committing_is_not_overtaken, BOTH_FACES, ways)
{
    struct scene scene = way_open(row, server_shared());
    struct observer gate = gate_close(scene.server);
    struct pending *commit = begin_slow_commit(scene, row, gate);
    proxy_cut(scene.proxy);
    AWAIT(proxy_counts(scene.proxy).connections > 1);
    sleep_ms(100); /* room for a hasty verdict */
    gate_open(gate);
    struct reply reply = pending_reply(commit);
    assert_verdict(row, reply.ok ? COMMITTED : NOT_COMMITTED, reply, settled_rows(scene));
}

TEST_ROWS(backend_that_will_not_finish_leaves_the_outcome_unknown, ALL_FACES, ways)
{
    set_policy("TIMEOUT=300ms");
    struct scene scene = way_open(row, server_shared());
    pid_t backend = PQbackendPID(scene.client->conn);
    struct observer gate = gate_close(scene.server);
    struct pending *commit = begin_slow_commit(scene, row, gate);
    struct text transaction_id = open_transaction_id(scene.server);
    REQUIRE(kill(backend, SIGSTOP) == 0);
    proxy_cut(scene.proxy);
    struct reply reply = pending_reply(commit);
    REQUIRE(kill(backend, SIGCONT) == 0);
    gate_open(gate);
    assert_verdict(row, UNKNOWN, reply, settled_rows(scene));
    assert_id_is_logged(transaction_id);
}

static void go_away(void *proxy)
{
    proxy_retarget(proxy, 0);
}

TEST_ROWS(server_that_stays_away_leaves_the_outcome_unknown, ALL_FACES, ways)
{
    set_policy("TIMEOUT=100ms");
    struct scene scene = way_open(row, server_shared());
    struct reply reply =
        commit_through(scene, row, WRITE,
                       (struct fault){TO_SERVER, CUT_WHEN_ANSWERED, .text = "COMMIT",
                                      .action = go_away, .argument = scene.proxy});
    assert_verdict(row, UNKNOWN, reply, settled_rows(scene));
    assert_id_is_logged(server_query(scene.server, "SELECT xmin FROM t"));
}

TEST_ROWS(second_loss_is_reported, ALL_FACES, ways)
{
    struct scene scene = way_open(row, server_shared());
    unsigned tries = row->runs_again ? 2 : 1;
    struct reply reply = commit_through(
        scene, row, WRITE, (struct fault){.effect = CUT_BEFORE, .text = "COMMIT", .times = tries});
    assert_loss(reply);
    assert_int_equal(settled_rows(scene), 0);
    assert_sends(scene.proxy, "INSERT", tries);
}

TEST_ROWS(commit_that_failed_unseen_is_not_taken_for_a_success, ALL_FACES, ways)
{
    struct scene scene = way_open(row, server_shared());
    server_query(scene.server, "ALTER TABLE t ADD UNIQUE (v) INITIALLY DEFERRED;" WRITE);
    struct reply reply =
        commit_through(scene, row, WRITE, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'E'});
    if (row->runs_again)
        assert_error(reply, "23505");
    else
        assert_loss(reply);
    assert_int_equal(settled_rows(scene), 1);
}

static const struct {
    const char *name;
    enum effect effect;
    enum verdict verdict;
} losses[] = {{"request", CUT_BEFORE, NOT_COMMITTED}, {"reply", CUT_WHEN_ANSWERED, COMMITTED}};

/* A subtransaction's id can be aborted inside a transaction that commits. */
TEST_ROWS(subtransactions_do_not_stand_in_for_their_parent, ALL_FACES, losses)
{
    struct scene scene = way_open(&ways[REPLAYED], server_shared());
    struct reply reply = commit_through(scene, &ways[REPLAYED],
                                        "SAVEPOINT a; " WRITE
                                        "; SAVEPOINT b; INSERT INTO t VALUES (2); ROLLBACK TO b",
                                        (struct fault){.effect = row->effect, .text = "COMMIT"});
    assert_verdict(&ways[REPLAYED], row->verdict, reply, settled_rows(scene));
    assert_table(scene.server, "1");
}

TEST_ROWS(write_to_an_unlogged_table_is_resolved, ALL_FACES, losses)
{
    struct scene scene = way_open(&ways[STANDALONE], server_shared());
    server_query(scene.server, "ALTER TABLE t SET UNLOGGED");
    struct reply reply = commit_through(scene, &ways[STANDALONE], WRITE,
                                        (struct fault){.effect = row->effect, .text = "COMMIT"});
    assert_verdict(&ways[STANDALONE], row->verdict, reply, settled_rows(scene));
}

TEST_ROWS(commit_of_a_transaction_that_only_read_succeeds, ALL_FACES, losses)
{
    struct scene scene = way_open(&ways[REPLAYED], server_shared());
    assert_ok(commit_through(scene, &ways[REPLAYED], "TABLE t",
                             (struct fault){.effect = row->effect, .text = "COMMIT"}));
}

static long take_notifications(struct client *listener)
{
    long count = 0;
    assert_runs(listener, "SELECT 1");
    assert_runs(listener, "SELECT 2");
    for (PGnotify *notification; (notification = PQnotifies(listener->conn)); count++)
        PQfreemem(notification);
    return count;
}

/* Such a transaction has no id until it commits. */
TEST_ROWS(notification_is_sent_once, ALL_FACES, losses)
{
    static const char *const notifiers[] = {"NOTIFY news", "SELECT pg_notify('news', '')",
                                            "DO $$ BEGIN NOTIFY news; END $$"};
    struct scene scene = way_open(&ways[REPLAYED], server_shared());
    struct client *listener = client_connect("%s", scene.server->conninfo);
    assert_runs(listener, "LISTEN news");
    for (size_t i = 0; i < 2 * COUNT_OF(notifiers); i++) {
        const char *commit =
            way_begin(&ways[i % 2 ? REPLAYED : STANDALONE], scene.client, notifiers[i / 2]);
        proxy_arm(scene.proxy, (struct fault){.effect = row->effect, .text = "COMMIT"});
        assert_ok(client_query(scene.client, commit));
        assert_int_equal(proxy_counts(scene.proxy).faults, i + 1);
        assert_int_equal(take_notifications(listener), 1);
    }
}

static const struct {
    const char *name;
    const char *sql;
    const char *tag;
    const char *rows;
} unwrappable[] = {
    {"vacuum", "VACUUM t", "VACUUM", ""},
    {"concurrent_index", "CREATE INDEX CONCURRENTLY ON t (v)", "CREATE INDEX", ""},
    {"committing_procedure", "CALL two_steps()", "CALL", "1,2"},
    {"committing_block", "DO $$ BEGIN CALL two_steps(); END $$", "DO", "1,2"},
    {"string_with_two_commits", "BEGIN; " WRITE "; COMMIT; BEGIN; INSERT INTO t VALUES (2); COMMIT",
     "COMMIT", "1,2"},
};

TEST_ROWS(statement_that_commits_by_itself_is_not_run_twice, ALL_FACES, unwrappable)
{
    struct scene scene = way_open(&ways[REPLAYED], server_shared());
    server_query(scene.server, "CREATE PROCEDURE two_steps() LANGUAGE plpgsql AS"
                               "  $$ BEGIN " WRITE "; COMMIT; INSERT INTO t VALUES (2); END $$");
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'C', .text = row->tag});
    assert_lost(scene.client, row->sql);
    finish_and_settle(scene.client, scene.server);
    assert_table(scene.server, row->rows);
}

/* Other languages have words of their own for COMMIT, and report a refused one in their own way. */
TEST(procedure_in_another_language_is_not_held_open, ALL_FACES)
{
    struct scene scene = way_open(&ways[STANDALONE], server_shared());
    server_query(scene.server, "CREATE OR REPLACE LANGUAGE other HANDLER plpgsql_call_handler;"
                               "CREATE PROCEDURE p() LANGUAGE other AS 'BEGIN " WRITE "; END'");
    assert_runs(scene.client, "CALL p()");
    assert_sends(scene.proxy, "BEGIN", 0);
    assert_table(scene.server, "1");
}

TEST(commit_that_could_not_be_probed_is_said_to_be_unknown, ALL_FACES)
{
    struct scene scene = way_open(&ways[STANDALONE], server_shared());
    proxy_lose_reply(scene.proxy, "COMMIT");
    struct reply reply = client_query(scene.client, "BEGIN; " WRITE "; COMMIT; SELECT 1");
    assert_loss(reply);
    assert_string_equal(reply.sqlstate, "08007");
    assert_int_equal(settled_rows(scene), 1);
}

static const struct {
    const char *name;
    const char *setting;
    const char *sqlstate;
} unrestorables[] = {
    {"local_time_zone", "SET LOCAL TIME ZONE 'America/Lima'", "08007"},
    {"setting_that_libpq_is_not_told", "SET LOCAL work_mem = '1MB'", ""},
};

/* Only the catalog shows the trigger, so the heal is refused after the commit has been found. */
TEST_ROWS(commit_without_a_replacement_is_told_unless_a_local_setting_would_outlast_it, BOTH_FACES,
          unrestorables)
{
    struct scene scene = way_open(&ways[STANDALONE], server_shared());
    server_query(scene.server,
                 "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$"
                 "  BEGIN PERFORM set_config('app.seen', 'yes', false); RETURN NEW; END $$;"
                 "CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()");
    assert_script(scene.client, text_of("BEGIN\n%s\n" WRITE, row->setting).text);
    proxy_lose_reply(scene.proxy, "COMMIT");
    struct reply reply = client_query(scene.client, "COMMIT");
    assert_int_equal(reply.ok, !*row->sqlstate);
    assert_string_equal(reply.sqlstate, row->sqlstate);
    assert_lost(scene.client, "SELECT 1");
    assert_int_equal(settled_rows(scene), 1);
}

TEST(results_of_its_own_do_not_depend_on_the_environment, ALL_FACES)
{
    struct scene scene = way_open(&ways[TRANSACTION], server_shared());
    setenv("PGMAXPROTOCOLVERSION", "3.2", 1);
    setenv("PGMINPROTOCOLVERSION", "3.2", 1);
    setenv("PGSSLCERTMODE", "require", 1);
    setenv("PGREQUIREAUTH", "password", 1);
    setenv("PGCONNECT_TIMEOUT", "5", 1);
    struct reply reply =
        commit_through(scene, &ways[TRANSACTION], WRITE,
                       (struct fault){.effect = CUT_WHEN_ANSWERED, .text = "COMMIT"});
    assert_string_equal(reply.tag, "COMMIT");
}

static const struct {
    const char *name;
    const char *sql;
    bool is_resent;
} irrevocables[] = {
    {"changes",
     "SELECT count(*) FROM pg_logical_slot_get_binary_changes('s', NULL, NULL,"
     " 'proto_version', '1', 'publication_names', 'p')",
     false},
    {"message", "SELECT pg_logical_emit_message(false, 'app', 'x')", false},
    {"message_in_a_block", "DO $$BEGIN PERFORM pg_logical_emit_message(false, 'app', 'x'); END$$",
     false},
    {"message_in_a_transaction", "BEGIN; SELECT pg_logical_emit_message(false, 'app', 'x')", false},
    {"transactional_message", "SELECT pg_logical_emit_message(true, 'app', 'x')", true},
};

TEST_ROWS(what_no_rollback_undoes_is_not_run_again, BOTH_FACES, irrevocables)
{
    struct server *server = server_new();
    server_configure(server, "wal_level = logical");
    server_restart(server);
    server_query(server, "CREATE PUBLICATION p FOR TABLE t");
    server_query(server, "SELECT pg_create_logical_replication_slot('s', 'pgoutput')");
    server_query(server, WRITE);
    struct scene scene = way_open(&ways[REPLAYED], server);
    proxy_lose_reply(scene.proxy, MARK);
    struct reply reply = client_query(scene.client, text_of("%s " MARK, row->sql).text);
    assert_int_equal(reply.ok, row->is_resent);
    assert_int_equal(reply.connection_bad, !row->is_resent);
    assert_sends(scene.proxy, MARK, 1 + row->is_resent);
}
