/* Once a replay has kept a time, every statement has the transaction's first time or is not run. */
#include "support/case.h"

#define FUNCTION(name, returns, body)                                                              \
    "CREATE FUNCTION " name "() RETURNS " returns " LANGUAGE plpgsql AS $$BEGIN " body "; END$$;"
#define TRIGGER(event, table, body)                                                                \
    FUNCTION("g", "trigger", body "; RETURN NULL")                                                 \
    "CREATE TRIGGER g AFTER " event " ON " table " FOR EACH ROW EXECUTE FUNCTION g();"
#define KEEP "INSERT INTO a DEFAULT VALUES RETURNING at"

static struct scene begin(const char *setup)
{
    server_query(server_shared(),
                 text_of("CREATE TABLE a (at timestamptz DEFAULT now());"
                         "CREATE TABLE b (v int, at timestamptz DEFAULT CURRENT_TIMESTAMP);"
                         "CREATE TABLE c (at timestamptz); INSERT INTO t VALUES (1); %s",
                         setup)
                     .text);
    return scene_after("TRANSACTIONS=replay", "SET TimeZone = 'Asia/Kolkata'\nBEGIN");
}

static const struct {
    const char *name;
    const char *setup;
    const char *statement;
    const char *same; /* rows of b and c with a's time; NULL if the statement is refused */
} statements[] = {
    {.name = "default", "", "INSERT INTO b (v) VALUES (1), (2)", "2"},
    {.name = "default_by_word", "", "INSERT INTO b VALUES (1, DEFAULT), (2, '2001-01-01')", "1"},
    {.name = "default_for_a_select", "", "INSERT INTO b (v) SELECT v FROM t", "1"},
    {.name = "default_that_is_returned", "", "INSERT INTO b (v) VALUES (1) RETURNING at", "1"},
    {.name = "local_time_was_kept",
     "ALTER TABLE a ALTER at TYPE timestamp;",
     "INSERT INTO b VALUES (1)",
     "1"},
    {.name = "other_tables_of_that_name",
     "CREATE SCHEMA s; CREATE TABLE s.a (v int); CREATE TABLE s.b (made date DEFAULT now());"
     "CREATE TABLE s.c (made date DEFAULT now());",
     "INSERT INTO b VALUES (1); INSERT INTO s.b DEFAULT VALUES; INSERT INTO c DEFAULT VALUES",
     "1"},
    {.name = "call", "", "INSERT INTO c VALUES (pg_catalog.now()), (LOCALTIMESTAMP(6))", "2"},
    {.name = "update",
     "INSERT INTO c VALUES (NULL);",
     "UPDATE c SET at = transaction_timestamp()",
     "1"},
    {.name = "condition", "", "INSERT INTO c SELECT at FROM a WHERE at = now()", "1"},
    {.name = "unrelated_trigger",
     TRIGGER("INSERT", "c", "UPDATE t SET v = v + 1"),
     "INSERT INTO c SELECT at FROM a",
     "1"},
    {.name = "trigger_on_another_event",
     TRIGGER("UPDATE", "c", "PERFORM now()"),
     "INSERT INTO c SELECT at FROM a",
     "1"},

    {.name = "rounded_time_was_kept",
     "ALTER TABLE a ALTER at TYPE timestamptz(3);",
     "INSERT INTO b VALUES (1)"},
    {.name = "other_table_after_a_new_path",
     "CREATE SCHEMA s; CREATE TABLE s.c (made timestamptz DEFAULT now());",
     "SET LOCAL search_path = s; INSERT INTO c DEFAULT VALUES"},
    {.name = "selected", "", "SELECT now()"},
    {.name = "literal", "", "INSERT INTO c VALUES ('now')"},
    {.name = "update_to_default", "", "UPDATE b SET at = DEFAULT"},
    {.name = "insert_under_with", "", "WITH x AS (INSERT INTO b VALUES (1)) SELECT"},
    {.name = "block", "", "DO $$BEGIN INSERT INTO c VALUES (now()); END$$"},
    {.name = "view", "CREATE VIEW w AS SELECT now();", "INSERT INTO c TABLE w"},
    {.name = "insert_through_a_view",
     "CREATE VIEW w AS SELECT v FROM b;",
     "INSERT INTO w VALUES (1)"},
    {.name = "function",
     FUNCTION("f", "timestamptz", "RETURN now()") FUNCTION("h", "timestamptz", "RETURN f()"),
     "INSERT INTO c VALUES (h())"},
    {.name = "function_with_no_ascii_in_its_name",
     FUNCTION("żó", "timestamptz", "RETURN now()") FUNCTION("h", "timestamptz", "RETURN żó()"),
     "INSERT INTO c VALUES (h())"},
    {.name = "query_in_a_string", "", "SELECT query_to_xml('SELECT now()', true, true, '')"},
    {.name = "function_in_a_default",
     FUNCTION("f", "timestamptz", "RETURN now()") "ALTER TABLE c ALTER at SET DEFAULT f();",
     "INSERT INTO c DEFAULT VALUES"},
    {.name = "trigger", TRIGGER("UPDATE", "t", "INSERT INTO b VALUES (1)"), "UPDATE t SET v = 2"},
    {.name = "trigger_behind_a_cascade",
     "ALTER TABLE t ADD UNIQUE (v); CREATE TABLE k (v int REFERENCES t (v) ON DELETE "
     "CASCADE);" TRIGGER("DELETE", "k", "INSERT INTO c VALUES (now())"),
     "DELETE FROM t"},
};

static void assert_ends_as_expected(struct scene scene, struct reply reply, const char *same)
{
    if (!same) {
        assert_loss(reply);
        assert_logged("event=refused reason=generated_value", 1);
        assert_server(scene.server, "SELECT count(*) FROM a", "0");
        return;
    }
    assert_ok(reply);
    assert_runs(scene.client, "COMMIT");
    assert_yields(scene.client,
                  "SELECT count(*) FROM (SELECT at FROM b UNION ALL TABLE c) x JOIN a USING (at)",
                  same);
}

TEST_ROWS(later_statement_has_the_first_time_or_is_refused, BLOCKING, statements)
{
    struct scene scene = begin(row->setup);
    assert_runs(scene.client, KEEP);
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    assert_ends_as_expected(scene, client_query(scene.client, row->statement), row->same);
}

static const struct {
    const char *name;
    const char *script;
    const char *same;
} replayed[] = {
    {"after", KEEP "\nINSERT INTO b VALUES (1)\nINSERT INTO c VALUES (now())", "2"},
    {"before", "INSERT INTO b VALUES (1)\nSAVEPOINT s\nINSERT INTO c VALUES (now())\n" KEEP, "2"},
    {"hidden_before", "DO $$BEGIN INSERT INTO c VALUES (now()); END$$\n" KEEP, NULL},
};

TEST_ROWS(replayed_statement_has_the_first_time_or_is_refused, BOTH_FACES, replayed)
{
    struct scene scene = begin("");
    assert_script(scene.client, row->script);
    scene_terminate(scene);
    assert_ends_as_expected(scene, client_query(scene.client, "SELECT 1"), row->same);
}

static const struct {
    const char *name;
    const char *statement;
    bool runs;
} after_a_number[] = {
    {"stored_by_default", "INSERT INTO n DEFAULT VALUES RETURNING id", true},
    {"stored_by_a_call", "UPDATE n SET at = now()", true},
    {"stored_by_a_block", "DO $$BEGIN INSERT INTO n (at) VALUES (now()); END$$", true},
    {"selected", "SELECT now()", false},
    {"selected_from_a_view", "TABLE w", false},
    {"copied", "COPY (SELECT now()) TO STDOUT", false},
    {"returned_call", "UPDATE n SET at = now() RETURNING at", false},
    {"returned_default", "INSERT INTO n DEFAULT VALUES RETURNING id, at", false},
    {"returned_row", "INSERT INTO n DEFAULT VALUES RETURNING *", false},
};

TEST_ROWS(new_time_is_not_returned_after_a_kept_number, BLOCKING, after_a_number)
{
    struct scene scene = begin(
        "CREATE TABLE n (id serial, at timestamptz DEFAULT now()); CREATE VIEW w AS SELECT now()");
    assert_runs(scene.client, "INSERT INTO n DEFAULT VALUES RETURNING id");
    scene_terminate(scene);
    struct reply reply = client_query(scene.client, row->statement);
    if (!row->runs) {
        assert_loss(reply);
        assert_logged("event=refused reason=generated_value", 1);
        return;
    }
    assert_ok(reply);
    assert_script(scene.client, "COMMIT\nSELECT now()");
    assert_server(scene.server, "SELECT min(id), count(DISTINCT at) FROM n", "1|1");
}

TEST(operator_that_reads_the_time_is_never_run, BLOCKING)
{
    struct scene scene =
        begin("CREATE FUNCTION f(int) RETURNS timestamptz LANGUAGE sql AS 'SELECT now()';"
              "CREATE OPERATOR ### (rightarg = int, function = f)");
    assert_runs(scene.client, KEEP);
    scene_terminate(scene);
    assert_ends_as_expected(scene, client_query(scene.client, "SELECT ### 1"), NULL);
}

TEST(tenant_has_the_first_time_in_its_own_schema, BLOCKING)
{
    struct scene scene = begin(
        "CREATE SCHEMA tenant AUTHORIZATION tenant CREATE TABLE a (at timestamptz DEFAULT now())");
    assert_script(scene.client, "SET LOCAL ROLE tenant\n" KEEP);
    scene_terminate(scene);
    assert_script(scene.client, KEEP "\nCOMMIT");
    assert_server(scene.server, "SELECT count(*), count(DISTINCT at) FROM tenant.a", "2|1");
}

TEST(string_that_exact_takes_apart_has_the_first_time, BOTH_FACES)
{
    set_policy("RETRY=exact");
    struct scene scene = begin("");
    assert_runs(scene.client, KEEP);
    scene_terminate(scene);
    assert_runs(scene.client, "INSERT INTO b VALUES (1); COMMIT");
    assert_server(scene.server, "SELECT v FROM b JOIN a USING (at)", "1");
}

TEST(prepared_statement_has_the_first_time_only_in_that_transaction, ALL_FACES)
{
    struct scene scene = begin("");
    assert_ok(client_prepare(scene.client, "", "INSERT INTO b (v) VALUES ($1)"));
    assert_ok(client_execute(scene.client, "", PARAMETERS("1")));
    assert_runs(scene.client, KEEP);
    for (int heal = 0; heal < 2; heal++) {
        scene_terminate(scene);
        assert_ok(
            client_query_with(scene.client, "INSERT INTO b (v) VALUES ($1)", PARAMETERS("2")));
        assert_ok(client_execute(scene.client, "", PARAMETERS("3")));
    }
    assert_ok(client_query_with(scene.client, "INSERT INTO b (v) VALUES ($1)", PARAMETERS("3")));
    assert_ok(client_prepare(scene.client, "end", "COMMIT"));
    assert_ok(client_execute(scene.client, "end", NULL));
    assert_ok(client_execute(scene.client, "", PARAMETERS("4")));
    assert_server(scene.server, "SELECT v FROM b JOIN a USING (at) ORDER BY v", "1,2,2,3,3,3");
    assert_server(scene.server, "SELECT v FROM b, a WHERE b.at > a.at", "4");
}
