/* pgheal-check COMMAND, against what a loss really does. */
#include "operate/tool.h"

#include <stdlib.h>
#include <string.h>

static const char *const workload[] = {
    "SET app.tenant = '7'",
    "SELECT count(*) FROM t",
    "INSERT INTO t VALUES (1)",
    "BEGIN",
    "INSERT INTO t VALUES (2)",
    "SELECT 2",
    "COMMIT",
    "BEGIN",
    "LOCK TABLE t",
    "DELETE FROM t WHERE v = 0",
    "ROLLBACK",
    "VACUUM t",
    "SELECT pg_notify('news', '')",
    "COPY t FROM '/dev/null'",
    "LISTEN news",
    "SELECT 3",
    "UNLISTEN *",
    "CREATE TEMP TABLE scratch (v int)",
    "INSERT INTO t VALUES (3)",
    "SELECT 4",
};

/* Runs the first statements of the workload, each with its number in a comment. */
static struct output run_workload(const char *prefix, const char *conninfo, size_t count)
{
    struct text arguments = {""};
    for (size_t i = 0; i < count; i++)
        arguments = text_of("%s -c \"%s /* step %zu. */\"", arguments.text, workload[i], i);
    /* A commit that is found to have worked shows a lost session only at the next statement. */
    if (count < COUNT_OF(workload))
        arguments = text_of("%s -c SELECT", arguments.text);
    return shell("%s %s -XAtq -v ON_ERROR_STOP=1 '%s' %s", prefix, server_program("psql").text,
                 conninfo, arguments.text);
}

static const struct {
    const char *name;
    const char *policy;
} policies[] = {
    {"default", "RETRY=safe"},
    {"unsent", "RETRY=unsent"},
    {"exact_replay", "RETRY=exact TRANSACTIONS=replay"},
};

TEST_ROWS(coverage_foretells_what_a_loss_at_each_statement_does, BLOCKING, policies)
{
    set_policy(row->policy);
    struct server *server = server_shared();
    struct proxy *proxy = proxy_start(server->port);
    const char *report = run_workload("pgheal-check", server->conninfo, COUNT_OF(workload)).text;

    long hidden = 0;
    struct text reasons[COUNT_OF(workload)] = {0};
    for (size_t i = 0; i < COUNT_OF(workload); i++) {
        struct text mark = text_of("/* step %zu. */", i);
        proxy_lose_reply(proxy, mark.text);
        struct output cut = run_workload("LD_PRELOAD=$LIBPGHEAL", proxy_conninfo(proxy), i + 1);
        const char *refusal = strstr(cut.text, "event=refused reason=");
        hidden += cut.status == 0;
        if (cut.status != 0)
            REQUIRE(refusal && sscanf(refusal, "event=refused reason=%99s", reasons[i].text) == 1);
        printf("%-40s %s\n", workload[i], reasons[i].text);
    }

    assert_count(report, "Coverage of", COUNT_OF(workload));
    assert_count(report, "under this policy", hidden);
    for (size_t i = 0; i < COUNT_OF(workload); i++) {
        long count = 0;
        for (size_t other = 0; other < COUNT_OF(workload); other++)
            count += strcmp(reasons[i].text, reasons[other].text) == 0;
        if (reasons[i].text[0])
            assert_count(report, reasons[i].text, count);
    }
}

TEST(coverage_under_exact_with_replay_is_known_under_the_default, BLOCKING)
{
    const char *conninfo = server_shared()->conninfo;
    const char *foretold = run_workload("pgheal-check", conninfo, COUNT_OF(workload)).text;
    set_policy("RETRY=exact TRANSACTIONS=replay");
    const char *found = run_workload("pgheal-check", conninfo, COUNT_OF(workload)).text;
    assert_count(foretold, "under exact with replay", report_count(found, "under this policy"));
    assert_says(foretold, "PGHEAL_RETRY=exact\n");
    assert_says(foretold, "PGHEAL_TRANSACTIONS=replay\n");
    assert_says(foretold, "PGHEAL_LISTEN=resume\n");
    assert_says(foretold, "Only a heal can tell");
    assert_never_says(found, "PGHEAL_RETRY=");
}

TEST_ROWS(coverage_counts_the_statements_of_a_driver, BLOCKING, drivers)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct dialogue program = driver_start("pgheal-check", row, proxy);
    for (int i = 0; i < 5; i++)
        assert_true(driver_runs(program, i < 2 ? "INSERT INTO t VALUES (1)" : "SELECT v FROM t"));
    const char *report = driver_finish(program);

    assert_int_equal(proxy_sends(proxy, "COMMIT"), row->uses_transactions ? 5 : 0);
    assert_count(report, "write_in_flight", 2);
    assert_count(report, "commit_in_flight", proxy_sends(proxy, "COMMIT"));
    assert_count(report, "Coverage of",
                 5 + proxy_sends(proxy, "BEGIN") + proxy_sends(proxy, "COMMIT"));
    assert_count(report, "under exact with replay", report_count(report, "Coverage of"));
}

TEST(coverage_times_a_session_until_its_process_is_killed, BLOCKING)
{
    /* The lock is held for half a second, by a process that never closes its connection. */
    int64_t started_at = now_ms();
    const char *report =
        shell("pgheal-check sh -c '\"$@\"; sleep 1' sh %s -XAtq '%s' -c 'SELECT 1' "
              "-c 'SELECT pg_advisory_lock(1)' -c '\\! sleep 0.5; kill -KILL $PPID'",
              server_program("psql").text, server_shared()->conninfo)
            .text;
    double elapsed = (double)(now_ms() - started_at) / 1000;
    double seconds = strtod(strstr(report, " statements and ") + strlen(" statements and "), NULL);
    if (seconds < 0.5 || seconds > elapsed - 0.5 || report_time_share(report, "advisory_lock") < 50)
        FAIL("after %.1f s:\n%s", elapsed, report);
}

TEST(coverage_lists_the_largest_reason_first, BLOCKING)
{
    const char *report =
        shell("pgheal-check %s -XAtq '%s' -c 'INSERT INTO t VALUES (1)' -c 'LISTEN news' "
              "-c 'SELECT 1' -c 'SELECT 2' -c 'SELECT 3' -c 'SELECT pg_sleep(0.2)'",
              server_program("psql").text, server_shared()->conninfo)
            .text;
    assert_says(report, "because of:\n  listen ");
    assert_says(report, "\n  write_in_flight ");
}

static const struct {
    const char *name;
    const char *policy;
    long hidden;
} streaming[] = {{"abort", "TRANSACTIONS=abort", 0}, {"replay", "TRANSACTIONS=replay", 1}};

TEST_ROWS(coverage_of_a_stream_is_that_of_a_loss_after_its_first_rows, BLOCKING, streaming)
{
    set_policy(row->policy);
    struct server *server = server_shared();
    struct proxy *proxy = proxy_start(server->port);
    struct text copy = text_of("%s -XAtq -c 'COPY (SELECT generate_series(1, 99)) TO STDOUT' '%s'",
                               server_program("psql").text, proxy_conninfo(proxy));
    const char *report = shell("pgheal-check %s", copy.text).text;
    assert_count(report, "under this policy", row->hidden);
    assert_count(report, "mid_stream", !row->hidden);
    assert_count(report, "under exact with replay", 1);

    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'd', .skip = 50});
    struct output cut = shell("LD_PRELOAD=$LIBPGHEAL %s", copy.text);
    assert_int_equal(cut.status == 0, row->hidden);
    assert_says(cut.text,
                row->hidden ? "event=healed" : "reason=mid_stream hint=PGHEAL_TRANSACTIONS");
}

TEST(coverage_counts_each_statement_of_a_pipeline, BLOCKING)
{
    if (server_shared()->version < 14 || PQlibVersion() < 140000)
        case_skip("pipelines came with version 14");
    struct text script = scratch_path("script");
    file_write(script.text, "w",
               "\\startpipeline\nSELECT 1;\nINSERT INTO t VALUES (1);\nSELECT 2;\n\\endpipeline\n");
    const char *report =
        shell("pgheal-check %s -n -M extended -t 5 -f %s '%s'", server_program("pgbench").text,
              script.text, server_shared()->conninfo)
            .text;
    assert_count(report, "under this policy", 5);
    assert_count(report, "write_in_flight", 10);
    assert_count(report, "under exact with replay", 15);
}
