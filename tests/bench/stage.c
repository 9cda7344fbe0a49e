#include "bench/stage.h"

#include "support/observer.h"
#include "support/process.h"

#include <gnu/libc-version.h>
#include <libpq-fe.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>

static cpu_set_t allowed_cpus;

static void fill(const struct server *server)
{
    process_run((struct command){
        .arguments = ARGUMENTS(server_program("pgbench").text, "--initialize", server->conninfo)});
    server_query(server, "CREATE TABLE counters (id int PRIMARY KEY, total int DEFAULT 0)"
                         "  WITH (fillfactor = 50);"
                         "INSERT INTO counters SELECT generate_series(1, 10000);"
                         "ANALYZE counters");
}

static struct text conninfo_through(const struct pooler *pooler, const struct server *server)
{
    return text_of("%s port=%d", server->conninfo, pooler->port);
}

struct stage stage_start(void)
{
    REQUIRE(sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) == 0);
    struct rlimit files;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);

    struct stage stage = {.server = server_new()};
    server_configure(stage.server, "max_connections = 200\nshared_buffers = 128MB\n"
                                   "autovacuum = off\nfsync = off\nlog_statement = none\n"
                                   "log_connections = off\n");
    server_restart(stage.server);
    fill(stage.server);
    stage.pooler = pooler_new(stage.server, "session", "");
    stage.pooled_conninfo = conninfo_through(stage.pooler, stage.server);
    const struct pooler *crowd =
        pooler_new(stage.server, "transaction",
                   "max_client_conn = 10000\nlog_connections = 0\nlog_disconnections = 0");
    stage.crowd_conninfo = conninfo_through(crowd, stage.server);
    return stage;
}

/* The last is preferred, since the first tends to take the interrupts. */
static void confine(pid_t process, enum placement placement, bool to_first)
{
    cpu_set_t cpus = allowed_cpus;
    for (int i = 0; placement != ANY_CPU && CPU_COUNT(&cpus) > 1; i++)
        CPU_CLR(to_first ? CPU_SETSIZE - 1 - i : i, &cpus);
    REQUIRE(sched_setaffinity(process, sizeof cpus, &cpus) == 0);
}

void stage_place(const struct stage *stage, enum placement placement)
{
    confine(0, placement, placement == TWO_CPUS);
    confine(stage->server->pid, placement, false);
    confine(stage->pooler->pid, placement, false);
    /* The pooler's idle backends would stay where they were. */
    server_terminate(stage->server);
}

/* Some architectures list no model name. */
static struct text cpu_model(void)
{
    char *all = file_read("/proc/cpuinfo");
    const char *line = strstr(all, "model name");
    const char *model = line != NULL ? strchr(line, ':') + 2 : "unnamed CPU";
    struct text text = text_of("%.*s", (int)strcspn(model, "\n"), model);
    free(all);
    return text;
}

void stage_describe(const struct stage *stage)
{
    struct utsname system;
    double load = 0;
    REQUIRE(uname(&system) == 0 && getloadavg(&load, 1) == 1);
    printf("%s, %d CPUs (%s), load %.2f; Linux %s, glibc %s, libpq %d.%d, PostgreSQL %s.\n"
           "Loopback TCP, trust authentication, no TLS, fsync off. Client and server\n"
           "share one CPU, except in the rows for two CPUs, pgbench and the restart.\n",
           cpu_model().text, CPU_COUNT(&allowed_cpus), system.machine, load, system.release,
           gnu_get_libc_version(), PQlibVersion() / 10000, PQlibVersion() % 10000,
           server_query(stage->server, "SELECT split_part(version(), ' ', 2)").text);
}
