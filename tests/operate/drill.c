/* pgheal-check --drill, against what the program and the server saw. */
#include "operate/tool.h"

#include <stdlib.h>
#include <string.h>

#define QUICK_DRILL "pgheal-check --drill --interval 40ms --length 30ms"

static long cuts_in(const char *report)
{
    return report_count(report, "cuts before a statement") +
           report_count(report, "cuts with one in flight");
}

/* Inserts 1, 2, 3 and so on until the program has had this many backends. Returns how many failed,
 * once it is sure that the table holds each of the others, and none twice. */
static long insert_through(struct dialogue program, struct proxy *proxy, unsigned backends)
{
    long failures = 0;
    struct text failed = {"0"};
    int last = 0;
    int64_t deadline = now_ms() + PATIENCE_MS;
    while (proxy_counts(proxy).connections < backends) {
        REQUIRE(now_ms() < deadline);
        if (!driver_runs(program, text_of("INSERT INTO t VALUES (%d)", ++last).text)) {
            failures++;
            failed = text_of("%s, %d", failed.text, last);
        }
        sleep_ms(2);
    }
    assert_server(
        server_shared(),
        text_of("SELECT count(*) FILTER (WHERE v NOT IN (%s)), count(*) - count(DISTINCT v) FROM t",
                failed.text)
            .text,
        text_of("%ld|0", last - failures).text);
    return failures;
}

TEST_ROWS(drill_is_wholly_hidden_under_exact_with_replay, BLOCKING, drivers)
{
    set_policy("RETRY=exact TRANSACTIONS=replay");
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct dialogue program = driver_start(QUICK_DRILL, row, proxy);
    assert_int_equal(insert_through(program, proxy, 12), 0);
    const char *report = driver_finish(program);
    assert_true(cuts_in(report) > 0);
    assert_count(report, "heals", cuts_in(report));
    assert_count(report, "refusals", 0);
}

TEST(drill_counts_the_errors_that_the_program_saw, BLOCKING)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct dialogue program = driver_start(QUICK_DRILL, php_pgsql, proxy);
    long failures = insert_through(program, proxy, 16);
    const char *report = driver_finish(program);
    assert_true(failures > 0);
    assert_count(report, "refusals", failures);
    assert_says(report, "write_in_flight");
}

TEST(drill_keeps_the_servers_away_for_its_length, BLOCKING)
{
    set_policy("TIMEOUT=100ms");
    struct server *server = server_shared();
    struct proxy *proxy = proxy_start(server->port);
    struct dialogue program = driver_start("pgheal-check --drill --length 1h", php_pgsql, proxy);
    AWAIT(!driver_runs(program, "SELECT 1"));
    /* Only the command's own connections notice. */
    assert_runs(client_connect("%s", server->conninfo), "SELECT 1");
    const char *report = driver_finish(program);
    assert_count(report, "outages", 1);
    assert_count(report, "timeout", 1);
    assert_says(report, "--length 3600s");
}

TEST(drill_makes_a_new_connection_wait, BLOCKING)
{
    /* Each psql makes one connection, and the loop ends with the first that logs a wait. */
    set_policy("CONNECT=always");
    struct output output = shell("pgheal-check --drill --interval 50ms --length 200ms sh -c "
                                 "'for i in $(seq 200); do \"$@\" || exit; grep -q connect_waited "
                                 "\"$PGHEAL_LOG\" && break; done' "
                                 "sh %s -Xqc '' '%s'",
                                 server_program("psql").text, server_shared()->conninfo);
    assert_int_equal(output.status, 0);
    assert_count(output.text, "connects that waited", 1);
}

TEST(drill_counts_a_connect_that_did_not_wait, BLOCKING)
{
    struct output output =
        shell("pgheal-check --drill --interval 50ms --length 1h sh -c "
              "'for i in $(seq 200); do \"$@\" || exit; done' sh %s -Xqc '' '%s'",
              server_program("psql").text, server_shared()->conninfo);
    assert_int_equal(output.status, 2);
    assert_count(output.text, "connects failed at once", 1);
    assert_says(output.text, "PGHEAL_CONNECT=always");
}

TEST(drill_makes_the_same_choices_for_the_same_seed, BLOCKING)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct text choices[3] = {0};
    static const int seeds[] = {7, 7, 6};
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        /* Only the first outage comes early. */
        struct text drill =
            text_of("pgheal-check --drill --interval 1h --length 0 --seed %d", seeds[i]);
        unsigned before = proxy_counts(proxy).connections;
        struct dialogue program = driver_start(drill.text, php_pgsql, proxy);
        AWAIT(driver_runs(program, "SELECT 1") && proxy_counts(proxy).connections == before + 2);
        choices[i] =
            text_of("%ld", report_count(driver_finish(program), "cuts with one in flight"));
    }
    assert_string_equal(choices[0].text, choices[1].text);
    assert_string_not_equal(choices[0].text, choices[2].text);
}

TEST(environment_of_a_drill_that_was_killed_cuts_nothing, BLOCKING)
{
    /* The worst that can be left: its file is still there, and an outage had begun. */
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct text saved = scratch_path("environment");
    shell(
        "TMPDIR=%s " QUICK_DRILL
        " sh -c 'export -p >%s; \"$@\"; kill -KILL $PPID' sh %s -Xq '%s' -c 'SELECT pg_sleep(0.2)'",
        scratch_path("").text, saved.text, server_program("psql").text, server_shared()->conninfo);
    struct output output = shell(
        ". %s; sleep 0.1; test -f \"$PGHEAL_CHECK_FILE\" && for i in $(seq 30); do "
        "echo 'INSERT INTO t SELECT 1 FROM pg_sleep(0.01);'; done | %s -Xq -v ON_ERROR_STOP=1 '%s'",
        saved.text, server_program("psql").text, proxy_conninfo(proxy));
    assert_int_equal(output.status, 0);
    assert_connections(proxy, 1);
    assert_server(server_shared(), "SELECT count(*) FROM t", "30");
}

TEST(file_that_is_not_a_trial_is_left_alone, BLOCKING)
{
    struct text path = scratch_path("notes");
    file_write(path.text, "w", "some notes");
    setenv("PGHEAL_CHECK_FILE", path.text, 1);
    assert_runs(client_connect("%s", server_shared()->conninfo), "SELECT 1");
    assert_string_equal(file_read(path.text), "some notes");
    assert_logged("", 0);
}
