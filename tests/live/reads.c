/* Which statements count as proven reads, and are therefore resent under the default policy. */
#include "support/case.h"

#define FUNCTION(name, volatility, body)                                                           \
    "CREATE FUNCTION " name "() RETURNS int LANGUAGE plpgsql " volatility " AS $f$BEGIN " body     \
    "; END$f$;"
#define WRITER FUNCTION("writer", "VOLATILE", "INSERT INTO t VALUES (1); RETURN 1")

struct statement {
    const char *name;
    const char *setup;
    const char *sql;
    const char *expected; /* a read's rows, or else what t holds after one run */
};

static const struct statement reads[] = {
    {"values", "", "VALUES (1), (2)", "1,2"},
    {"table", "INSERT INTO t VALUES (4)", "TABLE t", "4"},
    {"show", "", "show work_mem", "4MB"},
    {"with", "", "WITH one AS (SELECT 1) SELECT * FROM one", "1"},
    {"explain", "", "EXPLAIN (COSTS OFF) TABLE t", "Seq Scan on t"},
    {"disguised", "", "/* INSERT */ (sElEcT 'DELETE; nextval(1)' AS \"update\")",
     "DELETE; nextval(1)"},
    {"two_reads", "", "SELECT 1; SELECT 2", "2"},
    {"harmless_volatile", "",
     "SELECT random() < 1, clock_timestamp() > '2000-01-01' FROM pg_sleep(0)", "t|t"},
    {"view", "CREATE VIEW plain AS SELECT upper('a')", "TABLE plain", "A"},
    {"partitions",
     "CREATE TABLE whole (v int) PARTITION BY LIST (v); CREATE TABLE part PARTITION OF whole "
     "DEFAULT",
     "SELECT count(*) FROM whole", "0"},
    {"stable_functions",
     FUNCTION("callee", "IMMUTABLE", "RETURN 5") FUNCTION("caller", "STABLE", "RETURN callee()"),
     "SELECT caller()", "5"},
    {"sql_prepared", "PREPARE p (int) AS SELECT $1 + 1", "EXECUTE p (1)", "2"},
    {"shows_read_only", "", "SHOW transaction_read_only", "off"},
    {"selects_read_only", "", "SELECT current_setting('transaction_read_only')", "off"},
};

static struct scene lose_reply_after(const char *setup)
{
    struct scene scene = scene_after("", text_of("SELECT 1\n%s", setup).text);
    proxy_lose_reply(scene.proxy, MARK);
    return scene;
}

TEST_ROWS(proven_read_is_resent, ALL_FACES, reads)
{
    struct scene scene = lose_reply_after(row->setup);
    assert_yields(scene.client, text_of("%s " MARK, row->sql).text, row->expected);
    assert_sends(scene.proxy, MARK, 2);
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_runs(scene.client, "INSERT INTO t VALUES (9)");
    assert_server(scene.server, "SELECT max(v) FROM t", "9");
    assert_connections(scene.proxy, 2);
}

static const struct statement effects[] = {
    {"volatile_function", WRITER, "SELECT writer()", "1"},
    {"quoted_and_qualified", WRITER, "SELECT * FROM public . \"writer\" /**/ ()", "1"},
    {"writing_cte", "", "WITH w AS (INSERT INTO t VALUES (1) RETURNING v) TABLE w", "1"},
    {"explain_analyze", "", "EXPLAIN ANALYZE INSERT INTO t VALUES (1)", "1"},
    {"write_after_a_read", "", "SELECT 1; INSERT INTO t VALUES (1)", "1"},
    {"select_into", "", "SELECT 1 INTO copied", ""},
    {"for_update", "", "SELECT * FROM t FOR UPDATE", ""},
    {"sequence", "CREATE SEQUENCE s", "SELECT nextval('s')", ""},
    {"sql_prepared", "PREPARE p AS INSERT INTO t VALUES (1)", "EXECUTE p", "1"},
    /* Read-only mode lets these through. */
    {"notification", "", "SELECT pg_notify('jobs', '')", ""},
    {"lock", "", "SELECT pg_advisory_lock(1)", ""},
    {"large_object", "", "SELECT lo_create(0)", ""},
    {"behind_views",
     "CREATE VIEW inside AS SELECT pg_notify('jobs', '')::text; CREATE VIEW outside AS TABLE "
     "inside",
     "TABLE outside", ""},
    {"behind_a_stable_function",
     FUNCTION("sly", "STABLE", "PERFORM pg_notify('jobs', ''); RETURN 1"), "SELECT sly()", ""},
    {"behind_an_operator",
     "CREATE FUNCTION tell(int, int) RETURNS int LANGUAGE sql"
     " AS 'SELECT 1 FROM pg_notify(''jobs'', '''')';"
     "CREATE OPERATOR <+> (FUNCTION = tell, LEFTARG = int, RIGHTARG = int)",
     "SELECT 1 <+> 2", ""},
    {"foreign_partition",
     "CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;"
     "CREATE TABLE whole (v int) PARTITION BY LIST (v);"
     "CREATE TABLE part PARTITION OF whole DEFAULT PARTITION BY LIST (v);"
     "CREATE FOREIGN TABLE far PARTITION OF part DEFAULT SERVER files OPTIONS (program 'true')",
     "TABLE whole", ""},
    {"writes_only_at_first",
     FUNCTION("claim", "VOLATILE",
              "IF EXISTS (TABLE t) THEN RETURN 0; END IF; INSERT INTO t VALUES (1); RETURN 1"),
     "SELECT claim()", "1"},
};

TEST_ROWS(statement_with_an_effect_is_not_resent, ALL_FACES, effects)
{
    struct scene scene = lose_reply_after(row->setup);
    assert_lost(scene.client, text_of("%s " MARK, row->sql).text);
    assert_sends(scene.proxy, MARK, 1);
    assert_logged("event=refused", 1);
    assert_table(scene.server, row->expected);
}

static const struct statement hidden_writes[] = {
    {"domain_check", WRITER "CREATE DOMAIN checked AS int CHECK (writer() = 1)",
     "SELECT 5::checked", "1"},
    {"computed_call", WRITER FUNCTION("sly", "STABLE", "EXECUTE 'SELECT wri' || 'ter()'; RETURN 1"),
     "SELECT sly()", "1"},
    {"row_policy",
     WRITER "CREATE TABLE guarded AS SELECT 1; GRANT ALL ON guarded TO tenant;"
            "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;"
            "CREATE POLICY audit ON guarded USING (writer() = 1); SET ROLE tenant",
     "TABLE guarded", "1"},
};

TEST_ROWS(hidden_write_is_never_doubled, ALL_FACES, hidden_writes)
{
    struct scene scene = lose_reply_after(row->setup);
    struct reply reply = client_query(scene.client, text_of("%s " MARK, row->sql).text);
    assert_loss(reply);
    assert_string_not_equal(reply.sqlstate, "25006");
    assert_table(scene.server, row->expected);
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "1,2");
}

TEST(resent_read_keeps_its_own_error, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    const char *sql = "SELECT v FROM t WHERE missing " MARK;
    struct reply undisturbed = client_query(scene.client, sql);
    proxy_lose_reply(scene.proxy, MARK);
    struct reply resent = client_query(scene.client, sql);
    assert_error(resent, "42703");
    assert_string_equal(resent.message.text, undisturbed.message.text);
    assert_int_equal(PQtransactionStatus(scene.client->conn), PQTRANS_IDLE);
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
}

TEST(resent_read_leaves_its_reopened_transaction_writable, ALL_FACES)
{
    struct scene scene = lose_reply_after("BEGIN");
    assert_yields(scene.client, "SELECT count(*) FROM t " MARK, "0");
    assert_script(scene.client, "INSERT INTO t VALUES (1)\nCOMMIT");
    assert_table(scene.server, "1");
}

TEST(read_is_resent_wherever_its_reply_breaks_off, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    static const char sql[] = "SELECT generate_series(1, $1::int) " MARK;
    for (const char *type = "1TDC"; *type; type++) {
        proxy_arm(scene.proxy, (struct fault){TO_CLIENT, CUT_MIDWAY, *type, .after_request = MARK,
                                              .skip = *type == 'D'});
        assert_rows(client_query_with(scene.client, sql, PARAMETERS("3")), "1,2,3");
    }
    assert_connections(scene.proxy, 5);
    assert_sends(scene.proxy, MARK, 8);
}

TEST(healthy_path_sends_only_the_identity_query_of_its_own, BOTH_FACES)
{
    struct scene scene = scene_after("PING_AFTER=off", "");
    assert_int_equal(proxy_counts(scene.proxy).messages[TO_SERVER], 0);
    assert_script(scene.client, "SELECT upper('a')\nSET work_mem = '9MB'\nBEGIN\n"
                                "INSERT INTO t VALUES (abs(-1))\nCOMMIT\nTABLE t");
    assert_int_equal(proxy_counts(scene.proxy).messages[TO_SERVER], 1 + 6);
}
