#include "support/case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void set_policy(const char *settings)
{
    struct text copy = text_of("%s", settings);
    char *rest = NULL;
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

void scene_terminate(struct scene scene)
{
    server_terminate(scene.server);
    proxy_await_closed(scene.proxy);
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

void check_server(const char *file, int line, const struct server *server, const char *sql,
                  const char *rows)
{
    struct text held = server_query(server, sql);
    if (strcmp(held.text, rows) != 0)
        fail_at(file, line, "the server holds \"%s\", not \"%s\": %s", held.text, rows, sql);
}
