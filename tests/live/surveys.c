/* A survey of the catalog is pgheal's own need, so the program must hardly notice it. */
#include "live/outage/definitions.h"
#include "support/case.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SURVEY "byteain"

static _Atomic time_t skipped_seconds;

/* pgheal calls this one, so that a case need not wait a minute for the next survey. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)
        time->tv_sec += skipped_seconds;
    return result;
}

static void survey_a_minute_later(struct server *server)
{
    skipped_seconds += 61;
    client_after(server->conninfo, "SELECT 1");
}

TEST(migration_that_has_been_reported_blocks_nothing_on_a_busy_server_or_after_a_crash, BLOCKING)
{
    struct server *server = server_shared();
    if (server->version < 15)
        case_skip("the counts may be half a second old");
    server_query(server, HARMLESS);
    struct client *first = client_after(server->conninfo, INSERT);
    struct client *second = client_after(server->conninfo, INSERT);
    server_query(server, "GRANT ALL ON t TO tenant; CREATE OR REPLACE FUNCTION idle() RETURNS "
                         "trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'");
    observer_query(observer_open(server), "BEGIN");
    survey_a_minute_later(server);
    skipped_seconds += 13;
    server_terminate(server);
    assert_runs(first, "SELECT 1");

    survey_a_minute_later(server);
    server_query(server, "SELECT pg_stat_reset_shared('archiver')"); /* as a crash does */
    survey_a_minute_later(server);
    assert_runs(second, "SELECT 1");
}

TEST(pool_that_connects_before_its_first_statement_surveys_once, BOTH_FACES)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *pool[3];
    for (size_t i = 0; i < COUNT_OF(pool); i++)
        pool[i] = client_connect("%s", proxy_conninfo(proxy));
    for (size_t i = 0; i < COUNT_OF(pool); i++)
        assert_runs(pool[i], "TABLE t");
    assert_sends(proxy, SURVEY, 1);
}

TEST(connection_relies_on_a_survey_that_is_under_way, ASYNC)
{
    struct server *server = server_shared();
    server_query(server, JOBS);
    struct proxy *proxy = proxy_start(server->port);
    struct client *first = client_connect("%s", proxy_conninfo(proxy));
    struct client *locker = client_connect("%s", proxy_conninfo(proxy));
    struct client *writer = client_connect("%s", proxy_conninfo(proxy));
    proxy_arm(proxy, (struct fault){TO_SERVER, HOLD, .text = SURVEY});
    int sent = PQsendQuery(first->conn, "SELECT 1");
    assert_int_equal(PQflush(first->conn), 1);
    assert_runs(locker, "SELECT * FROM (TABLE jobs) j");
    assert_runs(writer, INSERT);
    /* On a slow machine the first claim may lapse. */
    assert_in_range(proxy_sends(proxy, SURVEY), 1, 2);
    proxy_release(proxy);
    assert_ok(client_collect(first, sent));

    server_query(server, "DROP VIEW jobs");
    server_terminate(server);
    assert_lost(locker, "SELECT 1");
    assert_logged("object=jobs", 1);
    assert_runs(writer, "SELECT 1");
}

TEST(survey_that_was_lost_is_made_by_the_heal, BOTH_FACES)
{
    struct scene scene = scene_open(server_shared());
    proxy_lose_request(scene.proxy, SURVEY);
    assert_runs(scene.client, INSERT);
    scene_terminate(scene);
    assert_yields(scene.client, "TABLE t", "1");
}

TEST(locked_catalog_holds_up_no_statement_and_is_surveyed_later, BLOCKING)
{
    struct scene scene = scene_open(server_shared());
    struct observer holder = observer_open(scene.server);
    observer_query(holder, "BEGIN; LOCK pg_event_trigger");
    assert_runs(scene.client, "TABLE t");
    assert_yields(scene.client, "SHOW lock_timeout", "0");
    observer_query(holder, "COMMIT");

    unsigned failed = proxy_sends(scene.proxy, SURVEY);
    while (proxy_sends(scene.proxy, SURVEY) == failed)
        assert_runs(scene.client, "SELECT pg_sleep(0.05)");
    assert_runs(scene.client, INSERT);
    if (scene.server->version < 15)
        case_skip("the counts may be too old to show that nothing was dropped meanwhile");
    scene_terminate(scene);
    assert_yields(scene.client, "TABLE t", "1");
}

TEST(survey_is_not_compiled_whatever_it_is_thought_to_cost, BLOCKING)
{
    struct server *server = server_new();
    server_configure(server, "debug_print_plan = on\njit = on");
    struct client *client = client_connect("%s options=-cjit_above_cost=1", server->conninfo);
    assert_yields(client, "SHOW jit", "on");
    assert_server(server,
                  "SELECT log ~ ':jitFlags 0', log ~ ':jitFlags [1-9]' FROM "
                  "pg_read_file('server.log') log",
                  "t|f");
}

TEST(names_that_are_invalid_in_the_databases_encoding_do_no_harm, BLOCKING)
{
    struct server *server = server_shared();
    server_query(
        server,
        "CREATE DATABASE bytes ENCODING SQL_ASCII LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0");
    server_query(server, "CREATE VIEW \"a\\101\\\" AS SELECT pg_try_advisory_lock(1)");
    struct client *maker = client_connect("%s dbname=bytes", server->conninfo);
    assert_runs(maker, "CREATE ROLE \"jos\xe9\"; ALTER ROLE \"jos\xe9\" SET app.region = 1");
    struct scene scene = scene_after("", INSERT);
    struct client *locker = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(locker, "SELECT FROM (TABLE \"a\\101\\\") a");
    assert_runs(maker, "DROP ROLE \"jos\xe9\"");
    server_query(server, "DROP VIEW \"a\\101\\\"");
    server_terminate(server);
    assert_lost(locker, "SELECT 1");
    assert_yields(scene.client, "TABLE t", "1");
}

TEST(foreign_key_that_came_and_went_blocks_no_heal_if_a_survey_saw_it, BLOCKING)
{
    struct server *server = server_shared();
    server_query(server, JOBS "CREATE TABLE parent (v int PRIMARY KEY)");
    struct scene scene = scene_after("", "INSERT INTO t VALUES (NULL)");
    server_query(server, "ALTER TABLE t ADD CONSTRAINT c FOREIGN KEY (v) REFERENCES parent");

    /* A refusal makes the next survey due. */
    struct client *refused = client_connect("%s", proxy_conninfo(scene.proxy));
    assert_runs(refused, "TABLE jobs");
    assert_lost(refused, "SELECT pg_terminate_backend(pg_backend_pid())");
    assert_lost(refused, "SELECT 1");
    client_finish(refused);
    assert_runs(client_connect("%s", proxy_conninfo(scene.proxy)), "SELECT 1");
    assert_sends(scene.proxy, SURVEY, 2);

    server_query(server, "ALTER TABLE t DROP CONSTRAINT c");
    server_terminate(server);
    assert_runs(scene.client, "SELECT 1");
}

TEST(heal_reads_no_catalog_while_nothing_has_been_written_since_the_survey, BLOCKING)
{
    struct scene scene = scene_after("", "SELECT abs(v) FROM t WHERE v = 1");
    scene_terminate(scene);
    assert_runs(scene.client, "TABLE t");
    assert_sends(scene.proxy, "relhassubclass", 0);

    server_query(scene.server, "DROP TABLE t; CREATE VIEW t AS SELECT pg_try_advisory_lock(1)");
    assert_runs(scene.client, "TABLE t");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
}

TEST(later_connection_shares_the_survey_and_owes_nothing_for_what_went_before, ALL_FACES)
{
    server_query(server_shared(), JOBS);
    struct scene scene = scene_after("", "SELECT 1");
    struct client *second = client_after(proxy_conninfo(scene.proxy), "TABLE jobs");
    assert_sends(scene.proxy, "pg_event_trigger", 1);
    server_query(scene.server, "DROP VIEW jobs; CREATE VIEW jobs AS SELECT true");
    server_terminate(scene.server);
    assert_lost(second, "SELECT 1");

    struct client *third = client_after(proxy_conninfo(scene.proxy), "TABLE jobs");
    server_query(scene.server, INSERT);
    server_terminate(scene.server);
    assert_runs(third, "SELECT 1");
}

TEST(survey_that_times_out_is_not_repeated_and_refuses_only_what_needs_it, BLOCKING | PIPELINED)
{
    struct server *server = server_shared();
    struct observer locker = observer_open(server);
    observer_query(locker, "BEGIN; LOCK pg_policy");
    struct proxy *proxy = proxy_start(server->port);
    struct text conninfo = text_of("%s options=-cstatement_timeout=300", proxy_conninfo(proxy));
    struct client *nameless = client_after(conninfo.text, "SELECT 1\nSELECT 2\nSELECT 3");
    struct client *reader = client_after(conninfo.text, "TABLE t");
    assert_in_range(proxy_sends(proxy, "pg_event_trigger"), 1, 2); /* the second, after a second */
    observer_query(locker, INSERT "; COMMIT");
    server_terminate(server);
    assert_lost(reader, "SELECT 1");
    assert_logged("object=pg_catalog", 1);
    assert_runs(nameless, "SELECT 1");
}
