/* Each cell of the table of what happens on a loss, under unsent, safe and always. */
#include "support/case.h"

enum retry {
    UNSENT,
    SAFE,
    ALWAYS,
    NEVER,
};

enum call {
    QUERY,
    QUERY_WITH_PARAMETER,
    PREPARE,
    EXECUTE,
    DESCRIBE,
};

enum loss {
    BEFORE_SENDING,
    FATAL_IN_FLIGHT,
    REQUEST_LOST,
    REPLY_LOST,
    LOSS_COUNT,
};

#define WRITE "INSERT INTO t VALUES (1)"

static const struct cell {
    const char *name;
    const char *before;
    enum call call;
    const char *sql;
    enum retry resent_from; /* the least policy that resends it */
    const char *rows;
    bool commits_a_row;
    bool has_worked;     /* before leaves a transaction that has done work */
    const char *refusal; /* the reason logged under safe */
} cells[] = {
    {"prepare", "", PREPARE, WRITE, SAFE, .rows = ""},
    {"describe", "", DESCRIBE, WRITE " RETURNING v", SAFE, .rows = "v"},
    {"begin", "", QUERY, "BEGIN", SAFE, .rows = ""},
    {"set", "", QUERY, "SET work_mem = '9MB'", SAFE, .rows = ""},
    {"read", "", QUERY, "SELECT count(*) >= 0 FROM t", SAFE, .rows = "t"},
    {"read_with_parameter", "", QUERY_WITH_PARAMETER, "SELECT upper($1)", SAFE,
     .rows = "/* MARK */"},
    {"prepared_read", "", EXECUTE, "SELECT upper($1)", SAFE, .rows = "/* MARK */"},
    {"write", "", QUERY, WRITE, ALWAYS, "", true, .refusal = "write_in_flight"},
    {"write_with_parameter", "", QUERY_WITH_PARAMETER, "INSERT INTO t SELECT 1 WHERE $1 <> ''",
     ALWAYS, "", true, .refusal = "write_in_flight"},
    {"prepared_write", "", EXECUTE, "INSERT INTO t SELECT 1 WHERE $1 <> '' RETURNING v", ALWAYS,
     "1", true, .refusal = "write_in_flight"},
    {"string_with_commit", "", QUERY, "BEGIN;" WRITE "; COMMIT", NEVER, "", true,
     .refusal = "commit_in_flight"},
    {"block_with_commit", "", QUERY, "DO $$BEGIN " WRITE "; COMMIT; END$$", NEVER, "", true,
     .refusal = "commit_in_flight"},
    {"commit", "BEGIN\n" WRITE, QUERY, "COMMIT", NEVER, "", true, true, "commit_in_flight"},
    {"read_in_empty_transaction", "BEGIN", QUERY, "SELECT 1", SAFE, .rows = "1"},
    {"write_in_empty_transaction", "BEGIN", QUERY, WRITE, ALWAYS, "", .refusal = "write_in_flight"},
    {"commit_of_empty_transaction", "BEGIN", QUERY, "COMMIT", NEVER, "",
     .refusal = "commit_in_flight"},
    {"read_after_a_write", "BEGIN\n" WRITE, QUERY, "SELECT 1", NEVER, .has_worked = true,
     .refusal = "transaction_lost"},
    {"write_after_a_read", "BEGIN\nTABLE t", QUERY, WRITE, NEVER, .has_worked = true,
     .refusal = "transaction_lost"},
};

/* Bytes that only the cell's own request holds. */
static const char *mark_of(const struct cell *cell)
{
    return cell->call == DESCRIBE ? "Sstatement" : MARK;
}

static struct reply make_call(struct client *client, const struct cell *cell)
{
    struct text marked = text_of("%s " MARK, cell->sql);
    switch (cell->call) {
    case QUERY:
        return client_query(client, marked.text);
    case QUERY_WITH_PARAMETER:
        return client_query_with(client, cell->sql, PARAMETERS(MARK));
    case PREPARE:
        return client_prepare(client, "statement", marked.text);
    case EXECUTE:
        return client_execute(client, "statement", PARAMETERS(MARK));
    default:
        return client_describe(client, "statement");
    }
}

static void arrange_loss(struct scene scene, enum loss loss, const char *mark)
{
    if (loss == BEFORE_SENDING)
        scene_terminate(scene);
    else if (loss == FATAL_IN_FLIGHT)
        scene_terminate_at(scene, mark);
    else if (loss == REQUEST_LOST)
        proxy_lose_request(scene.proxy, mark);
    else
        proxy_lose_reply(scene.proxy, mark);
}

/* The server's last words prove that such a one did not commit. */
static bool is_lone_write(const struct cell *cell)
{
    return cell->resent_from == ALWAYS;
}

static void check_loss_of(const struct cell *cell, enum retry retry, enum loss loss)
{
    struct scene scene = scene_after("", text_of("TRUNCATE t\n%s", cell->before).text);
    if (cell->call == EXECUTE || cell->call == DESCRIBE)
        assert_ok(client_prepare(scene.client, "statement", cell->sql));
    bool was_sent = loss != BEFORE_SENDING;
    bool heals = was_sent ? retry >= cell->resent_from : !cell->has_worked;
    heals |= loss == FATAL_IN_FLIGHT && retry == SAFE && is_lone_write(cell);
    unsigned heals_before = log_count("event=healed");

    arrange_loss(scene, loss, mark_of(cell));
    struct reply reply = make_call(scene.client, cell);
    if (heals) {
        assert_rows(reply, cell->rows);
        assert_string_equal(scene.client->notices.text, "");
    } else {
        assert_loss(reply);
    }

    /* pgheal describes a statement on each backend too, to keep its types. */
    unsigned own_sends = cell->call == DESCRIBE ? 1 + heals : 0;
    assert_sends(scene.proxy, mark_of(cell), was_sent + heals + own_sends);
    assert_connections(scene.proxy, 1 + heals);
    assert_logged("event=healed", heals_before + heals);
    assert_server(scene.server, "SELECT count(*) FROM t",
                  text_of("%d", cell->commits_a_row ? (loss == REPLY_LOST) + heals : 0).text);
    client_finish(scene.client);
}

static void check_cell(const struct cell *cell, enum retry retry, const char *policy)
{
    set_policy(policy);
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        print_message("loss %d\n", loss);
        check_loss_of(cell, retry, loss);
    }
}

TEST_ROWS(unsent_resends_nothing, ALL_FACES, cells)
{
    check_cell(row, UNSENT, "RETRY=unsent");
}

TEST_ROWS(safe_resends_only_what_cannot_write, ALL_FACES, cells)
{
    check_cell(row, SAFE, "");
    if (row->refusal)
        assert_true(log_count(text_of("event=refused reason=%s", row->refusal).text) >=
                    3U - is_lone_write(row));
}

TEST_ROWS(always_resends_all_but_commits_and_transactions, ALL_FACES, cells)
{
    check_cell(row, ALWAYS, "RETRY=always");
}

static const struct {
    const char *name;
    const char *sql;
} repeated[] = {
    {"read", "SELECT 1 " MARK},
    {"set", "SET work_mem = '9MB' " MARK},
    {"write", WRITE MARK},
};

TEST_ROWS(statement_is_resent_once_at_most, ALL_FACES, repeated)
{
    struct scene scene = scene_after("RETRY=always", "SELECT 1");
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, CUT_BEFORE, .text = MARK, .times = 9});
    assert_lost(scene.client, row->sql);
    assert_sends(scene.proxy, MARK, 2);
    assert_connections(scene.proxy, 2);
    assert_logged("reason=second_loss", 1);
    assert_yields(scene.client, "SHOW work_mem", "4MB");
    assert_table(scene.server, "");
}

TEST(heal_before_sending_does_not_use_up_the_resend, ALL_FACES)
{
    struct scene scene = scene_after("", "SELECT 1");
    scene_terminate(scene);
    proxy_lose_reply(scene.proxy, MARK);
    assert_yields(scene.client, "SELECT 7 " MARK, "7");
    assert_sends(scene.proxy, MARK, 2);
    assert_connections(scene.proxy, 3);
}

TEST(program_that_carries_on_is_healed_at_its_next_statement, ALL_FACES)
{
    struct scene scene = scene_after("", "SET app.tenant = 'acme'");
    proxy_lose_reply(scene.proxy, MARK);
    assert_lost(scene.client, WRITE MARK);
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    assert_yields(scene.client, "SELECT v, current_setting('app.tenant') FROM t", "1|acme");
    assert_string_equal(PQerrorMessage(scene.client->conn), "");
    assert_connections(scene.proxy, 2);
}

TEST(restart_is_invisible, ALL_FACES)
{
    struct scene scene = scene_open(server_new());
    assert_script(scene.client, "SET app.tenant = 2\n" WRITE);
    server_restart(scene.server);
    proxy_await_closed(scene.proxy);
    assert_runs(scene.client, "INSERT INTO t VALUES (current_setting('app.tenant')::int)");
    server_crash(scene.server);
    server_start(scene.server);
    proxy_await_closed(scene.proxy);
    assert_runs(scene.client, "INSERT INTO t VALUES (3)");
    assert_table(scene.server, "1,2,3");
    assert_string_equal(scene.client->notices.text, "");
    assert_connections(scene.proxy, 3);
}

static const struct {
    const char *name;
    const char *sql;
    const char *sqlstate;
} errors[] = {
    {"bad_sql", "SELEC 1", "42601"},
    {"duplicate", "CREATE UNIQUE INDEX ON t (v); INSERT INTO t VALUES (1), (1)", "23505"},
    {"timeout", "SET statement_timeout = 20; SELECT pg_sleep(60)", "57014"},
    {"code_of_a_shutdown", "DO $$BEGIN RAISE 'x' USING ERRCODE = '57P01'; END$$", "57P01"},
    {"words_of_a_loss",
     "DO $$BEGIN RAISE 'FATAL:  server closed the connection unexpectedly'"
     " USING ERRCODE = '08006'; END$$",
     "08006"},
};

TEST_ROWS(ordinary_error_reaches_the_program_on_the_same_backend, ALL_FACES, errors)
{
    struct scene scene = scene_after("RETRY=always", "");
    struct reply backend = client_query(scene.client, "SELECT pg_backend_pid()");
    assert_error(client_query(scene.client, text_of("%s " MARK, row->sql).text), row->sqlstate);
    assert_yields(scene.client, "SELECT pg_backend_pid()", backend.rows.text);
    assert_sends(scene.proxy, MARK, 1);
    assert_logged("", 0);
}

TEST(log_holds_no_password_statement_or_value, ALL_FACES)
{
    set_policy("LOG_LEVEL=debug");
    struct scene scene = {server_shared(), proxy_start(server_shared()->port), NULL};
    scene.client = client_connect("%s password=secret", proxy_conninfo(scene.proxy));
    assert_script(scene.client, "CREATE ROLE secret\nSET app.key = 'secret'\nSET ROLE secret");
    proxy_lose_reply(scene.proxy, MARK);
    assert_ok(client_query_with(scene.client, "SELECT $1 AS secret " MARK, PARAMETERS("secret")));
    server_query(scene.server, "DROP ROLE secret");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 'secret'");
    assert_logged("event=healed", 1);
    assert_logged("event=refused reason=restore_failed", 1);
    assert_logged("secret", 0);
}
