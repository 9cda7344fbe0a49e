/* pgheal-check --pid, --all and --prometheus. Most cases ask their own process. */
#include "operate/tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *own_status(void)
{
    struct output output = shell("pgheal-check --pid %d", getpid());
    assert_int_equal(output.status, 0);
    return output.text;
}

TEST(counts_follow_the_connections_with_the_log_off, BOTH_FACES)
{
    struct scene scene = scene_after("LOG=off RETRY=unsent", "SELECT 1");
    struct client *locker = client_connect("%s", scene.server->conninfo);
    assert_runs(locker, "SELECT pg_advisory_lock(1)");
    const char *status = own_status();
    assert_says(status, "unsent\n");
    assert_count(status, "protected", 1);
    assert_count(status, "unhealable", 1);
    assert_count(status, "advisory_lock", 1);

    scene_terminate(scene);
    assert_lost(locker, "SELECT 1");
    assert_runs(scene.client, "SELECT 1");
    status = own_status();
    assert_count(status, "protected", 1);
    assert_count(status, "unhealable", 0);
    assert_count(status, "lost, not yet closed", 1);
    assert_count(status, "heals", 1);
    assert_count(status, "refusals", 1);
    assert_count(status, "advisory_lock", 1);

    assert_true(client_reset(locker));
    assert_count(own_status(), "protected", 2);
    client_finish(locker);
    client_finish(scene.client);
    const char *metrics = metrics_of(getpid());
    assert_metric(metrics, "pgheal_connections", "", 0);
    assert_metric(metrics, "pgheal_connections_opened_total", "", 2);
    assert_metric(metrics, "pgheal_heals_total", "", 1);
    assert_metric(metrics, "pgheal_refusals_total", "\"advisory_lock\"", 1);
    assert_logged("", 0);
}

TEST_ROWS(driver_can_be_asked_while_it_waits_for_a_server, BLOCKING, drivers)
{
    set_policy("TIMEOUT=1min");
    struct server *server = server_shared();
    struct proxy *proxy = proxy_start(server->port);
    struct dialogue program = driver_start("", row, proxy);
    assert_true(driver_runs(program, "SELECT 1"));
    int64_t started_at = now_ms();
    proxy_retarget(proxy, 0);
    proxy_cut(proxy);
    dialogue_say(program, "SELECT 1 WHERE false");
    AWAIT(metric_sum(metrics_of(program.pid), "pgheal_connections", "\"healing\"") == 1);
    sleep_ms(100);
    proxy_retarget(proxy, server->port);
    assert_string_equal(dialogue_hear(program).text, "ok");

    const char *metrics = metrics_of(program.pid);
    assert_metric(metrics, "pgheal_heals_total", "", 1);
    assert_metric(metrics, "pgheal_connections", "\"protected\"", 1);
    assert_metric(metrics, "pgheal_connections", "", 1);
    assert_in_range(1000 * metric_sum(metrics, "pgheal_wait_seconds_total", "\"heal\""), 99,
                    now_ms() - started_at);
    driver_finish(program);
}

static struct text heal_twice_and_ask(const void *conninfo)
{
    struct client *client = client_connect("%s", (const char *)conninfo);
    for (int i = 0; i < 2; i++) {
        assert_runs(client, "SELECT 1");
        server_terminate(server_shared());
    }
    assert_runs(client, "SELECT 1");
    const char *metrics = metrics_of(getpid());
    return text_of("%g heals, %g open", metric_sum(metrics, "pgheal_heals_total", ""),
                   metric_sum(metrics, "pgheal_connections", ""));
}

TEST(forked_child_and_its_parent_count_apart, BLOCKING)
{
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    assert_runs(client, "SELECT 1");
    server_terminate(server);
    assert_runs(client, "SELECT 1");
    assert_string_equal(story_in_child(heal_twice_and_ask, server->conninfo).text,
                        "2 heals, 1 open");
    const char *metrics = metrics_of(getpid());
    assert_metric(metrics, "pgheal_heals_total", "", 1);
    assert_metric(metrics, "pgheal_connections", "", 1);
}

TEST(metrics_pass_promtool_and_hold_no_sql_or_secret, BLOCKING)
{
    setenv("PGHEAL_SERIALIZE", "DELETE FROM secret WHERE v = $1", 1);
    setenv("PGHEAL_LOG", scratch_path("a \"quoted\\ log").text, 1);
    prctl(PR_SET_NAME, "odd\"\\\n\xff");
    struct server *server = server_shared();
    struct client *client = client_connect("%s password=secret", server->conninfo);
    assert_runs(client, "SET app.key = 'secret'; LISTEN secret");
    server_terminate(server);
    assert_lost(client, "SELECT 'secret'");

    const char *metrics = metrics_of(getpid());
    assert_never_says(metrics, "secret");
    assert_never_says(own_status(), "secret");
    assert_metric(metrics, "pgheal_policy_info", "serialize=\"set\"", 1);
    file_write(scratch_path("metrics").text, "w", metrics);
    struct output verdict = shell("promtool check metrics <%s", scratch_path("metrics").text);
    assert_string_equal(verdict.text, "");
    assert_int_equal(verdict.status, 0);
}

TEST(process_with_a_bad_value_says_that_it_is_off, BLOCKING)
{
    set_policy("RETRY=saef");
    client_connect("%s", server_shared()->conninfo);
    assert_says(own_status(), "BAD VALUE");
    assert_says(own_status(), "pgheal is off");
    assert_metric(metrics_of(getpid()), "pgheal_policy_info", "retry=\"bad_value\"", 1);
    assert_metric(metrics_of(getpid()), "pgheal_enabled", "", 0);
}

TEST(process_that_cannot_be_asked_is_explained, BLOCKING)
{
    struct output output = shell("pgheal-check --pid %d", getpid());
    assert_int_equal(output.status, 1);
    assert_says(output.text, "no connection made under pgheal");
    assert_says(shell("pgheal-check --pid $$; true").text, "does not run under pgheal");
    assert_says(shell("pgheal-check --pid 2147483647").text, "there is no process");
}

static bool has_segment(pid_t pid)
{
    return shell("awk '$5 == %d { found = 1 } END { exit !found }' /proc/sysvipc/shm", pid)
               .status == 0;
}

TEST(killed_process_leaves_nothing_behind, BLOCKING)
{
    struct dialogue program = driver_start("", php_pgsql, proxy_start(server_shared()->port));
    assert_true(driver_runs(program, "SELECT 1"));
    assert_true(has_segment(program.pid));
    shell("kill -KILL %d", program.pid);
    dialogue_finish(program);
    assert_false(has_segment(program.pid));
}

static void need_root(void)
{
    if (geteuid() != 0)
        case_skip("only root can run processes as several users");
    /* The build directory may be closed to other users. */
    assert_int_equal(
        shell("install \"$(command -v pgheal-check)\" \"$LIBPGHEAL\" %s", scratch_path("").text)
            .status,
        0);
}

static struct output ask_as(const char *privileges, pid_t pid)
{
    return shell("setpriv %s %s --pid %d", privileges, scratch_path("pgheal-check").text, pid);
}

#define AS_NOBODY "--reuid=65534 --regid=65534 --clear-groups"

TEST(only_root_and_its_own_user_can_ask_a_process, BLOCKING)
{
    need_root();
    struct server *server = server_shared();
    /* Like a worker of PHP-FPM, it changes its user, and can then not be traced. */
    struct text script = text_of(
        "import os, sys, psycopg2; os.setuid(65534); "
        "c = psycopg2.connect('%s sslmode=disable'); print('ok', flush=True); sys.stdin.read()",
        server->conninfo);
    struct dialogue worker = dialogue_start(ARGUMENTS("/usr/bin/python3", "-c", script.text));
    assert_string_equal(dialogue_hear(worker).text, "ok");

    assert_count(ask_as(AS_NOBODY, worker.pid).text, "protected", 1);
    /* Root in a container has none of these. */
    assert_count(ask_as("--bounding-set=-sys_ptrace,-ipc_owner,-sys_admin", worker.pid).text,
                 "protected", 1);
    struct output stranger = ask_as("--reuid=65533 --regid=65534 --clear-groups", worker.pid);
    assert_int_equal(stranger.status, 1);
    assert_says(stranger.text, "belongs to another user");
    assert_never_says(stranger.text, "PGHEAL");
    dialogue_finish(worker);
}

static void need_namespaces(void)
{
    if (shell("unshare --ipc --pid --fork --mount-proc true").status != 0)
        case_skip("no namespaces can be made here");
}

TEST(all_shows_each_process_also_in_a_container, BLOCKING)
{
    need_root();
    need_namespaces();
    /* In namespaces of its own, so that it finds no other test's processes. */
    file_write(scratch_path("hold").text, "w",
               text_of("LD_PRELOAD=$LIBPGHEAL exec %s -Xq '%s' -c 'SELECT' -c \"\\! $1\"",
                       server_program("psql").text, server_shared()->conninfo)
                   .text);
    file_write(scratch_path("inner").text, "w", "unshare --ipc sh hold 'unshare --ipc sh ask'");
    file_write(scratch_path("ask").text, "w",
               "unset LD_PRELOAD; ./pgheal-check --all >all; ./pgheal-check --prometheus >metrics\n"
               "nsenter --ipc=/proc/1/ns/ipc setpriv " AS_NOBODY " ./pgheal-check --all >stranger");
    struct output output =
        shell("cd %s && unshare --ipc --pid --fork --mount-proc sh hold 'sh inner' && "
              "promtool check metrics <metrics",
              scratch_path("").text);
    if (output.status != 0)
        FAIL("%s", output.text);
    assert_metric(file_read(scratch_path("metrics").text), "pgheal_connections", "\"protected\"",
                  2);
    assert_string_equal(shell("grep -c '^Process .* (psql)' %s", scratch_path("all").text).text,
                        "2\n");
    assert_says(file_read(scratch_path("stranger").text), "No process that this user may ask");
}
