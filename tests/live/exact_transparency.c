/* With no fault, the policies that add statements of their own change nothing that a program sees.
 */
#include "live/outage/transcript.h"

static const struct script scripts[] = {
    {"results_and_tags",
     "CREATE SEQUENCE s;"
     "CREATE FUNCTION add() RETURNS int LANGUAGE plpgsql AS"
     "  $$ BEGIN RAISE NOTICE 'adding'; INSERT INTO t VALUES (9); RETURN 9; END $$",
     {"INSERT INTO t VALUES (1), (2)",
      "INSERT INTO t VALUES (nextval('s')) RETURNING v, 'x' AS x",
      "SELECT currval('s')",
      "UPDATE t SET v = v + 1 WHERE v = 2;",
      "DELETE FROM t WHERE v = 77",
      "DELETE FROM t WHERE v = 1 -- no newline",
      "SELECT add()",
      "SELECT v FROM t FOR UPDATE",
      "WITH gone AS (DELETE FROM t RETURNING v) SELECT sum(v) FROM gone",
      "CREATE TABLE u AS SELECT 1",
      "DROP TABLE IF EXISTS absent",
      "TRUNCATE u",
      "",
      ";",
      "PREPARE p AS INSERT INTO t VALUES (4)",
      "EXECUTE p",
      "COPY t FROM STDIN",
      "COPY t TO STDOUT",
      "LISTEN news",
      "NOTIFY news, 'hello'"}},
    {"errors_and_their_positions",
     "ALTER TABLE t ADD CHECK (v > 0)",
     {"INSERT INTO t VALUES (0)", "INSERT INTO t VALUES ('one')", "INSERT INTO absent VALUES (1)",
      "UPDATE t\nSET w = 1", "INSERT INTO t VALUS (1)", "INSERT INTO t VALUES (1", "DELETE FROM",
      "UPDATE t SET v =", "INSERT INTO t VALUES ('open", "INSERT INTO t VALUES (1) /* open",
      "INSERT INTO t VALUES ($$open", "INSERT INTO t VALUES ($1)", "DELETE FROM t WHERE v = 'one'",
      "INSERT INTO t SELECT 1 / (3 - g) FROM generate_series(1, 5) g", "SELECT absent(1)",
      "INSERT INTO t SELECT 1 FROM pg_cancel_backend(pg_backend_pid()), pg_sleep(9)"}},
    {"deferred_constraints",
     "ALTER TABLE t ADD UNIQUE (v) INITIALLY DEFERRED;"
     "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS"
     "  $$ BEGIN RAISE NOTICE 'at commit'; RETURN NULL; END $$;"
     "CREATE CONSTRAINT TRIGGER tell AFTER INSERT ON t INITIALLY DEFERRED"
     "  FOR EACH ROW EXECUTE FUNCTION tell()",
     {"INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (1)",
      "INSERT INTO t VALUES (1) RETURNING v", "INSERT INTO t VALUES (2); INSERT INTO t VALUES (2)",
      "BEGIN", "INSERT INTO t VALUES (1)", "COMMIT", "INSERT INTO t VALUES (3)",
      "INSERT INTO t VALUES (1); COMMIT", "INSERT INTO t VALUES (4); COMMIT",
      "INSERT INTO t VALUES (5); COMMIT AND CHAIN"}},
    {"transaction_status",
     "",
     {"COMMIT",
      "BEGIN",
      "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
      "BEGIN",
      "INSERT INTO t VALUES (1)",
      "COMMIT AND CHAIN",
      "SHOW transaction_isolation",
      "INSERT INTO t VALUES (2)",
      "SELECT 1 / 0",
      "COMMIT",
      "BEGIN READ ONLY",
      "TABLE t",
      "END",
      "BEGIN",
      "INSERT INTO t VALUES (3)",
      "PREPARE TRANSACTION 'p'",
      "COMMIT PREPARED 'p'",
      "SET default_transaction_read_only = on",
      "INSERT INTO t VALUES (4)",
      "SELECT random() < 2"}},
    {"strings_of_statements",
     "",
     {"INSERT INTO t VALUES (1); SELECT 2; DELETE FROM t WHERE v = 1 RETURNING v",
      "INSERT INTO t VALUES (2); SELECT 1 / 0; INSERT INTO t VALUES (3)",
      "BEGIN; INSERT INTO t VALUES (4); COMMIT", "INSERT INTO t VALUES (5); BEGIN", "ROLLBACK",
      "INSERT INTO t VALUES (6); COMMIT; SELECT 1 / 0", "BEGIN", "INSERT INTO t VALUES (7); COMMIT",
      "ROLLBACK", "SET application_name = 'kept'; INSERT INTO t VALUES (8)",
      "SET LOCAL application_name = 'brief'; INSERT INTO t VALUES (9)",
      "INSERT INTO t VALUES (10); SAVEPOINT s", "INSERT INTO t VALUES (11); VACUUM t"}},
    {"statements_that_mind_a_transaction_block",
     "CREATE TYPE mood AS ENUM ('calm');"
     "CREATE PROCEDURE two_steps(INOUT n int) LANGUAGE plpgsql AS $$ BEGIN"
     "  RAISE NOTICE 'once'; INSERT INTO t VALUES (nextval('s')); COMMIT;"
     "  INSERT INTO t VALUES (0); ROLLBACK; n := 7; END $$;"
     "CREATE FUNCTION forbidden() RETURNS int LANGUAGE plpgsql AS"
     "  $$ BEGIN PERFORM nextval('s'); COMMIT; END $$;"
     "CREATE SEQUENCE s",
     {"SELECT forbidden()", "VACUUM t", "ANALYZE t", "CREATE INDEX CONCURRENTLY i ON t (v)",
      "REINDEX INDEX CONCURRENTLY i", "REINDEX SCHEMA public", "DROP INDEX CONCURRENTLY i",
      "CLUSTER", "CALL two_steps(0)",
      "DO $$ BEGIN INSERT INTO t VALUES (nextval('s')); COMMIT; END $$",
      "ALTER TYPE mood ADD VALUE 'glad'", "ALTER SYSTEM RESET work_mem",
      "DROP DATABASE IF EXISTS absent", "LOCK t", "SAVEPOINT s", "SET LOCAL work_mem = '1MB'",
      "SET CONSTRAINTS ALL DEFERRED", "DECLARE c CURSOR FOR SELECT nextval('s')", "DISCARD ALL"}},
};

TEST_ROWS(exact_is_invisible, ALL_FACES, scripts)
{
    assert_same_as_unprotected(row, "RETRY=exact", CALM);
}

TEST_ROWS(every_option_together_is_invisible, ALL_FACES, scripts)
{
    assert_same_as_unprotected(row,
                               "RETRY=exact TRANSACTIONS=replay CONFLICT_RETRIES=2 PING_AFTER=1ms"
                               " SERIALIZE=DELETE\tFROM\tt\tWHERE\tv=$1",
                               CALM);
}

TEST(rows_of_a_write_come_singly_on_request, ASYNC)
{
    set_policy("RETRY=exact");
    struct scene scene = scene_open(server_shared());
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t VALUES (1), (2) RETURNING v"));
    assert_true(PQsetSingleRowMode(scene.client->conn));
    static const ExecStatusType statuses[] = {PGRES_SINGLE_TUPLE, PGRES_SINGLE_TUPLE,
                                              PGRES_TUPLES_OK};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        PGresult *result = client_next_result(scene.client);
        assert_int_equal(PQresultStatus(result), statuses[i]);
        PQclear(result);
    }
    assert_null(client_next_result(scene.client));
    assert_table(scene.server, "1,2");
}

TEST(unnamed_statement_outlives_the_commit_of_its_write, ALL_FACES)
{
    set_policy("RETRY=exact");
    struct scene scene = scene_open(server_shared());
    assert_ok(client_prepare(scene.client, "", "INSERT INTO t VALUES ($1) RETURNING v"));
    assert_rows(client_execute(scene.client, "", PARAMETERS("1")), "1");
    assert_rows(client_execute(scene.client, "", PARAMETERS("2")), "2");
    assert_rows(client_describe(scene.client, ""), "v");
    assert_table(scene.server, "1,2");
}
