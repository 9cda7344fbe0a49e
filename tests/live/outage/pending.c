#include "live/outage/pending.h"

#include <stdatomic.h>

struct pending {
    struct client *client;
    const char *sql;
    struct task *task;
    struct reply reply;
    atomic_bool is_done;
};

static void run_query(void *argument)
{
    struct pending *pending = argument;
    pending->reply = client_query(pending->client, pending->sql);
    pending->is_done = true;
}

struct pending *pending_query(struct client *client, const char *sql)
{
    struct pending *pending = allocate_for_good(sizeof *pending);
    pending->client = client;
    pending->sql = sql;
    pending->task = task_start(run_query, pending);
    return pending;
}

bool pending_is_done(const struct pending *pending)
{
    return pending->is_done;
}

struct reply pending_reply(struct pending *pending)
{
    task_join(pending->task);
    return pending->reply;
}

void pending_await_retries(const struct pending *pending, struct proxy *proxy)
{
    unsigned before = proxy_counts(proxy).connections;
    AWAIT(pending->is_done || proxy_counts(proxy).connections >= before + 3);
    if (pending->is_done)
        FAIL("did not wait: %s\n%s", pending->sql, pending->reply.message.text);
}

struct observer gate_close(const struct server *server)
{
    struct observer gate = observer_open(server);
    observer_query(gate, "SELECT pg_advisory_lock(4242)");
    return gate;
}

void gate_open(struct observer gate)
{
    observer_close(gate);
}

void await_lock_waiters(const struct server *server, unsigned count)
{
    server_await(server,
                 text_of("SELECT count(*) = %u FROM pg_locks WHERE NOT granted", count).text);
}

void finish_and_settle(struct client *client, const struct server *server)
{
    client_finish(client);
    server_await(server, "SELECT count(*) = 0 FROM pg_stat_activity WHERE client_port > 0");
}
