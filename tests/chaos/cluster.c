#include "chaos/cluster.h"

#include "chaos/books.h"
#include "support/process.h"

#include <signal.h>
#include <string.h>

/* A standby inherits these with its copy of the primary's files. */
static const char configuration[] = "wal_retrieve_retry_interval = 5ms\n"
                                    "max_connections = 40\n"
                                    "shared_buffers = 8MB\n"
                                    "shared_preload_libraries = plpgsql\n"
                                    "max_logical_replication_workers = 0\n"
                                    "update_process_title = off\n"
                                    "restart_after_crash = on\n";

static void await_standby(struct cluster *cluster)
{
    server_await(cluster->primary.server,
                 text_of("SELECT count(*) = 1 FROM pg_stat_replication "
                         "WHERE sync_state = '%s' AND state = 'streaming'",
                         cluster->replication == SYNCHRONOUS ? "sync" : "async")
                     .text);
}

/* Each failover copies the whole cluster, so it has one database, and WAL files of a megabyte. */
static struct server *new_small_server(void)
{
    struct server *server = server_new();
    server_query(server, "UPDATE pg_database SET datistemplate = false");
    server_query(server, "DROP DATABASE template0");
    server_query(server, "DROP DATABASE template1");
    server_stop(server);
    process_run((struct command){.arguments = ARGUMENTS(server_program("pg_resetwal").text,
                                                        "--wal-segsize=1", server->directory),
                                 .unprivileged = true});
    server_configure(server, configuration);
    server_start(server);
    return server;
}

struct cluster cluster_start(enum replication replication, struct scoreboard *board, unsigned seed)
{
    struct server *primary = new_small_server();
    books_open(primary);
    if (replication == SYNCHRONOUS)
        server_configure(primary, "synchronous_standby_names = 'standby'");
    struct server *standby = server_new_standby(primary);
    struct cluster cluster = {.replication = replication,
                              .primary = {primary, proxy_start(primary->port)},
                              .standby = {standby, proxy_start(standby->port)},
                              .board = board,
                              .dice = dice_seeded(seed, MOST_TELLERS)};
    cluster.conninfo =
        text_of("%s host=127.0.0.1,127.0.0.1 port=%d,%d "
                "target_session_attrs=read-write sslmode=disable gssencmode=disable",
                proxy_conninfo(cluster.primary.proxy), proxy_port(cluster.primary.proxy),
                proxy_port(cluster.standby.proxy));
    return cluster;
}

static void remove_files(const struct server *server)
{
    process_run((struct command){.arguments = ARGUMENTS("rm", "-r", server->directory)});
}

void cluster_remove(struct cluster *cluster)
{
    server_crash(cluster->standby.server);
    server_crash(cluster->primary.server);
    remove_files(cluster->standby.server);
    remove_files(cluster->primary.server);
}

/* The other faults strike every client, but only by chance between a commit and its reply. */
static void lose_reply(struct cluster *cluster, const char *request)
{
    struct proxy *proxy = cluster->primary.proxy;
    unsigned struck = proxy_counts(proxy).faults;
    proxy_lose_reply(proxy, request);
    AWAIT(proxy_counts(proxy).faults > struck);
}

static void lose_reply_to_write(struct cluster *cluster)
{
    lose_reply(cluster, "SELECT transfer(");
}

static void lose_reply_to_commit(struct cluster *cluster)
{
    lose_reply(cluster, "COMMIT");
}

static void open_observer(struct cluster *cluster)
{
    cluster->observer = observer_open(cluster->primary.server);
}

static pid_t pid_from(const char *row)
{
    pid_t pid = (pid_t)strtol(row, NULL, 10);
    REQUIRE(pid > 0);
    return pid;
}

/* Only the tellers come by TCP. pg_stat_activity would take ten times as long to plan. */
static void terminate_backends(struct cluster *cluster)
{
    struct text pids =
        observer_query(cluster->observer, "SELECT pg_stat_get_backend_pid(id), "
                                          "pg_terminate_backend(pg_stat_get_backend_pid(id)) "
                                          "FROM pg_stat_get_backend_idset() id "
                                          "WHERE pg_stat_get_backend_client_port(id) > 0");
    observer_close(cluster->observer);
    char *rest = NULL;
    for (char *row = strtok_r(pids.text, ",", &rest); row; row = strtok_r(NULL, ",", &rest))
        AWAIT(!process_is_alive(pid_from(row)));
}

static void cut_links(struct cluster *cluster)
{
    proxy_cut(cluster->primary.proxy);
}

static void restart_server(struct cluster *cluster)
{
    server_restart(cluster->primary.server);
}

/* As the kernel does when memory runs out. The server recovers under the same postmaster, which
 * ends the other backends as it reaps this one. */
static void crash_backend(struct cluster *cluster)
{
    pid_t victim = pid_from(observer_query(cluster->observer, "SELECT pg_backend_pid()").text);
    REQUIRE(kill(victim, SIGKILL) == 0);
    observer_close(cluster->observer);
    AWAIT(kill(victim, 0) != 0);
}

static void crash_server(struct cluster *cluster)
{
    server_crash(cluster->primary.server);
    server_start(cluster->primary.server);
}

/* The old primary takes the standby's place in the cluster, whatever state it is in. */
static void promote_standby(struct cluster *cluster)
{
    struct node promoted = cluster->standby;
    server_promote(promoted.server);
    books_begin_era(promoted.server);
    cluster->standby = cluster->primary;
    cluster->primary = promoted;
}

/* Under synchronous replication, commits wait until this is done. */
static void replace_standby(struct cluster *cluster)
{
    remove_files(cluster->standby.server);
    cluster->standby.server = server_new_standby(cluster->primary.server);
    proxy_retarget(cluster->standby.proxy, cluster->standby.server->port);
}

static void switch_over(struct cluster *cluster)
{
    server_stop(cluster->primary.server);
    promote_standby(cluster);
    server_follow(cluster->standby.server, cluster->primary.server);
    server_start(cluster->standby.server);
}

static void fail_over(struct cluster *cluster)
{
    server_crash(cluster->primary.server);
    promote_standby(cluster);
    replace_standby(cluster);
}

/* Transfers that end before this are on the standby. Later ones may be lost. */
static void begin_lossy_time(struct cluster *cluster)
{
    cluster->board->lossy_edges++;
    server_await_replay(cluster->standby.server, cluster->primary.server);
}

static void end_lossy_time(struct cluster *cluster)
{
    cluster->board->lossy_edges++;
}

/* Few enough that some tellers have written since, and some have not. */
static void await_some_operations(struct cluster *cluster)
{
    scoreboard_await_operations(cluster->board,
                                dice_roll(&cluster->dice, 3 * cluster->board->tellers));
}

static void fail_over_to_lagging_standby(struct cluster *cluster)
{
    struct server *primary = cluster->primary.server;
    begin_lossy_time(cluster);
    pid_t sender = pid_from(server_query(primary, "SELECT pid FROM pg_stat_replication").text);
    /* Not SIGSTOP, which could catch it with a lock that the tellers' backends need. */
    file_write(text_of("%s/pg_hba.conf", primary->directory).text, "w",
               "local all all trust\nhost all all 127.0.0.1/32 trust\n");
    server_configure(primary, "");
    REQUIRE(kill(sender, SIGTERM) == 0);
    await_some_operations(cluster);
    server_crash(primary);
    end_lossy_time(cluster);
    promote_standby(cluster);
    replace_standby(cluster);
}

static void route(const struct cluster *cluster, const struct server *server)
{
    proxy_retarget(cluster->primary.proxy, server->port);
    proxy_retarget(cluster->standby.proxy, server->port);
}

static unsigned count_connections(const struct cluster *cluster)
{
    return proxy_counts(cluster->primary.proxy).connections +
           proxy_counts(cluster->standby.proxy).connections;
}

/* It goes on taking writes. After the tellers have left it, both addresses lead to it once more. */
static void depose_primary(struct cluster *cluster)
{
    begin_lossy_time(cluster);
    promote_standby(cluster);
    struct node deposed = cluster->standby;
    await_some_operations(cluster);

    route(cluster, cluster->primary.server);
    proxy_cut(deposed.proxy);
    REQUIRE(scoreboard_await_every_teller(cluster->board, 6));
    scoreboard_wake(cluster->board);

    unsigned connections = count_connections(cluster);
    route(cluster, deposed.server);
    proxy_cut(deposed.proxy);
    proxy_cut(cluster->primary.proxy);
    AWAIT(count_connections(cluster) >= connections + cluster->board->tellers);
    route(cluster, cluster->primary.server);
    REQUIRE(scoreboard_await_every_teller(cluster->board, 6));
    scoreboard_wake(cluster->board);

    server_crash(deposed.server);
    end_lossy_time(cluster);
    replace_standby(cluster);
    /* Some of its links lead to the primary. */
    proxy_cut(deposed.proxy);
}

const struct fault_kind fault_kinds[FAULT_KINDS] = {
    {"reply to a write lost", {5, 5}, NULL, lose_reply_to_write},
    {"reply to a COMMIT lost", {5, 5}, NULL, lose_reply_to_commit},
    {"backends terminated", {25, 20}, open_observer, terminate_backends},
    {"links cut", {25, 20}, NULL, cut_links},
    {"restart", {10, 10}, NULL, restart_server},
    {"backend crash", {10, 5}, open_observer, crash_backend},
    {"server crash", {10, 5}, NULL, crash_server},
    {"switchover", {4, 10}, await_standby, switch_over},
    {"failover", {6, 0}, await_standby, fail_over},
    {"failover with lag", {0, 12}, await_standby, fail_over_to_lagging_standby},
    {"deposed primary stays up", {0, 8}, await_standby, depose_primary},
};

size_t fault_choose(struct cluster *cluster, unsigned already_injected)
{
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        if (fault_kinds[kind].percent[cluster->replication] > 0 && already_injected-- == 0)
            return kind;
    size_t kind = 0;
    unsigned roll = dice_roll(&cluster->dice, 100);
    for (; roll >= fault_kinds[kind].percent[cluster->replication]; kind++)
        roll -= fault_kinds[kind].percent[cluster->replication];
    return kind;
}

void fault_inject(struct cluster *cluster, size_t kind)
{
    if (fault_kinds[kind].prepare)
        fault_kinds[kind].prepare(cluster);
    scoreboard_wake(cluster->board);
    scoreboard_await_operations(cluster->board,
                                1 + dice_roll(&cluster->dice, cluster->board->tellers));
    fault_kinds[kind].strike(cluster);
}
