#include "support/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void set_policy(const char *settings)
{
    struct text copy = text_of("%s", settings);
    char *rest = NULL;
    /* Else what a case that terminates a backend sees would depend on the machine's speed. */
    setenv("PGHEAL_RERUN_TERMINATED", "always", 0);
    for (char *name = strtok_r(copy.text, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        char *equals = strchr(name, '=');
        REQUIRE(equals);
        *equals = '\0';
        setenv(text_of("PGHEAL_%s", name).text, equals + 1, 1);
    }
}

unsigned log_count(const char *text)
{
    /* The runner gives each case a file for its stderr. */
    char *output = file_read("/proc/self/fd/2");
    unsigned count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(output, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        count += strstr(line, "pgheal ") == line && strstr(line, text);
    free(output);
    return count;
}

struct scene scene_open(struct server *server)
{
    struct proxy *proxy = proxy_start(server->port);
    return (struct scene){server, proxy, client_connect("%s", proxy_conninfo(proxy))};
}

struct scene scene_after(const char *policy, const char *script)
{
    set_policy(policy);
    struct scene scene = scene_open(server_shared());
    assert_script(scene.client, script);
    return scene;
}

struct client *client_after(const char *conninfo, const char *script)
{
    struct client *client = client_connect("%s", conninfo);
    assert_script(client, script);
    return client;
}

void scene_terminate(struct scene scene)
{
    server_terminate(scene.server);
    proxy_await_closed(scene.proxy);
}

static void terminate_backends(void *server)
{
    server_terminate(server);
}

void scene_terminate_at(struct scene scene, const char *text)
{
    proxy_arm(scene.proxy, (struct fault){TO_SERVER, PASS, .text = text,
                                          .action = terminate_backends, .argument = scene.server});
}

struct text story_in_child(struct text (*story)(const void *), const void *row)
{
    struct text *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        case_allow_seconds(PATIENCE_MS / 1000 * 2);
        *shared = story(row);
        proxy_require_strikes();
        _exit(EXIT_SUCCESS);
    }
    assert_int_equal(process_wait(child), 0);
    struct text told = *shared;
    munmap(shared, sizeof *shared);
    return told;
}

struct text story_unprotected(struct text (*story)(const void *), const void *row)
{
    setenv("PGHEAL", "off", 1);
    struct text told = story_in_child(story, row);
    unsetenv("PGHEAL");
    return told;
}

static _Noreturn void fail_with(const char *file, int line, const char *wanted,
                                const struct reply *reply)
{
    fail_at(file, line, "wanted %s; got %s, tag \"%s\", rows \"%s\", SQLSTATE \"%s\", on a %s\n%s",
            wanted, PQresStatus(reply->status), reply->tag, reply->rows.text, reply->sqlstate,
            reply->connection_bad ? "bad connection" : "good connection", reply->message.text);
}

void check_reply(const char *file, int line, struct reply reply, const char *rows)
{
    if (!reply.ok || reply.connection_bad || (rows && strcmp(reply.rows.text, rows) != 0))
        fail_with(file, line, rows ? text_of("rows \"%s\"", rows).text : "success", &reply);
}

void check_error(const char *file, int line, struct reply reply, const char *sqlstate)
{
    if (reply.errors != 1 || reply.connection_bad || strcmp(reply.sqlstate, sqlstate) != 0)
        fail_with(file, line, text_of("one error %s on a good connection", sqlstate).text, &reply);
}

void check_loss(const char *file, int line, struct reply reply)
{
    if (reply.errors == 0 || !reply.connection_bad || !reply.message.text[0])
        fail_with(file, line, "a lost connection, with a message", &reply);
}

bool check_rows_or_loss(const char *file, int line, struct reply reply, const char *rows)
{
    if (reply.ok)
        check_reply(file, line, reply, rows);
    else
        check_loss(file, line, reply);
    return reply.ok;
}

void check_script(const char *file, int line, struct client *client, const char *script)
{
    enum {
        MOST_LINES = 100
    };
    struct text copy = text_of("%s", script);
    char *statements[MOST_LINES];
    bool must_fail[MOST_LINES];
    size_t count = 0;
    char *rest = NULL;
    for (char *sql = strtok_r(copy.text, "\n", &rest); sql; sql = strtok_r(NULL, "\n", &rest)) {
        REQUIRE(count < MOST_LINES);
        must_fail[count] = sql[0] == '!';
        statements[count] = sql + must_fail[count];
        count++;
    }
    struct reply *replies = calloc(count + 1, sizeof *replies);
    REQUIRE(replies);
    client_script(client, statements, count, replies);
    for (size_t i = 0; i < count; i++)
        if (replies[i].connection_bad || replies[i].ok == must_fail[i])
            fail_with(
                file, line,
                text_of("%s of \"%s\"", must_fail[i] ? "an error" : "success", statements[i]).text,
                &replies[i]);
    free(replies);
}

void check_server(const char *file, int line, const struct server *server, const char *sql,
                  const char *rows)
{
    struct text held = server_query(server, sql);
    if (strcmp(held.text, rows) != 0)
        fail_at(file, line, "the server holds \"%s\", not \"%s\": %s", held.text, rows, sql);
}

void assert_refused(struct scene scene, const char *reason, const char *culprit)
{
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_logged(text_of("event=refused reason=%s", reason).text, 1);
    if (culprit)
        assert_logged(text_of("object=%s", culprit).text, 1);
}

void assert_heals(struct scene scene)
{
    unsigned connections = proxy_counts(scene.proxy).connections;
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    assert_connections(scene.proxy, connections + 1);
}
