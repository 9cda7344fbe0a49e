/* Under servers that fork their workers: gunicorn, and PHP-FPM, which clears their environment. */
#include "operate/tool.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WORKERS = 2
};

#define READ "SELECT%201"

struct site {
    const char *name;
    const char *command; /* for sh, in the scratch directory */
    const char *request; /* the same, for the SQL in $QUERY_STRING */
};

static const struct site sites[] = {
    {"gunicorn", "gunicorn --workers 2 --bind unix:site.socket --log-level error wsgi:application",
     "curl -sS --noproxy '*' --unix-socket site.socket \"http://localhost/?$QUERY_STRING\""},
    {"php_fpm",
     "$(ls /usr/sbin/php-fpm* | tail -n 1) --nodaemonize --prefix \"$PWD\" --fpm-config pool.conf",
     "REQUEST_METHOD=GET SCRIPT_FILENAME=$PWD/page.php cgi-fcgi -bind -connect site.socket "
     "</dev/null"},
};

static const struct site *const php_fpm = &sites[1];

struct answer {
    pid_t worker;
    bool ok;
};

static struct answer request(const struct site *site, const char *query)
{
    struct output output =
        shell("cd %s; export QUERY_STRING='%s'; %s", scratch_path("").text, query, site->request);
    const char *body = strstr(output.text, "worker ");
    if (!body)
        FAIL("no answer: %s\n%s", output.text, file_read(scratch_path("site.log").text));
    return (struct answer){(pid_t)strtol(body + strlen("worker "), NULL, 10),
                           strstr(body, " ok") != NULL};
}

/* pool holds more lines for PHP-FPM's pool, which is otherwise as Debian ships it. */
static pid_t site_start(const struct site *site, const char *prefix, const char *conninfo,
                        const char *pool)
{
    setenv("SITE_CONNINFO", conninfo, 1);
    file_write(scratch_path("pool.conf").text, "w",
               text_of("[global]\nerror_log = fpm.log\n[www]\nlisten = site.socket\n%s"
                       "pm = static\npm.max_children = %d\n%s",
                       geteuid() == 0 ? "user = nobody\n" : "", WORKERS, pool)
                   .text);
    shell("install -m 644 tests/operate/programs/*.* %s", scratch_path("").text);
    struct text line = text_of("cd %s; exec %s %s", scratch_path("").text, prefix, site->command);
    pid_t pid = process_start((struct command){.arguments = ARGUMENTS("sh", "-c", line.text),
                                               .output = scratch_path("site.log").text,
                                               .preloaded = true});
    AWAIT(access(scratch_path("site.socket").text, F_OK) == 0);
    return pid;
}

static const char *site_stop(pid_t pid)
{
    kill(pid, SIGTERM);
    process_wait(pid);
    return file_read(scratch_path("site.log").text);
}

/* Makes requests until each worker has answered one. */
static void reach_each_worker(const struct site *site, pid_t workers[WORKERS])
{
    struct answer answer = request(site, READ);
    workers[0] = answer.worker;
    AWAIT(!answer.ok || (answer = request(site, READ)).worker != workers[0]);
    assert_true(answer.ok);
    workers[1] = answer.worker;
}

TEST_ROWS(each_worker_can_be_asked, BLOCKING, sites)
{
    set_policy("LOG=off TIMEOUT=42s");
    struct proxy *proxy = proxy_start(server_shared()->port);
    pid_t master = site_start(row, "", proxy_conninfo(proxy), "");
    pid_t workers[WORKERS];
    reach_each_worker(row, workers);
    proxy_cut(proxy);
    reach_each_worker(row, workers);
    assert_connections(proxy, 2 * WORKERS);
    pid_t listener = request(row, "LISTEN%20news").worker;

    for (int i = 0; i < WORKERS; i++) {
        const char *metrics = metrics_of(workers[i]);
        assert_metric(metrics, "pgheal_policy_info", "timeout=\"42s\"", 1);
        assert_metric(metrics, "pgheal_heals_total", "", 1);
        assert_metric(metrics, "pgheal_connections", "", 1);
        assert_metric(metrics, "pgheal_unhealable_connections", "\"listen\"",
                      workers[i] == listener);
    }
    site_stop(master);
}

TEST_ROWS(coverage_adds_up_over_the_workers, BLOCKING, sites)
{
    struct server *server = server_shared();
    struct proxy *proxy = proxy_start(server->port);
    pid_t check = site_start(row, "pgheal-check", proxy_conninfo(proxy), "");
    reach_each_worker(row, (pid_t[WORKERS]){0});
    for (int i = 0; i < 3; i++)
        assert_true(request(row, "INSERT%20INTO%20t%20VALUES%20(1)").ok);
    const char *report = site_stop(check);

    assert_table(server, "1,1,1");
    assert_says(report, "2 connections protected");
    assert_count(report, "write_in_flight", 3);
    unsigned reads = proxy_sends(proxy, "SELECT 1");
    assert_count(report, "under this policy", reads);
    assert_count(report, "Coverage of", 3 + reads);
}

TEST_ROWS(drill_counts_the_requests_that_failed, BLOCKING, sites)
{
    struct server *server = server_shared();
    pid_t check =
        site_start(row, "pgheal-check --drill --interval 40ms --length 30ms", server->conninfo, "");
    long failures = 0;
    long requests = 0;
    for (int64_t deadline = now_ms() + PATIENCE_MS; failures < 2;) {
        REQUIRE(now_ms() < deadline);
        failures +=
            !request(row, text_of("INSERT%%20INTO%%20t%%20VALUES%%20(%ld)", ++requests).text).ok;
    }
    const char *report = site_stop(check);
    /* A worker's first connect does not wait, since it has never reached the server. */
    assert_count(report, "refusals", failures - report_count(report, "connects failed at once"));
    assert_server(server,
                  text_of("SELECT count(*) >= %ld AND count(*) = count(DISTINCT v) FROM t",
                          requests - failures)
                      .text,
                  "t");
}

TEST(php_fpm_obeys_the_switch_that_it_started_with, BLOCKING)
{
    setenv("PGHEAL", "off", 1);
    struct proxy *proxy = proxy_start(server_shared()->port);
    pid_t master = site_start(php_fpm, "", proxy_conninfo(proxy), "");
    proxy_lose_reply(proxy, "SELECT 77");
    assert_false(request(php_fpm, "SELECT%2077").ok);
    site_stop(master);
}

TEST(php_fpm_logs_where_it_was_told_and_a_pool_overrides_a_variable, BLOCKING)
{
    struct text log = scratch_path("pgheal.log");
    set_policy(text_of("LOG=%s RETRY=safe", log.text).text);
    struct proxy *proxy = proxy_start(server_shared()->port);
    pid_t master = site_start(php_fpm, "", proxy_conninfo(proxy), "env[PGHEAL_RETRY] = unsent\n");
    proxy_lose_reply(proxy, "SELECT 77");
    assert_false(request(php_fpm, "SELECT%2077").ok);
    assert_says(file_read(log.text), "event=refused reason=already_sent");
    site_stop(master);
}
