#include "chaos/cluster.h"

#include "support/observer.h"
#include "support/process.h"

#include <signal.h>

/* A standby inherits these with its copy of the primary's files. */
static const char configuration[] = "synchronous_commit = on\n"
                                    "synchronous_standby_names = 'standby'\n"
                                    "wal_retrieve_retry_interval = 20ms\n"
                                    "wal_keep_size = 64MB\n"
                                    "restart_after_crash = on\n";

static void await_standby(const struct cluster *cluster)
{
    server_await(cluster->primary.server, "SELECT count(*) = 1 FROM pg_stat_replication "
                                          "WHERE sync_state = 'sync' AND state = 'streaming'");
}

struct cluster cluster_start(void)
{
    struct server *primary = server_new();
    server_configure(primary, configuration);
    struct server *standby = server_new_standby(primary);
    struct cluster cluster = {.primary = {primary, proxy_start(primary->port)},
                              .standby = {standby, proxy_start(standby->port)}};
    cluster.conninfo =
        text_of("%s host=127.0.0.1,127.0.0.1 port=%d,%d "
                "target_session_attrs=read-write",
                proxy_conninfo(cluster.primary.proxy), proxy_port(cluster.primary.proxy),
                proxy_port(cluster.standby.proxy));
    await_standby(&cluster);
    return cluster;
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

static void terminate_backends(struct cluster *cluster)
{
    server_terminate(cluster->primary.server);
}

static void cut_links(struct cluster *cluster)
{
    proxy_cut(cluster->primary.proxy);
}

static void restart_server(struct cluster *cluster)
{
    server_restart(cluster->primary.server);
    await_standby(cluster);
}

/* As the kernel does when memory runs out. The server recovers under the same postmaster. */
static void crash_backend(struct cluster *cluster)
{
    const struct server *server = cluster->primary.server;
    const char *find_checkpointer =
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'";
    struct observer victim = observer_open(server);
    pid_t checkpointer = (pid_t)strtol(observer_query(victim, find_checkpointer).text, NULL, 10);
    pid_t backend = (pid_t)strtol(observer_query(victim, "SELECT pg_backend_pid()").text, NULL, 10);
    REQUIRE(backend > 0 && kill(backend, SIGKILL) == 0);
    observer_close(victim);

    /* Once the checkpointer is gone, a connection can only be one to the recovered server. */
    AWAIT(!process_is_alive(checkpointer));
    struct observer witness;
    AWAIT(observer_try_open(&witness, server));
    observer_close(witness);
    await_standby(cluster);
}

static void crash_server(struct cluster *cluster)
{
    server_crash(cluster->primary.server);
    server_start(cluster->primary.server);
    await_standby(cluster);
}

/* Commits on the promoted node wait until a new standby has taken the dead node's place. */
static void fail_over(struct cluster *cluster)
{
    struct node dead = cluster->primary;
    server_crash(dead.server);
    server_promote(cluster->standby.server);
    cluster->primary = cluster->standby;
    cluster->standby = (struct node){server_new_standby(cluster->primary.server), dead.proxy};
    proxy_retarget(dead.proxy, cluster->standby.server->port);
    process_run((struct command){.arguments = ARGUMENTS("rm", "-r", dead.server->directory)});
    await_standby(cluster);
}

const struct fault_kind fault_kinds[FAULT_KINDS] = {
    {"reply to a write lost", 5, lose_reply_to_write},
    {"reply to a COMMIT lost", 5, lose_reply_to_commit},
    {"backends terminated", 25, terminate_backends},
    {"links cut", 25, cut_links},
    {"restart", 10, restart_server},
    {"backend crash", 10, crash_backend},
    {"server crash", 10, crash_server},
    {"failover", 10, fail_over},
};

size_t fault_choose(struct dice *dice, unsigned already_injected)
{
    if (already_injected < FAULT_KINDS)
        return already_injected;
    size_t kind = 0;
    for (unsigned roll = dice_roll(dice, 100); roll >= fault_kinds[kind].percent; kind++)
        roll -= fault_kinds[kind].percent;
    return kind;
}
