/* pgheal inside a server: postgres_fdw waits on the backend's latch as well as on the socket. */
#include "drivers/driver.h"

#include <stdlib.h>

static struct server *start_preloaded_server(void)
{
    /* The servers' user may be unable to reach the build directory. */
    struct text library = scratch_path("libpgheal.so");
    process_run((struct command){
        .arguments = ARGUMENTS("install", "-m", "755", getenv("LIBPGHEAL"), library.text)});
    setenv("LIBPGHEAL", library.text, 1);

    struct server *server = server_new();
    server_stop(server);
    server->pid = process_start((struct command){
        .arguments = ARGUMENTS(server_program("postgres").text, "-D", server->directory, "-k",
                               server->directory, "-p", text_of("%d", server->port).text),
        .unprivileged = true,
        .preloaded = true,
    });
    struct observer observer;
    AWAIT(observer_try_open(&observer, server));
    observer_close(observer);
    return server;
}

/* The client is on the local server, whose table "far" is t on the scene's server. */
static struct scene open_foreign_table(void)
{
    set_policy("TIMEOUT=10min");
    struct server *remote = server_shared();
    struct server *local = start_preloaded_server();
    struct proxy *proxy = proxy_start(remote->port);
    server_query(local, text_of("CREATE EXTENSION postgres_fdw;"
                                "CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw"
                                "  OPTIONS (host '127.0.0.1', port '%d', dbname 'postgres');"
                                "CREATE USER MAPPING FOR postgres SERVER remote"
                                "  OPTIONS (user 'postgres');"
                                "CREATE FOREIGN TABLE far (v int) SERVER remote"
                                "  OPTIONS (table_name 't')",
                                proxy_port(proxy))
                            .text);
    struct client *client = client_connect("%s", local->conninfo);
    assert_runs(client, "INSERT INTO far VALUES (1)");
    proxy_retarget(proxy, 0);
    proxy_cut(proxy);
    return (struct scene){remote, proxy, client};
}

TEST(foreign_table_waits_out_an_outage, BLOCKING)
{
    struct scene scene = open_foreign_table();
    int sent = PQsendQuery(scene.client->conn, "INSERT INTO far VALUES (2)");
    AWAIT(proxy_counts(scene.proxy).connections > 3);
    proxy_retarget(scene.proxy, scene.server->port);
    assert_ok(client_collect(scene.client, sent));
    assert_table(scene.server, "1,2");
    assert_logged("event=healed", 1);
}

TEST(statement_timeout_fires_while_a_foreign_table_waits, BLOCKING)
{
    struct scene scene = open_foreign_table();
    assert_runs(scene.client, "BEGIN; SET LOCAL statement_timeout = 500");
    assert_error(client_query(scene.client, "INSERT INTO far VALUES (2)"), "57014");
    assert_runs(scene.client, "ROLLBACK");

    proxy_retarget(scene.proxy, scene.server->port);
    assert_runs(scene.client, "INSERT INTO far VALUES (3)");
    assert_table(scene.server, "1,3");
}
