/* Two connections run the same random statements, and one is terminated at random idle points.
 * Their settings always agree. TEST_SEEDS=N tries N seeds in each case. */
#include "support/case.h"

#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 500
};

#define PICK(choices) (choices)[(size_t)random() % COUNT_OF(choices)]

/* Each takes any number from 100 to 999. */
static const char *const names[] = {"app.a", "app.b", "App.C", "work_mem", "application_name"};

static const char probe[] =
    "SELECT quote_nullable(current_setting(name, true)) FROM unnest('{app.a, app.b, app.c, "
    "work_mem,"
    " application_name, role, session_authorization, timezone, default_transaction_isolation}'"
    "::text[]) name";

/* "@" stands for a name and "#" for a number. */
static const char *const forms[] = {
    "SET @ = #",
    "set session @ to '#'",
    "SET LOCAL @ = #",
    "SET @ TO DEFAULT",
    "RESET @",
    "SELECT set_config('@', '#', false)",
    "SELECT set_config('@', '#', true)",
    "SELECT set_config('@', (# + 1)::text, false)",
    "SELECT set_config('@', '#', false), 1 / (random() * 0)::int",
    "DO $$BEGIN PERFORM set_config('@', '#', false); END$$",
    "RESET ALL",
    "DISCARD ALL",
    "SET ROLE tenant",
    "SET LOCAL ROLE tenant",
    "RESET ROLE",
    "SET SESSION AUTHORIZATION tenant",
    "RESET SESSION AUTHORIZATION",
    "SET TIME ZONE 'Asia/Tokyo'",
    "SET TIME ZONE LOCAL",
    "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "BEGIN",
    "BEGIN",
    "COMMIT",
    "COMMIT",
    "COMMIT",
    "COMMIT AND CHAIN",
    "ROLLBACK",
    "SAVEPOINT one",
    "SAVEPOINT two",
    "RELEASE one",
    "ROLLBACK TO one",
    "ROLLBACK TO two",
    "SELECT 1 / 0",
    "SET work_mem = 'lots'",
};

static bool may_set_role;

/* Servers without the fix for CVE-2024-10978 mix up the role and the authorization. */
static bool undoes_authorization_cleanly(const struct server *server)
{
    struct observer observer = observer_open(server);
    observer_query(observer, "SET ROLE tenant");
    struct text user = observer_query(
        observer, "BEGIN; SET SESSION AUTHORIZATION postgres; ROLLBACK; SELECT user");
    observer_close(observer);
    return strcmp(user.text, "tenant") == 0;
}

static void append_statement(struct text *sql)
{
    const char *form = PICK(forms);
    while (!may_set_role && strstr(form, "ROLE"))
        form = PICK(forms);
    for (const char *at = form; *at; at++) {
        struct text piece = *at == '@'   ? text_of("%s", PICK(names))
                            : *at == '#' ? text_of("%ld", 100 + random() % 899)
                                         : text_of("%c", *at);
        text_append(sql, piece.text, strlen(piece.text));
    }
}

static struct text random_string(bool may_hold_several)
{
    struct text sql = {""};
    append_statement(&sql);
    while (may_hold_several && random() % 3 == 0) {
        text_append(&sql, "; ", 2);
        append_statement(&sql);
    }
    return sql;
}

static void assert_agree(struct client *steady, struct client *healed, const char *sql,
                         bool is_simple)
{
    print_message("%s%s\n", sql == probe ? "-- compare" : sql, is_simple ? "" : " -- extended");
    struct reply wanted =
        is_simple ? client_query(steady, sql) : client_query_with(steady, sql, NULL);
    struct reply got = is_simple ? client_query(healed, sql) : client_query_with(healed, sql, NULL);
    if (wanted.ok)
        assert_rows(got, wanted.rows.text);
    else
        assert_error(got, wanted.sqlstate);
    assert_int_equal(PQtransactionStatus(healed->conn), PQtransactionStatus(steady->conn));
}

static void check_seed(unsigned seed)
{
    print_message("-- seed %u\n", seed);
    srandom(seed);
    struct scene scene = scene_open(server_shared());
    struct client *steady = client_connect("%s", scene.server->conninfo);
    struct observer observer = observer_open(scene.server);
    unsigned losses = 0;
    for (int step = 0; step < STEPS; step++) {
        bool is_simple = random() % 4 > 0;
        assert_agree(steady, scene.client, random_string(is_simple).text, is_simple);
        if (PQtransactionStatus(steady->conn) != PQTRANS_IDLE || random() % 5 > 0)
            continue;
        observer_query(
            observer,
            text_of("SELECT pg_terminate_backend(%d)", PQbackendPID(scene.client->conn)).text);
        proxy_await_closed(scene.proxy);
        losses++;
        assert_agree(steady, scene.client, probe, true);
    }
    assert_true(losses > 10);
    assert_connections(scene.proxy, 1 + losses);
    observer_close(observer);
    client_finish(steady);
    client_finish(scene.client);
}

static const struct {
    const char *name;
    unsigned first;
} seeds[] = {{"from_1", 1}, {"from_100000", 100000}, {"from_200000", 200000}};

TEST_ROWS(terminated_connection_keeps_the_settings_of_a_steady_one, BOTH_FACES, seeds)
{
    may_set_role = undoes_authorization_cleanly(server_shared());
    const char *asked = getenv("TEST_SEEDS");
    unsigned count = asked ? (unsigned)strtoul(asked, NULL, 10) : 1;
    for (unsigned i = 0; i < count; i++) {
        case_allow_seconds(120);
        check_seed(row->first + 2 * i + (client_face == ASYNC));
    }
}
