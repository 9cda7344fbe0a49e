#include "drivers/catalog.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

void use_server_programs(void)
{
    struct text psql = server_program("psql");
    setenv("PATH", text_of("%s:%s", dirname(psql.text), getenv("PATH")).text, 1);
}

const struct driver *driver_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strcmp(drivers[i].name, name) == 0)
            return &drivers[i];
    FAIL("there is no driver called %s", name);
}

const char *failure_reply(const struct driver *driver)
{
    return driver->exits_on_loss ? "exited" : "error";
}

void driver_prepare(const struct driver *driver)
{
    if (driver->needs && !getenv(driver->needs))
        case_skip(text_of("%s is not set; scripts/matrix runs this case", driver->needs).text);
    use_server_programs();
}

struct session session_start(const struct driver *driver, struct server *server)
{
    driver_prepare(driver);
    struct proxy *proxy = proxy_start(server->port);
    struct text command = text_of("exec %s", driver->command);
    struct text port = text_of("%d", proxy_port(proxy));
    return (struct session){driver, server, proxy,
                            dialogue_start(ARGUMENTS("sh", "-c", command.text, "sh", port.text))};
}

struct session session_start_as_tenant(const struct driver *driver, struct server *server)
{
    struct session session = session_start(driver, server);
    assert_reply(session, "SET app.tenant = '7'", "ok");
    assert_reply(session, INSERT_TENANT, "ok");
    return session;
}

void session_send(struct session session, const char *sql)
{
    const char *suffix = session.driver->suffix;
    dialogue_say(session.program, text_of("%s%s", sql, suffix ? suffix : "").text);
}

struct text session_reply(struct session session)
{
    struct text reply = {""};
    for (;;) {
        struct text line = dialogue_hear(session.program);
        text_append(&reply, line.text, strlen(line.text));
        if (strcmp(line.text, "ok") == 0 || strcmp(line.text, "error") == 0 ||
            strcmp(line.text, "exited") == 0)
            return reply;
        text_append(&reply, " ", 1);
    }
}

void session_terminate(struct session session)
{
    server_terminate(session.server);
    proxy_await_closed(session.proxy);
}

void check_next_reply(const char *file, int line, struct session session, const char *expected)
{
    struct text reply = session_reply(session);
    if (strcmp(reply.text, expected) != 0)
        fail_at(file, line, "wanted \"%s\", got \"%s\"", expected, reply.text);
}

void lose_row(struct proxy *proxy, const char *value)
{
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'D', .text = value});
}

void lose_completion(struct proxy *proxy, const char *tag)
{
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'C', .text = tag});
}
