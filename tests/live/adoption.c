/* A replacement has the options of the original, and is adopted only if it is as good. */
#include "support/case.h"
#include "support/pooler.h"

#include <stdlib.h>

#define WRITE "INSERT INTO t VALUES (1)"
#define OPTIONS "-cwork_mem=7MB"

static PGconn *by_string(const char *port)
{
    return PQconnectdb(
        text_of("host=127.0.0.1 port=%s user=tenant dbname=postgres options=" OPTIONS, port).text);
}

static PGconn *by_uri(const char *port)
{
    return PQconnectdb(
        text_of("postgresql://tenant@127.0.0.1:%s/postgres?options=-cwork_mem%%3D7MB", port).text);
}

static PGconn *by_keywords(const char *port)
{
    return PQconnectdbParams(
        PARAMETERS("dbname", "port", "options"),
        PARAMETERS("host=127.0.0.1 user=tenant dbname=postgres", port, OPTIONS), 1);
}

static PGconn *by_login(const char *port)
{
    return PQsetdbLogin("127.0.0.1", port, OPTIONS, NULL, "postgres", "tenant", NULL);
}

static PGconn *by_environment(const char *port)
{
    setenv("PGPORT", port, 1);
    setenv("PGUSER", "tenant", 1);
    setenv("PGOPTIONS", OPTIONS, 1);
    return PQconnectdb("host=127.0.0.1 dbname=postgres");
}

static PGconn *by_service(const char *port)
{
    struct text path = scratch_path("services");
    file_write(path.text, "w",
               text_of("[shop]\nhost=127.0.0.1\nport=%s\nuser=tenant\ndbname=postgres\n"
                       "options=" OPTIONS "\n",
                       port)
                   .text);
    setenv("PGSERVICEFILE", path.text, 1);
    PGconn *conn = PQconnectdb("service=shop");
    file_write(path.text, "w", "");
    return conn;
}

static PGconn *by_service_that_overrides_another(const char *port)
{
    struct text path = scratch_path("services");
    file_write(path.text, "w",
               text_of("[other]\napplication_name=other\nkeepalives_idle=9\nreplication=true\n"
                       "[shop]\nhost=127.0.0.1\nport=%s\nuser=tenant\ndbname=postgres\n"
                       "options=" OPTIONS "\n",
                       port)
                   .text);
    setenv("PGSERVICEFILE", path.text, 1);
    setenv("PGSERVICE", "other", 1);
    return PQconnectdb("service=shop");
}

static const struct {
    const char *name;
    PGconn *(*connect)(const char *port);
} sources[] = {
    {"string", by_string},
    {"uri", by_uri},
    {"keywords", by_keywords},
    {"login", by_login},
    {"environment", by_environment},
    {"service_file", by_service},
    {"overriding_service", by_service_that_overrides_another},
};

TEST_ROWS(options_are_the_same_although_their_source_has_changed, BLOCKING, sources)
{
    struct scene scene = {server_shared(), proxy_start(server_shared()->port), NULL};
    struct client client = {row->connect(text_of("%d", proxy_port(scene.proxy)).text), BLOCKING,
                            .epoll = -1};
    assert_runs(&client, "SELECT 1");
    setenv("PGUSER", "postgres", 1);
    setenv("PGOPTIONS", "-cwork_mem=1MB", 1);
    setenv("PGAPPNAME", "changed", 1);
    scene_terminate(scene);
    assert_yields(&client,
                  "SELECT user, current_setting('work_mem'), current_setting('application_name')",
                  "tenant|7MB|");
    assert_connections(scene.proxy, 2);
    client_finish(&client);
}

static struct server *other_cluster;

static const struct stranger {
    const char *policy;
    const char *before;
    bool is_adopted;
} strangers[] = {
    {"TIMEOUT=0", "SELECT 1", false},
    {"", "", true},
    {"IDENTITY=database", "SELECT 1", true},
};

static struct text meet_another_cluster(const void *row)
{
    const struct stranger *stranger = row;
    struct scene scene = scene_after(stranger->policy, stranger->before);
    proxy_retarget(scene.proxy, other_cluster->port);
    scene_terminate(scene);
    assert_int_equal(assert_rows_or_loss(client_query(scene.client, WRITE), ""),
                     stranger->is_adopted);
    if (!stranger->is_adopted) {
        proxy_await_closed(scene.proxy);
        assert_sends(scene.proxy, WRITE, 0);
        assert_true(client_reset(scene.client));
        assert_runs(scene.client, WRITE);
    }
    proxy_cut(scene.proxy);
    assert_runs(scene.client, "UPDATE t SET v = v + 1");
    return client_query(scene.client, "DELETE FROM t RETURNING v").rows;
}

TEST(another_cluster_is_adopted_only_when_unused_on_request_or_by_a_reset, BOTH_FACES)
{
    server_shared();
    other_cluster = server_new_cluster();
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        struct text written = story_in_child(meet_another_cluster, &strangers[i]);
        assert_string_equal(written.text, "2");
    }
    assert_logged("event=refused reason=other_cluster", 1);
    assert_table(server_shared(), "");
}

/* What happens on the server between the two connections. */
static const struct {
    const char *name;
    const char *change;
} changes[] = {
    {"database_gone", "ALTER DATABASE shop RENAME TO archive"},
    {"role_gone", "ALTER ROLE clerk RENAME TO former"},
    {"setting_forbidden", "REVOKE tenant FROM clerk"},
};

TEST_ROWS(replacement_that_cannot_be_the_same_is_closed, BOTH_FACES, changes)
{
    set_policy("TIMEOUT=0");
    struct server *server = server_new();
    server_query(server, "CREATE DATABASE shop");
    server_query(server, "CREATE ROLE clerk LOGIN IN ROLE tenant");
    struct scene scene = {server, proxy_start(server->port), NULL};
    scene.client = client_connect("%s dbname=shop user=clerk", proxy_conninfo(scene.proxy));
    assert_runs(scene.client, "SET ROLE tenant");
    scene_terminate(scene);
    server_query(server, row->change);
    assert_lost(scene.client, "SELECT 1 " MARK);
    assert_sends(scene.proxy, MARK, 0);
    assert_logged("event=refused", 1);
    proxy_await_closed(scene.proxy);
}

/* Only a pooler can lead the same names to another database or role. */
static const struct {
    const char *name;
    const char *target;
} redirections[] = {
    {"database", "dbname=template1 user=postgres"},
    {"role", "dbname=postgres user=tenant"},
};

TEST_ROWS(same_names_that_lead_elsewhere_are_refused, BOTH_FACES, redirections)
{
    set_policy("TIMEOUT=0");
    struct server *server = server_shared();
    struct pooler *pooler = pooler_new(server, "session", "");
    struct client *client = client_connect("%s port=%d", server->conninfo, pooler->port);
    assert_runs(client, "SELECT 1");
    file_write(
        pooler->configuration.text, "a",
        text_of("[databases]\npostgres = host=127.0.0.1 port=%d %s\n", server->port, row->target)
            .text);
    pooler_restart(pooler);
    assert_lost(client, "SELECT 1");
    assert_logged("event=refused reason=other_database", 1);
    assert_false(client_reset(client));
}

TEST(encryption_is_kept_and_never_given_up, BOTH_FACES)
{
    set_policy("TIMEOUT=0");
    struct server *server = server_new();
    server_enable_tls(server);
    struct scene scene = scene_open(server);
    assert_runs(scene.client, "SELECT 1");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "t");
    assert_true(PQsslInUse(scene.client->conn));

    server_configure(server, "ssl = off");
    scene_terminate(scene);
    assert_lost(scene.client, WRITE);
    assert_false(client_reset(scene.client));
    assert_false(client_reset(scene.client));
    assert_lost(scene.client, WRITE);
    assert_int_equal(proxy_counts(scene.proxy).clear_logins, 0);
    assert_table(server, "");

    server_configure(server, "ssl = on");
    assert_true(client_reset(scene.client));
    assert_runs(scene.client, WRITE);
}

TEST(connection_describes_its_new_server_and_old_strings_stay_readable, BOTH_FACES)
{
    struct scene scene = scene_after("", "SET TIME ZONE 'Asia/Tokyo'");
    PGconn *conn = scene.client->conn;
    const char *host = PQhost(conn);
    const char *version = PQparameterStatus(conn, "server_version");
    struct text version_before = text_of("%s", version);
    server_query(scene.server, "ALTER ROLE postgres SET application_name = 'shop'");
    for (int heals = 0; heals < 2; heals++) {
        scene_terminate(scene);
        struct reply backend = client_query(scene.client, "SELECT pg_backend_pid()");
        assert_rows(backend, text_of("%d", PQbackendPID(conn)).text);
        assert_string_equal(PQparameterStatus(conn, "TimeZone"), "Asia/Tokyo");
        /* The new default is for new sessions. This one goes on as it was. */
        assert_string_equal(PQparameterStatus(conn, "application_name"), "");
        assert_int_equal(PQserverVersion(conn) / 10000, scene.server->version);
        assert_string_equal(host, "127.0.0.1");
        assert_string_equal(version, version_before.text);
        host = PQhost(conn);
        version = PQparameterStatus(conn, "server_version");
    }
}

TEST(replication_connection_passes_through_untouched, BOTH_FACES)
{
    struct scene scene = {server_shared(), proxy_start(server_shared()->port), NULL};
    scene.client = client_connect("%s replication=database", proxy_conninfo(scene.proxy));
    assert_runs(scene.client, "IDENTIFY_SYSTEM");
    assert_int_equal(proxy_counts(scene.proxy).messages[TO_SERVER], 1);
    proxy_cut(scene.proxy);
    assert_lost(scene.client, "IDENTIFY_SYSTEM");
    assert_connections(scene.proxy, 1);
}

TEST(cluster_is_checked_where_the_backend_is_kept_secret, BOTH_FACES)
{
    struct server *server = server_new();
    struct server *stranger = server_new_cluster();
    server_query(server, "REVOKE EXECUTE ON FUNCTION pg_backend_pid FROM PUBLIC");
    struct proxy *proxy = proxy_start(server->port);
    struct scene scene = {server, proxy, client_connect("%s user=tenant", proxy_conninfo(proxy))};
    assert_runs(scene.client, "SELECT 1");
    proxy_retarget(proxy, stranger->port);
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=other_cluster", 1);
}
