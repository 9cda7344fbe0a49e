/* Whether a line tells an operator whose connection it was, and what to do. */
#include "operate/tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMES " database=postgres user=tenant application=\"the shop\""

static struct client *connect_as_shop(struct proxy *proxy)
{
    return client_connect("%s user=tenant application_name='the shop'", proxy_conninfo(proxy));
}

TEST(lines_name_the_database_user_and_application, BOTH_FACES)
{
    set_policy("LOG_LEVEL=info");
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *client = connect_as_shop(proxy);
    proxy_lose_reply(proxy, MARK);
    assert_runs(client, "SELECT 1" MARK);
    assert_runs(client, "LISTEN news");
    proxy_cut(proxy);
    assert_lost(client, "SELECT 1");
    assert_logged("event=healed", 1);
    assert_logged("event=refused", 1);
    assert_logged(NAMES, log_count("") - log_count("event=policy"));
}

TEST(info_says_when_a_session_stops_and_starts_being_healable, BOTH_FACES)
{
    struct scene scene = scene_after("LOG_LEVEL=info", "BEGIN\nINSERT INTO t VALUES (1)\nCOMMIT");
    assert_logged("healable", 0);
    assert_script(scene.client, "SELECT pg_advisory_lock(1)\nSELECT 1");
    assert_logged("event=unhealable reason=advisory_lock", 1);
    assert_logged("event=healable", 0);
    assert_script(scene.client, "SELECT pg_advisory_unlock(1)\nSELECT 1");
    assert_logged("event=healable", 1);
    assert_runs(scene.client, "LISTEN news");
    assert_logged("event=unhealable reason=listen hint=PGHEAL_LISTEN", 1);
}

#define WRITE "INSERT INTO t VALUES (9)"

static const struct {
    const char *name;
    const char *policy;
    const char *before;
    const char *lost;
    const char *logged; /* up to the host */
    const char *remedy; /* a policy that hides this loss */
} refusals[] = {
    {"write", "RETRY=safe", "SELECT 1", WRITE, "write_in_flight hint=PGHEAL_RETRY", "RETRY=exact"},
    {"transaction", "RETRY=safe", "BEGIN\n" WRITE, WRITE,
     "transaction_lost hint=PGHEAL_TRANSACTIONS", "TRANSACTIONS=replay"},
    {"listen", "RETRY=exact", "LISTEN news", WRITE, "listen hint=PGHEAL_LISTEN",
     "RETRY=exact LISTEN=resume"},
    {"listen_and_write", "RETRY=safe", "LISTEN news", WRITE, "listen hint=PGHEAL_LISTEN",
     "RETRY=exact LISTEN=resume"},
    {"lock", "RETRY=safe", "SELECT pg_advisory_lock(1)", WRITE, "advisory_lock", NULL},
    {"lock_under_exact", "RETRY=exact", "SELECT pg_advisory_lock(1)", WRITE, "advisory_lock", NULL},
    {"lock_and_listen", "RETRY=safe", "LISTEN news\nSELECT pg_advisory_lock(1)", "SELECT 1",
     "advisory_lock", NULL},
    {"temporary_table", "RETRY=exact", "CREATE TEMP TABLE s (v int)", WRITE, "temporary_object",
     NULL},
    {"lock_in_transaction", "RETRY=safe", "BEGIN\nSELECT pg_advisory_lock(1)", WRITE,
     "advisory_lock", NULL},
    {"table_lock", "RETRY=safe", "BEGIN\nLOCK TABLE t", WRITE, "replay_lock", NULL},
    {"vacuum_under_exact", "RETRY=exact", "SELECT 1", "VACUUM t", "write_in_flight", NULL},
    {"vacuum", "RETRY=safe", "SELECT 1", "VACUUM t", "write_in_flight", NULL},
};

static struct reply lose(const char *policy, const char *before, const char *lost)
{
    struct scene scene = scene_after(policy, before);
    proxy_lose_request(scene.proxy, MARK);
    return client_query(scene.client, text_of("%s" MARK, lost).text);
}

static struct text story_with_remedy(const void *argument)
{
    const __typeof__(refusals[0]) *row = argument;
    const char *policy =
        row->remedy ? row->remedy : "RETRY=exact TRANSACTIONS=replay LISTEN=resume";
    set_policy("LOG=off");
    return text_of(lose(policy, row->before, row->lost).ok ? "hidden" : "seen");
}

TEST_ROWS(refusal_hints_only_at_what_would_help, BOTH_FACES, refusals)
{
    assert_string_equal(story_in_child(story_with_remedy, row).text,
                        row->remedy ? "hidden" : "seen");
    assert_loss(lose(row->policy, row->before, row->lost));
    assert_logged(text_of("event=refused reason=%s host=", row->logged).text, 1);
}

TEST(replay_that_differs_names_the_statement, BOTH_FACES)
{
    struct scene scene =
        scene_after("TRANSACTIONS=replay", "BEGIN\n" WRITE "\nSELECT count(*) FROM t");
    server_query(scene.server, WRITE);
    proxy_cut(scene.proxy);
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=replay_differs", 1);
    assert_logged(" statement=2 kind=read ", 1);
    const char *metrics = metrics_of(getpid());
    assert_metric(metrics, "pgheal_losses_total", "\"healed\"", 0);
    assert_metric(metrics, "pgheal_losses_total", "\"refused\"", 1);
}

TEST(connect_that_waited_or_gave_up_is_logged_and_counted, BLOCKING)
{
    set_policy("TIMEOUT=2s");
    struct proxy *proxy = proxy_start(server_shared()->port);
    connect_as_shop(proxy);
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'R', .during_login = true});
    connect_as_shop(proxy);
    assert_logged("event=connect_waited", 1);

    proxy_retarget(proxy, 0);
    PGconn *failed = PQconnectdb(
        text_of("%s user=tenant application_name='the shop'", proxy_conninfo(proxy)).text);
    assert_int_equal(PQstatus(failed), CONNECTION_BAD);
    assert_logged("event=connect_failed reason=timeout hint=PGHEAL_TIMEOUT", 1);
    assert_logged(NAMES, 2);
    const char *metrics = metrics_of(getpid());
    assert_metric(metrics, "pgheal_connect_waits_total", "\"connected\"", 1);
    assert_metric(metrics, "pgheal_connect_failures_total", "\"timeout\"", 1);
    assert_metric(metrics, "pgheal_connections", "", 2);
}

TEST(loss_in_the_copy_of_pg_dump_is_logged, BLOCKING)
{
    struct server *server = server_shared();
    server_query(server, "INSERT INTO t SELECT generate_series(1, 100)");
    struct proxy *proxy = proxy_start(server->port);
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'd', .skip = 50});
    struct output dump = shell("LD_PRELOAD=$LIBPGHEAL %s -f /dev/null --no-sync '%s'",
                               server_program("pg_dump").text, proxy_conninfo(proxy));
    assert_int_not_equal(dump.status, 0);
    assert_says(dump.text, "pgheal event=refused ");
    assert_says(dump.text, " application=pg_dump");
}
