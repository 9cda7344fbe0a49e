#include "live/outage/sweep.h"

#include "live/outage/standby.h"

#include <stdio.h>

enum {
    MOST_CUTS = 120,
    SECONDS_ALLOWED = 600,
};

static atomic_bool is_over;

bool cut_take(struct cut *cut, struct reply reply)
{
    if (!cut->reply.ok)
        return false;
    cut->reply = reply;
    if (*reply.rows.text)
        cut->seen = text_of("%s%s%s", cut->seen.text, *cut->seen.text ? "|" : "", reply.rows.text);
    return reply.ok;
}

bool cut_query(struct cut *cut, const char *sql)
{
    return cut->reply.ok && cut_take(cut, client_query(cut->client, sql));
}

void cut_require(const struct cut *cut, bool condition, const char *found)
{
    if (!condition)
        FAIL("cut %s message %u to the %s: %s; the program saw \"%s\" and got %s %s\n%s",
             cut->fault.effect == CUT_AFTER ? "after" : "before", cut->fault.skip + 1,
             cut->fault.direction == TO_SERVER ? "server" : "client", found, cut->seen.text,
             PQresStatus(cut->reply.status), cut->reply.sqlstate, cut->reply.message.text);
}

static void wait_at_the_cut(void *argument)
{
    struct cut *cut = argument;
    cut->is_reached = true;
    while (!is_over)
        sleep_ms(100);
}

static void run_work(void *argument)
{
    struct cut *cut = argument;
    cut->sweep->work(cut);
}

static struct cut *open_cut(struct sweep *sweep)
{
    REQUIRE(sweep->count < MOST_CUTS);
    struct scene scene = scene_open(sweep->server);
    assert_runs(scene.client, "SELECT 1");
    struct cut *cut = &sweep->cuts[sweep->count];
    *cut = (struct cut){sweep, scene.client, text_of("%zu", sweep->count++), .reply.ok = true,
                        .proxy = scene.proxy};
    return cut;
}

/* From the last message to the first, so that the WAL of those cut early is left unwritten. */
static void add_cuts(struct sweep *sweep, enum direction direction, enum effect effect,
                     unsigned messages)
{
    while (messages-- > 0) {
        struct cut *cut = open_cut(sweep);
        cut->fault = (struct fault){direction, effect, .skip = messages, .action = wait_at_the_cut,
                                    .argument = cut};
        proxy_arm(cut->proxy, cut->fault);
        cut->task = task_start(run_work, cut);
        AWAIT(cut->is_reached);
    }
}

static void bring_to_every_cut(struct sweep *sweep)
{
    struct cut *whole = open_cut(sweep);
    struct proxy_counts before = proxy_counts(whole->proxy);
    run_work(whole);
    assert_ok(whole->reply);
    struct proxy_counts after = proxy_counts(whole->proxy);
    unsigned requests = after.messages[TO_SERVER] - before.messages[TO_SERVER];
    unsigned replies = after.messages[TO_CLIENT] - before.messages[TO_CLIENT];
    enum effect effect = sweep->only_delays ? PASS : CUT_BEFORE;
    add_cuts(sweep, TO_CLIENT, effect, replies);
    if (!sweep->only_delays)
        add_cuts(sweep, TO_SERVER, CUT_AFTER, requests);
    add_cuts(sweep, TO_SERVER, effect, requests);
}

/* It has room for the old backend of each cut and for the new one. */
static struct server *new_roomy_server(void)
{
    struct server *server = server_new();
    server_configure(server, text_of("max_connections = %d", 2 * MOST_CUTS + 10).text);
    server_restart(server);
    return server;
}

void sweep_run(struct sweep *sweep)
{
    enum outage outage = sweep->outage;
    case_allow_seconds(SECONDS_ALLOWED);
    set_policy(text_of("%s PING_AFTER=off TIMEOUT=5min", sweep->policy).text);
    sweep->cuts = allocate_for_good(MOST_CUTS * sizeof *sweep->cuts);
    sweep->server = new_roomy_server();
    struct server *standby =
        outage == SWITCHOVER || outage == FAILOVER ? standby_new_synchronous(sweep->server) : NULL;
    if (sweep->setup)
        server_query(sweep->server, sweep->setup);
    bring_to_every_cut(sweep);

    if (outage == RESTART || outage == SWITCHOVER)
        server_stop(sweep->server);
    else if (outage != NO_OUTAGE)
        server_crash(sweep->server);
    if (standby)
        server_promote(sweep->server = standby);
    else if (outage != NO_OUTAGE)
        server_start(sweep->server);
    if (sweep->meanwhile)
        server_query(sweep->server, sweep->meanwhile);

    for (size_t i = 0; i < sweep->count; i++)
        proxy_retarget(sweep->cuts[i].proxy, sweep->server->port);
    is_over = true;
    size_t successes = 0;
    for (size_t i = 1; i < sweep->count; i++) {
        task_join(sweep->cuts[i].task);
        successes += sweep->cuts[i].reply.ok;
    }
    printf("%zu of %zu cuts went unseen\n", successes, sweep->count - 1);
}
