/* Once a replay has kept a value, every statement has the transaction's first time or is not run.
 */
#include "live/outage/trips.h"

#include <string.h>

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
    {.name = "rounded_time_was_kept",
     "ALTER TABLE a ALTER at TYPE timestamptz(3); ALTER TABLE b ALTER at TYPE timestamptz(3);",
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
    {.name = "selected_call",
     "",
     "INSERT INTO c SELECT now FROM (SELECT now()) x JOIN LOCALTIMESTAMP ON \"localtimestamp\" = "
     "now, (SELECT CURRENT_DATE::text) y WHERE y.\"current_date\" IS NOT NULL",
     "1"},
    {.name = "generated_column",
     "ALTER TABLE b ADD x timestamp, ADD y interval GENERATED ALWAYS AS (age(x, x)) STORED;",
     "INSERT INTO b (v) VALUES (1)",
     "1"},
    {.name = "row_lock_fires_no_trigger",
     TRIGGER("UPDATE", "t", "PERFORM now()"),
     "INSERT INTO c SELECT at FROM a, t FOR UPDATE",
     "1"},

    {.name = "other_table_after_a_new_path",
     "CREATE SCHEMA s; CREATE TABLE s.c (made timestamptz DEFAULT now());",
     "SET LOCAL search_path = s; INSERT INTO c DEFAULT VALUES"},
    {.name = "label", "", "SELECT 1 AS localtime"},
    {.name = "literal", "", "INSERT INTO c VALUES ('now')"},
    {.name = "literal_with_an_hour", "", "INSERT INTO c VALUES ('4:05 PM today')"},
    {.name = "literal_in_an_array",
     "",
     "INSERT INTO c SELECT unnest('{-infinity,2001-01-01 00:00:00,2002-02-02 00:00:00,now}'"
     "::timestamptz[])"},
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
    {.name = "trigger_that_computes_its_table",
     "CREATE TABLE t_log (at timestamptz DEFAULT now());" TRIGGER(
         "UPDATE", "t", "EXECUTE format('INSERT INTO %I DEFAULT VALUES', TG_TABLE_NAME || '_log')"),
     "UPDATE t SET v = 2"},
    {.name = "check_of_a_domain",
     "CREATE DOMAIN past AS timestamptz CHECK (VALUE <= now()); CREATE DOMAIN d AS past;"
     "ALTER TABLE c ADD x d[];",
     "INSERT INTO c (x) SELECT ARRAY[at + interval '1 us'] FROM a"},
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

TEST_ROWS(later_statement_has_the_first_time_or_is_refused, BLOCKING | PIPELINED, statements)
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

TEST_ROWS(replayed_statement_has_the_first_time_or_is_refused, ALL_FACES, replayed)
{
    struct scene scene = begin("");
    assert_script(scene.client, row->script);
    scene_terminate(scene);
    assert_ends_as_expected(scene, client_query(scene.client, "SELECT 1"), row->same);
}

static struct reply copy_in(struct scene scene, const char *table, const char *data, bool is_cut)
{
    PGconn *conn = scene.client->conn;
    assert_runs(scene.client, text_of("COPY %s FROM STDIN", table).text);
    for (; *data; data++)
        PQputCopyData(conn, data, 1);
    if (is_cut)
        proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_BEFORE, .type = 'c'});
    PQputCopyEnd(conn, NULL);
    return client_collect(scene.client, true);
}

static const struct {
    const char *name;
    enum {
        BEFORE_THE_LOSS,
        AT_THE_LOSS,
        AFTER_THE_LOSS
    } moment;
} copies[] = {{"replayed", BEFORE_THE_LOSS}, {"resent", AT_THE_LOSS}, {"later", AFTER_THE_LOSS}};

static struct reply copy_now(struct scene scene, const __typeof__(copies[0]) *row)
{
    if (row->moment == AFTER_THE_LOSS)
        scene_terminate(scene);
    struct reply reply = copy_in(scene, "c", "\\N\nNow\n", row->moment == AT_THE_LOSS);
    if (row->moment != BEFORE_THE_LOSS)
        return reply;
    scene_terminate(scene);
    return client_query(scene.client, "SELECT 1");
}

TEST_ROWS(now_in_copy_data_is_refused_after_a_kept_time, ALL_FACES, copies)
{
    struct scene scene = begin("");
    assert_runs(scene.client, KEEP);
    assert_ends_as_expected(scene, copy_now(scene, row), NULL);
}

TEST(now_as_a_parameter_is_told_from_prose, BLOCKING | PIPELINED)
{
    struct scene scene = begin("");
    assert_runs(scene.client, KEEP);
    scene_terminate(scene);
    assert_ok(client_query_with(scene.client, "SELECT $1::text",
                                PARAMETERS("Today we know that it is snowing")));
    assert_runs(scene.client, "SELECT 'Today, we know that it is snowing. Come in now!'");
    assert_ends_as_expected(
        scene,
        client_query_with(scene.client, "INSERT INTO c VALUES ($1)", PARAMETERS("4 PM tomorrow")),
        NULL);
}

#define KEEP_A_NUMBER "INSERT INTO n DEFAULT VALUES RETURNING id"

/* s is stamped by a trigger, and a trigger on t writes to b. */
static struct scene begin_with_numbers(void)
{
    return begin("CREATE TABLE n (id serial, at timestamptz DEFAULT now());"
                 "CREATE VIEW w AS SELECT now();"
                 "CREATE TABLE s (id int PRIMARY KEY, v int, at timestamptz);" FUNCTION(
                     "stamp", "trigger",
                     "NEW.at := now(); RETURN NEW") "CREATE TRIGGER stamp BEFORE INSERT OR UPDATE "
                                                    "ON s FOR EACH ROW "
                                                    "EXECUTE FUNCTION stamp();" TRIGGER(
                                                        "UPDATE", "t", "INSERT INTO b VALUES (1)"));
}

static struct text time_of_open_transaction(struct scene scene)
{
    return server_query(
        scene.server,
        "SELECT xact_start FROM pg_stat_activity WHERE state = 'idle in transaction'");
}

static void assert_stores(struct scene scene, struct text time)
{
    assert_script(scene.client, "COMMIT\nSELECT now()");
    assert_server(
        scene.server,
        "SELECT at FROM n UNION SELECT at FROM b UNION SELECT at FROM c WHERE at IS NOT NULL",
        time.text);
    assert_server(scene.server, "SELECT min(id) FROM n", "1");
}

static void assert_stores_or_refuses(struct scene scene, struct reply reply, bool goes_on,
                                     struct text time)
{
    if (goes_on) {
        assert_ok(reply);
        assert_stores(scene, time);
    } else {
        assert_ends_as_expected(scene, reply, NULL);
    }
}

static const struct {
    const char *name;
    const char *statement;
    bool goes_on;
    const char *parameter;
} after_a_number[] = {
    {.name = "stored_by_default", KEEP_A_NUMBER, true},
    {.name = "stored_by_a_call", "UPDATE n SET at = now()", true},
    {.name = "stored_beside_a_key", "INSERT INTO n (at) VALUES (now()) RETURNING n.id AS i", true},
    {.name = "returned_call", "UPDATE n SET at = now() RETURNING at", true},
    {.name = "returned_default", "INSERT INTO n DEFAULT VALUES RETURNING id, at", true},
    {.name = "stored_by_a_block", "DO $$BEGIN INSERT INTO c VALUES (now()); END$$"},
    {.name = "stored_by_an_audit", "UPDATE t SET v = 2 RETURNING v"},
    {.name = "stored_by_a_stamp", "INSERT INTO s VALUES (1) RETURNING id, v"},
    {.name = "stored_from_a_parameter",
     "INSERT INTO n (at) VALUES ($1) RETURNING id",
     false,
     "now"},
    {.name = "stored_by_a_copy", "COPY b (v) FROM STDIN"},
    {.name = "selected", "INSERT INTO c SELECT now FROM (SELECT now()) x", true},
    {.name = "selected_from_a_view", "TABLE w"},
    {.name = "copied", "COPY (SELECT now()) TO STDOUT"},
    {.name = "new_view", "CREATE VIEW x AS SELECT now()"},
};

TEST_ROWS(later_statement_has_the_first_time_after_a_kept_number, BLOCKING | PIPELINED,
          after_a_number)
{
    struct scene scene = begin_with_numbers();
    assert_runs(scene.client, KEEP_A_NUMBER);
    struct text time = time_of_open_transaction(scene);
    scene_terminate(scene);
    struct reply reply =
        row->parameter ? client_query_with(scene.client, row->statement, PARAMETERS(row->parameter))
                       : client_query(scene.client, row->statement);
    assert_stores_or_refuses(scene, reply, row->goes_on, time);
}

static const struct {
    const char *name;
    const char *script;
    bool goes_on;
} beside_a_number[] = {
    {"default_before", "INSERT INTO b VALUES (1)\n" KEEP_A_NUMBER, true},
    {"nextval", "SELECT nextval('n_id_seq')\nINSERT INTO n VALUES (1)", true},
    {"lastval", "INSERT INTO n DEFAULT VALUES\nSELECT lastval()", true},
    {"string_that_begins", "ROLLBACK\nBEGIN; " KEEP_A_NUMBER " -- and a comment", true},
    {"time_after", KEEP_A_NUMBER "\nINSERT INTO b VALUES (1) RETURNING at", true},
    {"other_clock_first", "SELECT clock_timestamp()\n" KEEP_A_NUMBER, true},
    {"audit_before", "UPDATE t SET v = 2\n" KEEP_A_NUMBER, false},
    {"audit_after", KEEP_A_NUMBER "\nUPDATE t SET v = 2", false},
    {"time_never_learnt", KEEP_A_NUMBER ", current_query() IS NULL; SELECT", false},
};

TEST_ROWS(replay_that_keeps_a_number_stores_the_first_time, BLOCKING | PIPELINED, beside_a_number)
{
    struct scene scene = begin_with_numbers();
    assert_script(scene.client, row->script);
    struct text time = time_of_open_transaction(scene);
    scene_terminate(scene);
    assert_stores_or_refuses(scene, client_query(scene.client, "SELECT 1"), row->goes_on, time);
}

static const struct {
    const char *name;
    const char *prepared_as; /* NULL to send it with its parameters */
} extended[] = {{"parameters", NULL}, {"named", "p"}, {"unnamed", ""}};

TEST_ROWS(time_is_learnt_once_and_with_no_round_trip, BOTH_FACES, extended)
{
    static const char sql[] = "INSERT INTO n (at) VALUES (DEFAULT) RETURNING id, $1::int";
    bool can_learn = PQlibVersion() >= 140000;
    struct scene scene = begin_with_numbers();
    assert_runs(scene.client, "INSERT INTO b VALUES (1)");
    assert_sends(scene.proxy, "send(CURRENT_TIMESTAMP)", 0);
    if (row->prepared_as)
        assert_ok(client_prepare(scene.client, row->prepared_as, sql));
    struct trips *trips = trips_watch(scene.proxy);
    for (int i = 0; i < 2; i++)
        assert_ok(row->prepared_as ? client_execute(scene.client, row->prepared_as, PARAMETERS("1"))
                                   : client_query_with(scene.client, sql, PARAMETERS("1")));
    assert_int_equal(trips_take(trips), 2);
    assert_sends(scene.proxy, "send(CURRENT_TIMESTAMP)", can_learn);
    struct text time = time_of_open_transaction(scene);
    scene_terminate(scene);
    assert_stores_or_refuses(scene, client_query(scene.client, "SELECT"), can_learn, time);
}

TEST(replay_that_kept_nothing_has_its_own_time_from_then_on, BLOCKING | PIPELINED)
{
    struct scene scene = begin_with_numbers();
    assert_runs(scene.client, "INSERT INTO b VALUES (1) RETURNING v");
    scene_terminate(scene);
    assert_runs(scene.client, KEEP_A_NUMBER);
    struct text time = time_of_open_transaction(scene);
    scene_terminate(scene);
    assert_stores(scene, time);
}

static const struct {
    const char *name;
    const char *script;
    bool goes_on;
} shown[] = {
    {"returned_by_an_update", "UPDATE c SET at = now() RETURNING at", true},
    {"read_back", "INSERT INTO b VALUES (1) RETURNING v\nTABLE b", true},
    {"selected_first", "SELECT now()\nINSERT INTO b VALUES (1) RETURNING v", true},
    {"beside_a_trigger", "UPDATE t SET v = 2\nUPDATE c SET at = now() RETURNING at", false},
    {"before_a_new_path",
     "SELECT now()\nSET LOCAL search_path = x\nINSERT INTO b VALUES (1) RETURNING v", false},
};

TEST_ROWS(time_that_was_shown_is_kept_if_it_was_learnt, BLOCKING, shown)
{
    struct scene scene = begin_with_numbers();
    server_query(scene.server, "INSERT INTO c VALUES (NULL); CREATE SCHEMA x CREATE TABLE b "
                               "(v int, made timestamptz DEFAULT now())");
    assert_script(scene.client, row->script);
    struct text time = time_of_open_transaction(scene);
    scene_terminate(scene);
    if (!row->goes_on) {
        assert_lost(scene.client, "COMMIT");
        return;
    }
    assert_script(scene.client, KEEP_A_NUMBER);
    assert_stores(scene, time);
}

TEST(string_of_many_updates_is_searched_for_the_time_only_once, BLOCKING)
{
    static const char update[] = "UPDATE c SET at = NULL RETURNING at;";
    static char sql[8000 * (sizeof update - 1) + 1];
    for (char *at = sql; at < sql + sizeof sql - 1;)
        at = stpcpy(at, update);
    struct scene scene = begin("");
    int64_t started_at = now_ms();
    assert_runs(scene.client, sql);
    assert_in_range(now_ms() - started_at, 0, 10000);
}

TEST(insert_that_is_cut_short_has_its_own_syntax_error, BLOCKING)
{
    struct scene scene = begin_with_numbers();
    assert_non_null(
        strstr(client_query(scene.client, KEEP_A_NUMBER ",").message.text, "at end of input"));
    assert_script(scene.client, "ROLLBACK\nBEGIN");
    assert_non_null(
        strstr(client_query(scene.client, KEEP_A_NUMBER "; INSERT INTO t VALUES (1) ON CONFLICT")
                   .message.text,
               "at end of input"));
}

TEST_ROWS(now_in_copy_data_is_refused_after_a_kept_number, BLOCKING, copies)
{
    struct scene scene = begin_with_numbers();
    assert_runs(scene.client, KEEP_A_NUMBER);
    assert_ends_as_expected(scene, copy_now(scene, row), NULL);
}

TEST(time_is_held_though_another_clock_was_read_first, BLOCKING)
{
    struct scene scene = begin("");
    assert_script(scene.client, "SELECT clock_timestamp()\n" KEEP);
    scene_terminate(scene);
    assert_ends_as_expected(scene, client_query(scene.client, "INSERT INTO b VALUES (1)"), "1");
}

#define CLASH "SELECT clash()"

static void end_clash(__attribute__((unused)) void *argument)
{
    server_query(server_shared(), "INSERT INTO c VALUES (NULL)");
}

static const struct {
    const char *name;
    const char *victim;
    const char *later;
    bool goes_on;
} retries[] = {
    {"stored", CLASH, "INSERT INTO b VALUES (1) RETURNING at", true},
    {"stamped_by_the_victim", "INSERT INTO s SELECT 1 FROM clash()", "SELECT 1", false},
    {"stamped_later", CLASH, "INSERT INTO s VALUES (1)", false},
    {"copied_later", CLASH, "COPY c FROM STDIN", false},
    {"selected_by_the_victim", CLASH ", * FROM w", NULL, false},
    {"selected_later", CLASH, "TABLE w", false},
};

TEST_ROWS(conflict_retry_that_keeps_a_number_has_the_first_time_and_no_loss, BLOCKING, retries)
{
    set_policy("CONFLICT_RETRIES=1");
    server_query(server_shared(),
                 FUNCTION("clash", "void",
                          "IF NOT EXISTS (TABLE c) THEN RAISE serialization_failure; END IF"));
    struct scene scene = begin_with_numbers();
    assert_runs(scene.client, KEEP_A_NUMBER);
    struct text time = time_of_open_transaction(scene);
    proxy_arm(scene.proxy, (struct fault){.effect = PASS, .text = "ROLLBACK", .action = end_clash});
    struct reply reply = client_query(scene.client, row->victim);
    if (reply.ok)
        reply = client_query(scene.client, row->later);
    if (!row->goes_on) {
        assert_error(reply, "40001");
        assert_script(scene.client, "ROLLBACK\nSELECT now()");
    } else {
        assert_ok(reply);
        assert_stores(scene, time);
    }
    assert_logged("event=healed", 0);
}

TEST(replayed_cursor_never_shows_the_new_time, BLOCKING | PIPELINED)
{
    struct scene scene = begin_with_numbers();
    assert_script(scene.client, "DECLARE c CURSOR FOR SELECT now()\n" KEEP_A_NUMBER);
    scene_terminate(scene);
    assert_ends_as_expected(scene, client_query(scene.client, "FETCH c"), NULL);
}

TEST(operator_that_reads_the_time_is_never_run, BLOCKING | PIPELINED)
{
    struct scene scene =
        begin("CREATE FUNCTION f(int) RETURNS timestamptz LANGUAGE sql AS 'SELECT now()';"
              "CREATE OPERATOR ### (rightarg = int, function = f)");
    assert_runs(scene.client, KEEP);
    scene_terminate(scene);
    assert_ends_as_expected(scene, client_query(scene.client, "SELECT ### 1"), NULL);
}

TEST(tenant_has_the_first_time_in_its_own_schema, BLOCKING | PIPELINED)
{
    struct scene scene = begin(
        "CREATE SCHEMA tenant AUTHORIZATION tenant CREATE TABLE a (at timestamptz DEFAULT now())");
    assert_script(scene.client, "SET LOCAL ROLE tenant\n" KEEP);
    scene_terminate(scene);
    assert_script(scene.client, KEEP "\nCOMMIT");
    assert_server(scene.server, "SELECT count(*), count(DISTINCT at) FROM tenant.a", "2|1");
}

TEST(string_that_exact_takes_apart_has_the_first_time, ALL_FACES)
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
