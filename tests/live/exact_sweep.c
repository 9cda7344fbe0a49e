/* Cuts the link at every message of a piece of work, in both directions. Each cut has a client of
 * its own. They are brought to their cuts one by one, and then share one crash or failover. */
#include "live/outage/standby.h"
#include "live/outage/ways.h"

#include <stdatomic.h>
#include <stdio.h>

enum {
    MOST_CUTS = 90 /* below max_connections */
};

static struct reply simple_write(struct client *client, const char *value)
{
    return client_query(client, text_of("INSERT INTO t VALUES (%s) RETURNING v", value).text);
}

static struct reply write_with_parameter(struct client *client, const char *value)
{
    return client_query_with(client, "INSERT INTO t VALUES ($1) RETURNING v", PARAMETERS(value));
}

static struct reply transaction(struct client *client, const char *value)
{
    struct text write = text_of("INSERT INTO t VALUES (%s)", value);
    const char *statements[] = {"BEGIN",    write.text,      "SAVEPOINT s",
                                write.text, "ROLLBACK TO s", "COMMIT"};
    struct reply reply = {.ok = true};
    for (size_t i = 0; reply.ok && i < COUNT_OF(statements); i++)
        reply = client_query(client, statements[i]);
    return reply;
}

static const struct work {
    const char *name;
    const struct way *way;
    struct reply (*run)(struct client *client, const char *value);
} works[] = {
    {"simple_write", &ways[STANDALONE], simple_write},
    {"write_with_parameter", &ways[STANDALONE], write_with_parameter},
    {"transaction", &ways[TRANSACTION], transaction},
    {"replayed_transaction", &ways[REPLAYED], transaction},
};

static struct cut {
    const struct work *work;
    struct fault fault;
    struct scene scene;
    struct task *task;
    atomic_bool is_reached;
    struct reply reply;
} cuts[MOST_CUTS];

static size_t cut_count;
static atomic_bool is_over;

static struct text value_of(const struct cut *cut)
{
    return text_of("%td", cut - cuts);
}

static void wait_at_the_cut(void *argument)
{
    struct cut *cut = argument;
    cut->is_reached = true;
    while (!is_over)
        sleep_ms(20);
}

static void run_work(void *argument)
{
    struct cut *cut = argument;
    cut->reply = cut->work->run(cut->scene.client, value_of(cut).text);
}

/* From the last message to the first, so that the WAL of those cut early is left unwritten. */
static void add_cuts(const struct work *work, struct server *server, enum direction direction,
                     enum effect effect, unsigned messages)
{
    while (messages-- > 0) {
        REQUIRE(cut_count < MOST_CUTS);
        struct cut *cut = &cuts[cut_count++];
        cut->work = work;
        cut->scene = way_open(work->way, server);
        cut->fault = (struct fault){direction, effect, .skip = messages, .action = wait_at_the_cut,
                                    .argument = cut};
        proxy_arm(cut->scene.proxy, cut->fault);
        cut->task = task_start(run_work, cut);
        AWAIT(cut->is_reached);
    }
}

static void bring_to_every_cut(const struct work *work, struct server *server)
{
    set_policy("PING_AFTER=off TIMEOUT=1min");
    struct scene dry = way_open(work->way, server);
    struct proxy_counts before = proxy_counts(dry.proxy);
    assert_ok(work->run(dry.client, "-1"));
    struct proxy_counts after = proxy_counts(dry.proxy);
    unsigned requests = after.messages[TO_SERVER] - before.messages[TO_SERVER];
    unsigned replies = after.messages[TO_CLIENT] - before.messages[TO_CLIENT];
    add_cuts(work, server, TO_CLIENT, CUT_BEFORE, replies);
    add_cuts(work, server, TO_SERVER, CUT_AFTER, requests);
    add_cuts(work, server, TO_SERVER, CUT_BEFORE, requests);
}

/* After a recovery, a commit that is there may be past proving. All else must be known. */
static bool is_acceptable(const struct cut *cut, long effects, bool has_recovered)
{
    if (reply_is_unknown(&cut->reply))
        return has_recovered && effects == 1;
    return effects == cut->reply.ok && (cut->reply.ok || !cut->work->way->runs_again);
}

static void assert_every_cut_ends_truthfully(const struct server *server)
{
    is_over = true;
    for (struct cut *cut = cuts; cut < cuts + cut_count; cut++)
        task_join(cut->task);
    size_t successes = 0;
    for (struct cut *cut = cuts; cut < cuts + cut_count; cut++) {
        long effects = count_rows(server, text_of("t WHERE v = %s", value_of(cut).text).text);
        if (!is_acceptable(cut, effects, server != server_shared()))
            FAIL("cut %s message %u to the %s: applied %ld times, and the program got %s %s\n%s",
                 cut->fault.effect == CUT_AFTER ? "after" : "before", cut->fault.skip + 1,
                 cut->fault.direction == TO_SERVER ? "server" : "client", effects,
                 PQresStatus(cut->reply.status), cut->reply.sqlstate, cut->reply.message.text);
        if (cut->reply.ok)
            assert_rows(cut->reply, cut->work->way->is_explicit ? "" : value_of(cut).text);
        else
            assert_loss(cut->reply);
        successes += cut->reply.ok;
    }
    printf("%zu cuts: %zu applied once, %zu reported\n", cut_count, successes,
           cut_count - successes);
}

TEST_ROWS(cut_at_any_message_never_doubles_or_drops_a_write, BOTH_FACES, works)
{
    bring_to_every_cut(row, server_shared());
    assert_every_cut_ends_truthfully(server_shared());
}

TEST_ROWS(cut_and_crash_never_double_or_drop_a_write, BOTH_FACES, works)
{
    struct server *server = server_new();
    bring_to_every_cut(row, server);
    server_crash(server);
    server_start(server);
    assert_every_cut_ends_truthfully(server);
}

TEST_ROWS(cut_and_failover_never_double_or_drop_a_write, BOTH_FACES, works)
{
    struct server *primary = server_new();
    struct server *standby = standby_new_synchronous(primary);
    bring_to_every_cut(row, primary);
    server_crash(primary);
    server_promote(standby);
    for (size_t i = 0; i < cut_count; i++)
        proxy_retarget(cuts[i].scene.proxy, standby->port);
    assert_every_cut_ends_truthfully(standby);
}
