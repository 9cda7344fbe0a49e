/* A replay keeps a number from a sequence only while it is provably the program's own. */
#include "live/outage/orders.h"

#include <string.h>

/* Each has run its script when the link is lost. */
static const struct {
    const char *name;
    const char *setup;
    const char *script;
    const char *meanwhile;
    const char *ids; /* of u, once it has committed; NULL if it is refused */
    const char *reason;
} stories[] = {
#define ADD(who) "INSERT INTO u (who) VALUES ('" who "')"
#define KEEP(who) ADD(who) " RETURNING id"
    {.name = "others_draw_in_the_gap", "", KEEP("a") "\n" KEEP("b"), ADD("c"), "1|a,2|b,3|c"},
    {.name = "string_with_a_savepoint", "", "SAVEPOINT s; " KEEP("a") "; RELEASE s", "", "1|a"},
    {.name = "failed_insert_came_first",
     ADD("a") ";",
     "SAVEPOINT s\n!" ADD("a") "\nROLLBACK TO s\n" KEEP("b"),
     "",
     "1|a,3|b"},
    {.name = "unread_number_came_later", "", KEEP("a") "\n" ADD("b"), "", "1|a,3|b"},
    {.name = "nextval",
     "",
     "SELECT nextval('u_id_seq') AS n\nINSERT INTO u VALUES (1, 'a')",
     ADD("b"),
     "1|a,2|b"},
    {.name = "nextval_for_many",
     "",
     "SELECT nextval(pg_get_serial_sequence('u', 'id')) FROM generate_series(1, 3) i\n"
     "SELECT lastval()\nINSERT INTO u VALUES (3, 'a')",
     ADD("b"),
     "3|a,4|b"},
    {.name = "lastval",
     "",
     ADD("a") "\nSELECT LASTVAL()\n" ADD("b") "\nTABLE t\nSELECT LASTVAL()",
     ADD("c"),
     "1|a,2|b,3|c"},
    {.name = "lastval_beside_code_that_cannot_draw",
     "ALTER TABLE u ADD at timestamptz DEFAULT now();" TRIGGER("BEFORE", "u",
                                                               "NEW.who := lower(NEW.who)"),
     "INSERT INTO u (who) VALUES (CAST(upper('a') AS varchar(9)))\nSELECT lastval()",
     ADD("b"),
     "1|a,2|b"},
    {.name = "currval", "", ADD("a") "\nSELECT currval('u_id_seq')\nSELECT lastval()", "", "1|a"},
    {.name = "currval_after_returning", "", KEEP("a") "\nSELECT currval('u_id_seq')", "", "1|a"},
    {.name = "role_that_may_only_insert",
     "GRANT INSERT, SELECT ON o TO tenant;",
     "SET LOCAL ROLE tenant\nINSERT INTO o (n) VALUES (1) RETURNING id",
     "",
     ""},
    {.name = "role_that_may_insert_some_columns",
     "GRANT INSERT (id, who), SELECT ON u TO tenant; GRANT USAGE ON u_id_seq TO tenant;",
     "SET LOCAL ROLE tenant\n" KEEP("a"),
     ADD("b"),
     "1|a,2|b"},
    {.name = "trigger_that_only_copies_the_number",
     TRIGGER("BEFORE", "u", "INSERT INTO t VALUES (NEW.id)"),
     KEEP("a"),
     "",
     "1|a"},
    {.name = "path_changed_by_a_call",
     "CREATE SCHEMA x CREATE TABLE u (id serial, who text);",
     KEEP("a") "\nSELECT set_config('search_path', 'x', true)\n" KEEP("b"),
     "",
     "1|a"},
    {.name = "sequence_made_in_the_transaction_starts_again",
     "DROP TABLE u;",
     "CREATE TABLE u (id serial, who text)\n" KEEP("a") "\n" ADD("b"),
     "",
     "1|a,2|b"},
    {.name = "sequence_restarted_in_the_transaction_starts_again",
     ADD("x") ";",
     "TRUNCATE u RESTART IDENTITY\n" KEEP("a") "\n" ADD("b"),
     "",
     "1|a,2|b"},

    {.name = "unread_number_came_first", "", ADD("a") "\n" KEEP("b"), "", NULL, "generated_value"},
    {.name = "on_conflict",
     "",
     ADD("a") " ON CONFLICT DO NOTHING RETURNING id",
     "",
     NULL,
     "generated_value"},
    {.name = "default_from_data",
     "CREATE FUNCTION n() RETURNS int8 LANGUAGE sql AS 'SELECT count(*) FROM t';"
     "ALTER TABLE u ALTER id SET DEFAULT n();",
     KEEP("a"),
     "INSERT INTO t VALUES (1)",
     NULL,
     "generated_value"},
    {.name = "default_from_data_under_a_known_name",
     "CREATE FUNCTION uuid_generate_v4() RETURNS int8 LANGUAGE sql AS 'SELECT count(*) FROM t';"
     "ALTER TABLE u ALTER id SET DEFAULT uuid_generate_v4();",
     KEEP("a"),
     "INSERT INTO t VALUES (1)",
     NULL,
     "generated_value"},
    {.name = "value_from_data",
     "",
     "INSERT INTO u VALUES ((SELECT count(*) FROM t), 'a') RETURNING id",
     "INSERT INTO t VALUES (1)",
     NULL,
     "generated_value"},
    {.name = "fewer_rows_from_a_subquery_in_the_select_list",
     "INSERT INTO t VALUES (1), (2), (3);",
     "INSERT INTO u (who) SELECT unnest((SELECT ARRAY[v, 8, 9] FROM t LIMIT 1)) RETURNING id",
     "DELETE FROM t",
     NULL,
     "generated_value"},
    {.name = "fewer_rows_from_a_function_in_the_select_list",
     "INSERT INTO t VALUES (1), (2), (3);"
     "CREATE FUNCTION vs() RETURNS SETOF int STABLE LANGUAGE sql AS 'TABLE t';",
     "INSERT INTO u (who) SELECT vs() RETURNING id",
     "DELETE FROM t WHERE v = 3",
     NULL,
     "generated_value"},
    {.name = "value_from_a_trigger",
     TRIGGER("BEFORE", "u", "IF NOT EXISTS (TABLE t) THEN NEW.id := 1; END IF"),
     KEEP("a"),
     "INSERT INTO t VALUES (1)",
     NULL,
     "generated_value"},
    {.name = "lastval_of_a_trigger",
     TRIGGER("AFTER", "u", "PERFORM nextval('s')"),
     ADD("a") "\nSELECT lastval()",
     "",
     NULL,
     "generated_value"},
    {.name = "lastval_of_a_trigger_that_draws_no_more",
     "SELECT setval('u_id_seq', 50);" TRIGGER(
         "AFTER", "u", "IF NOT EXISTS (TABLE t) THEN PERFORM nextval('s'); END IF"),
     ADD("a") "\nSELECT lastval()",
     "INSERT INTO t VALUES (1)",
     NULL,
     "generated_value"},
    {.name = "lastval_of_another_column",
     "SELECT setval('u_id_seq', 50); ALTER TABLE u ADD n serial;",
     ADD("a") " RETURNING n\nSELECT lastval()",
     "",
     NULL,
     "generated_value"},
    {.name = "currval_of_another_column",
     "ALTER TABLE u ADD n int DEFAULT nextval('u_id_seq');",
     ADD("a") " RETURNING n\nSELECT currval('u_id_seq')",
     "",
     NULL,
     "generated_value"},
    {.name = "setval_in_a_trigger",
     TRIGGER("AFTER", "u", "PERFORM setval('u_id_seq', NEW.id)"),
     "INSERT INTO u VALUES (50, 'a')",
     "SELECT nextval('u_id_seq')",
     NULL,
     "replay_irrevocable"},
    {.name = "role_that_may_not_give_the_number",
     "GRANT INSERT (who), SELECT ON u TO tenant; GRANT USAGE ON u_id_seq TO tenant;",
     "SET LOCAL ROLE tenant\n" KEEP("a"),
     "",
     NULL,
     "generated_value"},
    {.name = "currval_in_a_later_statement",
     "",
     KEEP("a") "\nINSERT INTO t VALUES (currval('u_id_seq'))",
     "",
     NULL,
     "sequence_state"},
    {.name = "setval",
     "",
     KEEP("a"),
     "SELECT setval('u_id_seq', 1, false)",
     NULL,
     "generated_value"},
    {.name = "restart_and_drawn_again",
     "",
     KEEP("a"),
     "ALTER SEQUENCE u_id_seq RESTART; SELECT nextval('u_id_seq')",
     NULL,
     "generated_value"},
    {.name = "truncate_and_drawn_again",
     "",
     KEEP("a"),
     "TRUNCATE u RESTART IDENTITY; SELECT nextval('u_id_seq')",
     NULL,
     "generated_value"},
    {.name = "table_made_anew",
     "",
     KEEP("a"),
     "DROP TABLE u; CREATE TABLE u (id serial, who text); SELECT nextval('u_id_seq')",
     NULL,
     "generated_value"},
    {.name = "sequence_made_anew",
     "",
     "SELECT nextval('s')",
     "DROP SEQUENCE s; CREATE SEQUENCE s; SELECT nextval('s')",
     NULL,
     "generated_value"},
};

TEST_ROWS(number_is_kept_only_while_it_is_ours, BLOCKING | PIPELINED, stories)
{
    struct scene scene = orders_begin(row->setup);
    assert_script(scene.client, row->script);
    scene_terminate(scene);
    server_query(scene.server, row->meanwhile);
    if (row->ids) {
        assert_runs(scene.client, "COMMIT");
    } else {
        assert_lost(scene.client, "COMMIT");
        assert_logged(text_of("event=refused reason=%s", row->reason).text, 1);
    }
    assert_server(scene.server, "SELECT id, who FROM u ORDER BY id", row->ids ? row->ids : "");
}

TEST(last_insert_id_of_pdo_names_its_row, ALL_FACES)
{
    struct scene scene = orders_begin("");
    for (int id = 1; id <= 2; id++) {
        assert_ok(client_prepare(scene.client, "pdo", "INSERT INTO u (who) VALUES ($1)"));
        assert_ok(client_execute(scene.client, "pdo", PARAMETERS(id == 1 ? "a" : "b")));
        assert_runs(scene.client, "DEALLOCATE pdo");
        assert_rows(client_query_with(scene.client, "SELECT CURRVAL($1)", PARAMETERS("u_id_seq")),
                    text_of("%d", id).text);
        scene_terminate(scene);
    }
    assert_runs(scene.client, "COMMIT");
    assert_server(scene.server, "SELECT id, who FROM u ORDER BY id", "1|a,2|b");
}

static const struct {
    const char *name;
    const char *script;
} later_reads[] = {{"in_the_transaction", "SELECT 1"}, {"after_it", "COMMIT"}};

TEST_ROWS(lastval_never_tells_of_an_older_draw, ALL_FACES, later_reads)
{
    struct scene scene = orders_begin("SELECT setval('u_id_seq', 50);");
    assert_script(scene.client, "INSERT INTO o (n) VALUES (1)\n" KEEP("a"));
    scene_terminate(scene);
    assert_script(scene.client, row->script);
    assert_lost(scene.client, "SELECT lastval()");
    assert_logged("reason=sequence_state", 1);
}

static const struct {
    const char *name;
    const char *before;
    const char *after;
} unread_draws[] = {
    {"same_sequence", KEEP("a") "\n" ADD("b"), "SELECT 1"},
    {"other_sequence", KEEP("a") "\nINSERT INTO o (n) VALUES (1)", "COMMIT"},
    {"after_a_kept_time", "INSERT INTO o (n) VALUES (1) RETURNING at", "SELECT 1"},
    {"failed_insert", KEEP("a") "\nSAVEPOINT s\n!" ADD("a"), "ROLLBACK TO s"},
};

TEST_ROWS(lastval_never_tells_of_a_number_that_was_drawn_anew, ALL_FACES, unread_draws)
{
    struct scene scene = orders_begin("");
    assert_script(scene.client, row->before);
    scene_terminate(scene);
    assert_runs(scene.client, row->after);
    assert_lost(scene.client, "SELECT lastval()");
    assert_logged("reason=sequence_state", 1);
}

static const struct {
    const char *name;
    const char *failure;
    const char *string;
} past_aborts[] = {
    {"after_a_savepoint", ADD("a"), "ROLLBACK TO s; SELECT lastval()"},
    {"after_the_transaction", ADD("a"), "ROLLBACK; SELECT lastval()"},
    {"drawn_by_a_view", "SELECT 1 / (n - n) FROM w", "ROLLBACK TO s; SELECT lastval()"},
};

TEST_ROWS(string_that_ends_an_abort_never_tells_of_a_number_that_was_drawn_anew, BOTH_FACES,
          past_aborts)
{
    struct scene scene = orders_begin("CREATE VIEW w AS SELECT nextval('s') n;");
    assert_script(scene.client, text_of(KEEP("a") "\nSAVEPOINT s\n!%s", row->failure).text);
    scene_terminate(scene);
    assert_error(client_query(scene.client, "SELECT 1"), "25P02");
    assert_lost(scene.client, row->string);
    assert_logged("reason=sequence_state", 1);
}

TEST(number_is_kept_while_the_transaction_is_aborted, ALL_FACES)
{
    struct scene scene = orders_begin("");
    assert_script(scene.client, KEEP("a") "\nSAVEPOINT s\n!SELECT 1 / 0");
    scene_terminate(scene);
    assert_script(scene.client, "ROLLBACK TO s; RELEASE s\n" ADD("b") "\nCOMMIT");
    assert_server(scene.server, "SELECT id, who FROM u ORDER BY id", "1|a,2|b");
}

static void end_clash(__attribute__((unused)) void *argument)
{
    server_query(server_shared(), "INSERT INTO t VALUES (1)");
}

static const struct {
    const char *name;
    const char *script;
    bool is_retried;
} victims[] = {
    {"number", KEEP("a"), true},
    {"number_after_a_new_draw", "INSERT INTO o (n) VALUES (1)\n" KEEP("a"), false},
    {"time", "INSERT INTO o (n) VALUES (1) RETURNING at", false},
};

TEST_ROWS(conflict_retry_keeps_only_what_risks_no_loss, BLOCKING, victims)
{
    set_policy("CONFLICT_RETRIES=1");
    struct scene scene =
        orders_begin("CREATE FUNCTION clash() RETURNS void LANGUAGE plpgsql AS $$BEGIN "
                     "IF NOT EXISTS (TABLE t) THEN RAISE serialization_failure; END IF; END$$");
    assert_script(scene.client, row->script);
    proxy_arm(scene.proxy, (struct fault){.effect = PASS, .text = "ROLLBACK", .action = end_clash});
    struct reply reply = client_query(scene.client, "SELECT clash()");
    if (!row->is_retried) {
        assert_error(reply, "40001");
        return;
    }
    assert_ok(reply);
    assert_yields(scene.client, "SELECT lastval()", "1");
    assert_runs(scene.client, "COMMIT");
    assert_server(scene.server, "SELECT id, who FROM u", "1|a");
}

TEST(healthy_connection_sends_nothing_more, BOTH_FACES)
{
    struct scene scene = orders_begin("");
    assert_runs(scene.client, KEEP("a"));
    unsigned before = proxy_counts(scene.proxy).messages[TO_SERVER];
    assert_script(scene.client, KEEP("b") "\nSELECT lastval()\nCOMMIT");
    assert_int_equal(proxy_counts(scene.proxy).messages[TO_SERVER], before + 3);
}

#define READ "\nSELECT lastval()\n"
#define DRAW_AT_COMMIT                                                                             \
    "CREATE FUNCTION d() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('s'); "       \
    "RETURN NULL; END$$;"                                                                          \
    "CREATE CONSTRAINT TRIGGER d AFTER INSERT ON u INITIALLY DEFERRED FOR EACH ROW EXECUTE "       \
    "FUNCTION d();"

/* u_id_seq starts at 51. */
static const struct {
    const char *name;
    const char *setup;
    const char *script;
    const char *question;
    const char *answer; /* NULL for the loss */
    const char *ids;
} remembered[] = {
    {"lastval", "", ADD("a"), "SELECT lastval()", "51", "51"},
    {"currval", "", ADD("a"),
     "select pg_catalog.currval(pg_get_serial_sequence('u', 'id'))::text n;", "51", "51"},
    {"number_of_a_trigger", TRIGGER("AFTER", "u", "PERFORM nextval('s')"), ADD("a"),
     "SELECT lastval()", NULL, "51"},
    {"second_in_a_transaction", "", "BEGIN\n" ADD("a") READ ADD("b") "\n" ADD("c"),
     "SELECT lastval()", "53", "51,52,53"},
    {"only_one_in_a_transaction", "",
     ADD("a") READ "BEGIN\nINSERT INTO t VALUES (1) RETURNING v\n" ADD("b"), "SELECT lastval()",
     "53", "51,53"},
    {"after_the_commit", "", "BEGIN\n" ADD("a") READ ADD("b") "\nCOMMIT", "SELECT lastval()", "52",
     "51,52"},
    {"other_sequence", "", "SELECT nextval('s')\n" ADD("a"), "SELECT currval('s')", NULL, "51"},
    {"drawn_since", "CREATE VIEW w AS SELECT nextval('s');", ADD("a") "\nTABLE w",
     "SELECT lastval()", NULL, "51"},
    {"drawn_by_a_plain_read", "CREATE VIEW w AS SELECT nextval('s');",
     ADD("a") "\nBEGIN\nSELECT * FROM w\nCOMMIT", "SELECT lastval()", NULL, "51"},
    {"sequence_rolled_back", "",
     ADD("a") READ
     "BEGIN\nCREATE TABLE n (id serial, v int)\nINSERT INTO t VALUES (1) RETURNING v\n"
     "INSERT INTO n (v) VALUES (1)\nROLLBACK",
     "SELECT lastval()", NULL, "51"},
    {"local_role_has_ended", "",
     ADD("a") READ
     "SET ROLE tenant\nBEGIN\nSET LOCAL ROLE NONE\n" KEEP("b") "\n" ADD("c") "\nCOMMIT",
     "SELECT lastval()", NULL, "51,52,53"},
    {"drawn_at_the_commit", DRAW_AT_COMMIT, ADD("a"), "SELECT lastval()", NULL, "51"},
    {"number_that_cannot_be_kept", "", "BEGIN\n" ADD("a") READ ADD("b") " ON CONFLICT DO NOTHING",
     "SELECT lastval()", NULL, ""},
    {"nothing_drawn", "", "INSERT INTO t VALUES (1)", "SELECT lastval()", NULL, ""},
    {"role_that_may_not_read_it", "GRANT INSERT ON o TO tenant;",
     "SET ROLE tenant\nINSERT INTO o (n) VALUES (1)", "SELECT lastval()", NULL, ""},
    {"no_plpgsql",
     "REVOKE USAGE ON LANGUAGE plpgsql FROM PUBLIC; GRANT ALL ON u, u_id_seq TO tenant;",
     "SET ROLE tenant\n" ADD("a"), "SELECT lastval()", NULL, "51"},
};

TEST_ROWS(last_number_outlives_its_backend_only_if_sure, BOTH_FACES, remembered)
{
    set_policy("RETRY=exact");
    struct scene scene =
        orders_begin(text_of("SELECT setval('u_id_seq', 50); %s", row->setup).text);
    assert_runs(scene.client, "ROLLBACK");
    assert_script(scene.client, row->script);
    proxy_lose_reply(scene.proxy, MARK);
    struct reply reply = client_query(scene.client, text_of(MARK "%s", row->question).text);
    if (row->answer) {
        assert_rows(reply, row->answer);
        assert_runs(scene.client, "BEGIN; COMMIT");
    } else {
        assert_loss(reply);
    }
    assert_null(strstr(scene.client->notices.text, "INFO"));
    assert_server(scene.server, "SELECT id FROM u ORDER BY id", row->ids);
}

static const struct {
    const char *name;
    const char *change;
} withdrawals[] = {
    {"dropped", "DROP SEQUENCE u_id_seq CASCADE"},
    {"revoked", "REVOKE ALL ON u_id_seq FROM tenant"},
};

TEST_ROWS(last_number_goes_with_its_sequence, BLOCKING, withdrawals)
{
    set_policy("RETRY=exact");
    struct scene scene = orders_begin("GRANT ALL ON u, u_id_seq TO tenant;");
    assert_script(scene.client, "ROLLBACK\nSET ROLE tenant\n" ADD("a") READ ADD("b"));
    server_query(scene.server, row->change);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT lastval()");
    /* With no prompt counts, the table that lost its default is found first. */
    bool finds_table = scene.server->version < 15 && strstr(row->change, "DROP");
    assert_logged(finds_table ? "object=u" : "reason=sequence_state", 1);
}
