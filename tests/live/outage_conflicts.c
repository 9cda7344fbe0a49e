/* PGHEAL_CONFLICT_RETRIES: the victim of a deadlock or a serialization failure runs again. */
#include "live/outage/pending.h"
#include "support/newer.h"

/* conflict(n, code) fails its first n calls. The sequence counts them through rollbacks. */
static struct scene scene_with_conflicts(const char *policy)
{
    set_policy(policy);
    struct scene scene = scene_open(server_shared());
    server_query(scene.server,
                 "CREATE SEQUENCE calls;"
                 "CREATE FUNCTION conflict(n int, code text) RETURNS int LANGUAGE plpgsql AS $$"
                 "  BEGIN IF nextval('calls') <= n THEN RAISE USING errcode = code; END IF;"
                 "  RETURN 1; END $$;"
                 "CREATE PROCEDURE two_steps() LANGUAGE plpgsql AS $$"
                 "  BEGIN INSERT INTO t VALUES (5); COMMIT; PERFORM conflict(1, '40001'); END $$");
    return scene;
}

#define FAILING(times, code) "INSERT INTO t VALUES (conflict(" #times ", '" code "'))"

static const struct {
    const char *name;
    const char *policy;
    const char *sql;
    const char *error;
    const char *calls;
    const char *rows;
} statements[] = {
    {"not_by_default", "", FAILING(1, "40001"), "40001", "1", ""},
    {"serialization_failure", "CONFLICT_RETRIES=2", FAILING(2, "40001"), NULL, "3", "1"},
    {"deadlock", "CONFLICT_RETRIES=2", FAILING(1, "40P01"), NULL, "2", "1"},
    {"under_exact", "CONFLICT_RETRIES=2 RETRY=exact", FAILING(2, "40001"), NULL, "3", "1"},
    {"no_more_than_asked", "CONFLICT_RETRIES=2", FAILING(3, "40P01"), "40P01", "3", ""},
    {"no_other_error", "CONFLICT_RETRIES=2", FAILING(1, "40003"), "40003", "1", ""},
    {"not_a_procedure_that_commits", "CONFLICT_RETRIES=2", "CALL two_steps()", "40001", "1", "5"},
    {"not_a_string_that_commits", "CONFLICT_RETRIES=2",
     "BEGIN; INSERT INTO t VALUES (5); COMMIT;" FAILING(1, "40001"), "40001", "1", "5"},
};

TEST_ROWS(standalone_victim_runs_again, BOTH_FACES, statements)
{
    struct scene scene = scene_with_conflicts(row->policy);
    struct reply reply = client_query(scene.client, row->sql);
    if (row->error)
        assert_error(reply, row->error);
    else
        assert_ok(reply);
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_server(scene.server, "SELECT last_value FROM calls", row->calls);
    assert_table(scene.server, row->rows);
    assert_connections(scene.proxy, 1);
}

TEST(pause_before_a_retry_never_blocks_an_event_loop, ASYNC)
{
    case_allow_seconds(30);
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=1000000");
    assert_true(PQsendQuery(scene.client->conn, FAILING(1000000, "40001")));
    AWAIT(PQconsumeInput(scene.client->conn) && PQisBusy(scene.client->conn) &&
          proxy_sends(scene.proxy, "INSERT") > 2);
    server_query(scene.server, "SELECT setval('calls', 1000000)");
    assert_ok(client_collect(scene.client, 1));
    assert_table(scene.server, "1");
}

static const struct {
    const char *name;
    const char *policy;
    const char *first; /* the victim's statement before the deadlock */
    bool is_saved;
} deadlocks[] = {
    {"under_replay", "TRANSACTIONS=replay", "SELECT 1", true},
    {"under_replay_and_exact", "TRANSACTIONS=replay RETRY=exact", "SELECT 1", true},
    {"not_without_replay", "", "SELECT 1", false},
    {"not_if_it_read_what_changed", "TRANSACTIONS=replay", "SELECT sum(n) FROM accounts", false},
    {"not_if_it_took_a_lock", "TRANSACTIONS=replay", "SELECT pg_advisory_xact_lock(1)", false},
};

static void await_winner(void *winner)
{
    AWAIT(pending_is_done(winner));
}

TEST_ROWS(deadlocked_transaction_runs_again, BOTH_FACES, deadlocks)
{
    set_policy(text_of("CONFLICT_RETRIES=3 %s", row->policy).text);
    struct scene scene = scene_open(server_shared());
    server_query(scene.server,
                 "CREATE TABLE accounts AS SELECT id, 0 AS n FROM generate_series(1, 2) id");
    struct client *rival =
        client_connect("%s options=-cdeadlock_timeout=1h", scene.server->conninfo);
    assert_runs(scene.client, "SET deadlock_timeout = '10ms'");
    assert_runs(scene.client, "BEGIN");
    assert_runs(scene.client, "UPDATE accounts SET n = n + 1 WHERE id = 1");
    assert_runs(scene.client, row->first);
    assert_runs(rival, "BEGIN; UPDATE accounts SET n = n + 10 WHERE id = 2");
    struct pending *winner =
        pending_query(rival, "UPDATE accounts SET n = n + 10 WHERE id = 1; COMMIT");
    await_lock_waiters(scene.server, 1);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, PASS, .type = 'E', .action = await_winner,
                                          .argument = winner});

    struct reply reply = client_query(scene.client, "UPDATE accounts SET n = n + 1 WHERE id = 2");
    if (row->is_saved)
        assert_ok(reply);
    else
        assert_error(reply, "40P01");
    assert_ok(pending_reply(winner));
    assert_int_equal(PQtransactionStatus(scene.client->conn),
                     row->is_saved ? PQTRANS_INTRANS : PQTRANS_INERROR);
    assert_string_equal(client_query(scene.client, "COMMIT").tag,
                        row->is_saved ? "COMMIT" : "ROLLBACK");
    assert_server(scene.server, "SELECT n FROM accounts", row->is_saved ? "11,11" : "10,10");
    assert_connections(scene.proxy, 1);
}

static const struct {
    const char *name;
    const char *policy;
} committers[] = {{"safe", "RETRY=safe"}, {"exact", "RETRY=exact"}};

TEST_ROWS(transaction_that_fails_at_its_commit_runs_again, BOTH_FACES, committers)
{
    set_policy(row->policy);
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=1 TRANSACTIONS=replay");
    server_query(scene.server, "CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS"
                               "  $$ BEGIN PERFORM conflict(1, '40001'); RETURN NULL; END $$;"
                               "CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t"
                               "  INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION late()");
    assert_runs(scene.client, "BEGIN ISOLATION LEVEL SERIALIZABLE");
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    assert_string_equal(client_query(scene.client, "COMMIT").tag, "COMMIT");
    assert_sends(scene.proxy, "INSERT", 2);
    assert_table(scene.server, "1");
}

TEST(victim_inside_a_savepoint_can_still_roll_back_to_it, BOTH_FACES)
{
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=1 TRANSACTIONS=replay");
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (7) RETURNING now()\nSAVEPOINT s");
    assert_error(client_query(scene.client, FAILING(1, "40P01")), "40P01");
    assert_script(scene.client, "ROLLBACK TO s\nCOMMIT");
    assert_table(scene.server, "7");
}

static const struct {
    const char *name;
    bool is_lost;
} pauses[] = {{"healthy", false}, {"lost_in_the_pause", true}};

TEST_ROWS(procedure_runs_again_only_while_it_cannot_commit, BOTH_FACES, pauses)
{
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=1");
    server_query(scene.server, "CREATE PROCEDURE job() LANGUAGE plpgsql AS"
                               "  $$ BEGIN " FAILING(1, "40001") "; END $$");
    assert_runs(scene.client, "CALL job()");
    server_query(scene.server, "ALTER SEQUENCE calls RESTART; DROP PROCEDURE job;"
                               "ALTER PROCEDURE two_steps RENAME TO job");
    if (row->is_lost) {
        proxy_lose_request(scene.proxy, "pg_sleep(");
        assert_lost(scene.client, "CALL job()");
    } else {
        assert_error(client_query(scene.client, "CALL job()"), "40001");
    }
    assert_table(scene.server, "1,5");
}

#define FUNCTION(body) "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$SELECT " body "$$\n"
#define LOCK "pg_advisory_lock(1)"
#define UNLOCK "pg_advisory_unlock(1)"
#define CONFLICT "conflict(1, '40001')"

static const struct {
    const char *name;
    const char *script;
    const char *probe;
    const char *rows;
} remnants[] = {
    {"held_cursor",
     "DECLARE c CURSOR WITH HOLD FOR VALUES (1), (2), (3)\nBEGIN\nFETCH c\n!SELECT " CONFLICT,
     "FETCH c", "2"},
    {"unlock", "SELECT " LOCK ", " LOCK "\nBEGIN\nSELECT " UNLOCK "\n!SELECT " CONFLICT,
     "SELECT " UNLOCK, "t"},
    {"standalone_unlock", "SELECT " LOCK ", " LOCK "\n!SELECT " UNLOCK ", " CONFLICT,
     "SELECT " UNLOCK, "t"},
    {"unlock_by_function",
     FUNCTION(UNLOCK) "SELECT " LOCK ", " LOCK "\nBEGIN\nSELECT f()\n!SELECT " CONFLICT,
     "SELECT " UNLOCK, "t"},
    {"lock_by_standalone_victim", FUNCTION(LOCK ", " CONFLICT) "!SELECT f()",
     "SELECT " UNLOCK ", " UNLOCK, "t|f"},
    {"lock_by_victim", FUNCTION(LOCK ", " CONFLICT) "BEGIN\n!SELECT f()",
     "SELECT " UNLOCK ", " UNLOCK, "t|f"},
    {"deallocated_statement",
     "BEGIN\nPREPARE \"a\"\"b\" AS SELECT now()\nEXECUTE \"a\"\"b\"\nDEALLOCATE "
     "\"a\"\"b\"\n!SELECT " CONFLICT,
     "SELECT count(*) FROM pg_prepared_statements", "0"},
    {"string_that_deallocates",
     "PREPARE a AS SELECT 1\nPREPARE b AS SELECT 2\nBEGIN\nDEALLOCATE b; EXECUTE a\nEXECUTE "
     "a\n!SELECT " CONFLICT,
     "EXECUTE a", "1"},
    {"deallocate_that_failed",
     "BEGIN\nSAVEPOINT s\n!DEALLOCATE a\nROLLBACK TO s\nRELEASE s\nPREPARE a AS SELECT "
     "7\n!SELECT " CONFLICT,
     "EXECUTE a", "7"},
    {"lastval",
     "CREATE SEQUENCE s\nSELECT nextval('s')\n"
     "!INSERT INTO t VALUES (lastval()); SELECT nextval('s'), " CONFLICT,
     "TABLE t", ""},
    {"currval_by_function",
     "CREATE SEQUENCE s\n" FUNCTION(
         "currval('s')") "SELECT nextval('s')\n"
                         "BEGIN\nSELECT f()\n!SELECT nextval('s'), " CONFLICT,
     "SELECT currval('s')", "2"},
};

TEST_ROWS(what_outlives_the_rollback_is_not_done_twice, BOTH_FACES, remnants)
{
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=2 TRANSACTIONS=replay");
    assert_script(scene.client, row->script);
    assert_runs(scene.client, "ROLLBACK");
    assert_yields(scene.client, row->probe, row->rows);
    assert_connections(scene.proxy, 1);
}

TEST(transaction_that_deallocates_runs_again, BOTH_FACES)
{
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=2 TRANSACTIONS=replay");
    assert_script(scene.client,
                  "BEGIN\nPREPARE a AS INSERT INTO t VALUES (2)\nEXECUTE a\nDEALLOCATE a\n" FAILING(
                      2, "40001") "\nCOMMIT");
    assert_table(scene.server, "1,2");
    assert_yields(scene.client, "SELECT count(*) FROM pg_prepared_statements", "0");
}

TEST(closing_of_a_name_is_not_repeated_on_its_next_bearer, BOTH_FACES)
{
    require_libpq(17);
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=2 TRANSACTIONS=replay");
    assert_script(scene.client, "BEGIN\nSELECT 1");
    PQclear(PQclosePrepared(scene.client->conn, "a"));
    assert_script(scene.client, "PREPARE a AS SELECT 5\n!SELECT " CONFLICT "\nROLLBACK");
    assert_yields(scene.client, "EXECUTE a", "5");
}

TEST(string_whose_retry_is_given_up_keeps_its_results_and_its_lock, BOTH_FACES)
{
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=2");
    assert_script(scene.client, FUNCTION(LOCK) "SELECT 1");
    assert_true(PQsendQuery(scene.client->conn, "SELECT 1; SELECT f(); SELECT " CONFLICT));
    for (int i = 0; i < 2; i++) {
        PGresult *result = client_next_result(scene.client);
        assert_int_equal(PQresultStatus(result), PGRES_TUPLES_OK);
        PQclear(result);
    }
    assert_error(client_collect(scene.client, 1), "40001");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=advisory_lock", 1);
}

TEST(savepoint_in_the_victims_own_string_is_still_there, BOTH_FACES)
{
    struct scene scene = scene_with_conflicts("CONFLICT_RETRIES=1 TRANSACTIONS=replay");
    assert_script(scene.client,
                  "BEGIN\nINSERT INTO t VALUES (7) RETURNING now()\n!SAVEPOINT s; SELECT " CONFLICT
                  "\nROLLBACK TO s\nCOMMIT");
    assert_table(scene.server, "7");
}
