#include "support/server.h"

#include "support/observer.h"
#include "support/process.h"

#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RUN_AS_SERVER(...)                                                                         \
    process_run((struct command){.arguments = ARGUMENTS(__VA_ARGS__), .unprivileged = true})

static const char settings[] = "listen_addresses = '127.0.0.1'\n"
                               "fsync = off\n"
                               "autovacuum = off\n"
                               "jit = off\n"
                               "shared_buffers = 16MB\n"
                               "dynamic_shared_memory_type = mmap\n"
                               "max_prepared_transactions = 4\n"
                               "wal_retrieve_retry_interval = 20ms\n"
                               "timezone = 'UTC'\n";

#define FIXTURES "CREATE TABLE public.t (v int); GRANT ALL ON public.t TO tenant;"

struct text server_program(const char *name)
{
    const char *chosen = getenv("PG_BINDIR");
    if (chosen && *chosen)
        return text_of("%s/%s", chosen, name);
    glob_t found;
    if (glob("/usr/lib/postgresql/[1-9][0-9]/bin/initdb", 0, NULL, &found) != 0)
        FAIL("no PostgreSQL server is installed: run scripts/setup, or set PG_BINDIR");
    const char *newest = found.gl_pathv[found.gl_pathc - 1];
    struct text path = text_of("%.*s/%s", (int)(strrchr(newest, '/') - newest), newest, name);
    globfree(&found);
    return path;
}

static struct text server_file(const struct server *server, const char *name)
{
    return text_of("%s/%s", server->directory, name);
}

static void place(struct server *server, const char *directory, int port)
{
    REQUIRE(snprintf(server->directory, sizeof server->directory, "%s", directory) <
            (int)sizeof server->directory);
    server->port = port;
    snprintf(server->conninfo, sizeof server->conninfo,
             "host=127.0.0.1 port=%d user=postgres dbname=postgres", port);
}

static struct server *allocate_server(void)
{
    static atomic_uint count;
    struct server *server = allocate_for_good(sizeof *server);
    place(server, scratch_path(text_of("server%d.%u", getpid(), ++count).text).text,
          port_reserve());
    return server;
}

static void read_version(struct server *server)
{
    char *version = file_read(server_file(server, "PG_VERSION").text);
    server->version = (int)strtol(version, NULL, 10);
    free(version);
}

struct server *server_new_cluster(void)
{
    struct server *server = allocate_server();
    RUN_AS_SERVER(server_program("initdb").text, "--no-sync", "--auth=trust", "--username=postgres",
                  "--encoding=UTF8", "--locale=C", server->directory);
    read_version(server);
    server_configure(server, settings);
    server_configure(server,
                     server->version > 12 ? "wal_keep_size = 128MB" : "wal_keep_segments = 8");
    server_start(server);
    server_query(server, "CREATE ROLE tenant LOGIN;" FIXTURES);
    return server;
}

/* initdb takes a second and a copy a fiftieth. $TEST_TEMPLATES is a directory, open to the servers'
 * user, in which many programs keep one template for each version. */
static struct text template_directory(void)
{
    if (!getenv("TEST_TEMPLATES"))
        setenv("TEST_TEMPLATES", scratch_path("").text, 1);
    struct stat program;
    if (stat(server_program("initdb").text, &program) != 0)
        FAIL("%s: %m", server_program("initdb").text);
    struct text path =
        text_of("%s/template%ju", getenv("TEST_TEMPLATES"), (uintmax_t)program.st_ino);
    if (access(path.text, F_OK) != 0) {
        struct server *first = server_new_cluster();
        server_stop(first);
        /* Another program may have won the race, which is as good. */
        REQUIRE(rename(first->directory, path.text) == 0 || access(path.text, F_OK) == 0);
    }
    return path;
}

struct server *server_new(void)
{
    struct server *server = allocate_server();
    RUN_AS_SERVER("cp", "-a", template_directory().text, server->directory);
    read_version(server);
    server_start(server);
    return server;
}

void server_follow(struct server *server, const struct server *primary)
{
    file_write(server_file(server, "standby.signal").text, "w", "");
    server_configure(server, text_of("primary_conninfo = 'host=%s port=%d user=postgres"
                                     " application_name=standby'",
                                     primary->directory, primary->port)
                                 .text);
}

struct server *server_new_standby(struct server *primary)
{
    struct server *standby = allocate_server();
    RUN_AS_SERVER(server_program("pg_basebackup").text, "--no-sync", "--checkpoint=fast",
                  "--wal-method=fetch", "--username=postgres", "--host", primary->directory,
                  "--port", text_of("%d", primary->port).text, "--pgdata", standby->directory);
    read_version(standby);
    server_follow(standby, primary);
    server_start(standby);
    server_await(standby, "SELECT status = 'streaming' FROM pg_stat_wal_receiver");
    return standby;
}

void server_await_replay(struct server *standby, struct server *primary)
{
    struct text written = server_query(primary, "SELECT pg_current_wal_flush_lsn()");
    server_await(standby, text_of("SELECT pg_last_wal_replay_lsn() >= '%s'", written.text).text);
}

void server_start(struct server *server)
{
    REQUIRE(server->pid == 0);
    struct text log = server_file(server, "server.log");
    server->pid = process_start((struct command){
        .arguments = ARGUMENTS(server_program("postgres").text, "-D", server->directory, "-k",
                               server->directory, "-p", text_of("%d", server->port).text),
        .output = log.text,
        .network_namespace = server->network_namespace,
        .unprivileged = true,
    });
    struct observer observer;
    int64_t give_up = now_ms() + PATIENCE_MS;
    for (; !observer_try_open(&observer, server); sleep_ms(5))
        if (!process_is_alive(server->pid) || now_ms() > give_up)
            FAIL("the server did not start:\n%s", file_read(log.text));
    observer_close(observer);
}

static void stop_by(struct server *server, int signal)
{
    REQUIRE(server->pid > 0 && kill(server->pid, signal) == 0);
    process_wait(server->pid);
    server->pid = 0;
}

void server_stop(struct server *server)
{
    stop_by(server, SIGINT);
}

void server_crash(struct server *server)
{
    stop_by(server, SIGQUIT);
}

void server_restart(struct server *server)
{
    server_stop(server);
    server_start(server);
}

void server_promote(struct server *standby)
{
    server_query(standby, "SELECT pg_promote(false)");
    server_await(standby, "SELECT NOT pg_is_in_recovery()");
}

/* A new backend inherits the postmaster's load time, so a later one shows that it has reloaded. */
static void reload(struct server *server)
{
    static const char load_time[] = "SELECT pg_conf_load_time()";
    if (server->pid == 0)
        return;
    struct text before = server_query(server, load_time);
    REQUIRE(kill(server->pid, SIGHUP) == 0);
    AWAIT(strcmp(server_query(server, load_time).text, before.text) != 0);
}

void server_configure(struct server *server, const char *lines)
{
    file_write(server_file(server, "postgresql.conf").text, "a", text_of("%s\n", lines).text);
    reload(server);
}

void server_set_hba(struct server *server, const char *lines)
{
    file_write(server_file(server, "pg_hba.conf").text, "w",
               text_of("local all all trust\nlocal replication all trust\n%s\n", lines).text);
    reload(server);
}

void server_enable_tls(struct server *server)
{
    RUN_AS_SERVER("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
                  "ec_paramgen_curve:prime256v1", "-subj", "/CN=localhost", "-keyout",
                  server_file(server, "server.key").text, "-out",
                  server_file(server, "server.crt").text);
    server_configure(server, "ssl = on");
}

static void terminate_where(struct server *server, const char *condition)
{
    struct text pids =
        server_query(server, text_of("SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity"
                                     " WHERE pid <> pg_backend_pid() AND (%s)",
                                     condition)
                                 .text);
    char *rest = NULL;
    for (char *row = strtok_r(pids.text, ",", &rest); row; row = strtok_r(NULL, ",", &rest))
        AWAIT(!process_is_alive((pid_t)strtol(row, NULL, 10)));
}

void server_terminate(struct server *server)
{
    terminate_where(server, "backend_type = 'client backend' AND application_name <> 'observer'");
}

void server_share(const struct server *server)
{
    setenv("TEST_SHARED_SERVER", text_of("%d%s", server->port, server->directory).text, 1);
}

struct server *server_shared(void)
{
    static struct server shared;
    if (shared.port)
        return &shared;
    const char *address = getenv("TEST_SHARED_SERVER");
    REQUIRE(address);
    char *directory;
    int port = (int)strtol(address, &directory, 10);
    place(&shared, directory, port);
    read_version(&shared);
    terminate_where(&shared, "backend_type IN ('client backend', 'walsender')");
    server_query(&shared, "DO $$ DECLARE name text; BEGIN"
                          "  FOR name IN SELECT nspname FROM pg_namespace"
                          "      WHERE nspname !~ '^(pg_|information_schema)' LOOP"
                          "    EXECUTE format('DROP SCHEMA %I CASCADE', name);"
                          "  END LOOP;"
                          "END $$;"
                          "DELETE FROM pg_db_role_setting;"
                          "CREATE SCHEMA public; GRANT ALL ON SCHEMA public TO PUBLIC;" FIXTURES);
    return &shared;
}
