/* Cuts an ORM's transaction, and a scan by a held cursor, at every message. Each cut has a client
 * of its own, and they share one outage, after which another client draws from the sequences. */
#include "live/outage/standby.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_CUTS = 90 /* below max_connections */
};

static struct cut {
    struct reply (*work)(struct cut *cut);
    struct scene scene;
    struct task *task;
    atomic_bool is_reached;
    struct reply reply;
    struct text seen;
} cuts[MOST_CUTS];

static size_t cut_count;
static atomic_bool is_over;

static struct reply run_script(struct cut *cut, const char *const *script)
{
    struct reply reply = {.ok = true};
    for (; reply.ok && *script; script++) {
        reply = client_query(cut->scene.client, *script);
        if (*reply.rows.text)
            cut->seen =
                text_of("%s%s%s", cut->seen.text, *cut->seen.text ? "|" : "", reply.rows.text);
    }
    return reply;
}

static struct reply place_order(struct cut *cut)
{
    struct text order =
        text_of("INSERT INTO orders (who) VALUES (%td) RETURNING id, at", cut - cuts);
    struct text item = text_of("INSERT INTO items (who) VALUES (%td)", cut - cuts);
    return run_script(cut, PARAMETERS("BEGIN", "SELECT FROM t WHERE v > 3", order.text, item.text,
                                      "SELECT lastval()", "COMMIT"));
}

static struct reply scan(struct cut *cut)
{
    return run_script(cut, PARAMETERS("DECLARE c CURSOR WITH HOLD FOR SELECT v FROM t ORDER BY v",
                                      "FETCH 2 c", "FETCH 2 c", "CLOSE c"));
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
    cut->reply = cut->work(cut);
}

static struct cut *open_cut(struct server *server, struct reply (*work)(struct cut *))
{
    REQUIRE(cut_count < MOST_CUTS);
    struct cut *cut = &cuts[cut_count++];
    cut->work = work;
    cut->scene = scene_open(server);
    assert_runs(cut->scene.client, "SELECT 1");
    return cut;
}

static void bring_to_every_cut(struct server *server, struct reply (*work)(struct cut *))
{
    set_policy("RETRY=exact TRANSACTIONS=replay PING_AFTER=off TIMEOUT=1min");
    server_query(server, "CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
                         "  who int, at timestamptz DEFAULT now());"
                         "CREATE TABLE items (id serial PRIMARY KEY, who int,"
                         "  at timestamptz DEFAULT now());"
                         "INSERT INTO t VALUES (1), (2), (3)");
    struct cut *dry = open_cut(server, work);
    struct proxy_counts before = proxy_counts(dry->scene.proxy);
    run_work(dry);
    struct proxy_counts after = proxy_counts(dry->scene.proxy);
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        for (unsigned left = after.messages[direction] - before.messages[direction]; left--;) {
            struct cut *cut = open_cut(server, work);
            proxy_arm(cut->scene.proxy, (struct fault){direction, CUT_BEFORE, .skip = left,
                                                       .action = wait_at_the_cut, .argument = cut});
            cut->task = task_start(run_work, cut);
            AWAIT(cut->is_reached);
        }
    }
}

static struct server *restart(struct server *server, __attribute__((unused)) struct server *standby)
{
    server_restart(server);
    return server;
}

static struct server *crash(struct server *server, __attribute__((unused)) struct server *standby)
{
    server_crash(server);
    server_start(server);
    return server;
}

static struct server *switch_over(struct server *server, struct server *standby)
{
    server_stop(server);
    server_promote(standby);
    return standby;
}

static struct server *fail_over(struct server *server, struct server *standby)
{
    server_crash(server);
    server_promote(standby);
    return standby;
}

static const struct outage {
    const char *name;
    struct server *(*strike)(struct server *server, struct server *standby);
    bool has_standby;
    bool keeps_all_wal;
} outages[] = {
    {"restart", restart, false, true},
    {"crash", crash, false, false},
    {"switchover", switch_over, true, true},
    {"failover", fail_over, true, false},
};

static struct server *sweep(const struct outage *outage, struct reply (*work)(struct cut *))
{
    struct server *server = server_new();
    struct server *standby = outage->has_standby ? standby_new_synchronous(server) : NULL;
    bring_to_every_cut(server, work);
    server = outage->strike(server, standby);
    server_query(server, "SELECT nextval('orders_id_seq'), nextval('items_id_seq') "
                         "FROM generate_series(1, 3)");
    for (size_t i = 0; i < cut_count; i++)
        proxy_retarget(cuts[i].scene.proxy, server->port);
    is_over = true;
    for (size_t i = 1; i < cut_count; i++)
        task_join(cuts[i].task);
    return server;
}

TEST_ROWS(each_id_that_a_program_saw_names_its_own_row, BLOCKING, outages)
{
    struct observer observer = observer_open(sweep(row, place_order));
    size_t successes = 0;
    for (struct cut *cut = cuts; cut < cuts + cut_count; cut++) {
        struct text stored = observer_query(
            observer, text_of("SELECT o.id, at, i.id FROM orders o JOIN items i USING (who, at) "
                              "WHERE who = %td",
                              cut - cuts)
                          .text);
        bool is_unknown = strcmp(cut->reply.sqlstate, "08007") == 0;
        if (!cut->reply.ok)
            assert_loss(cut->reply);
        if (!is_unknown || *stored.text)
            assert_string_equal(stored.text, cut->reply.ok || is_unknown ? cut->seen.text : "");
        if (row->keeps_all_wal && !(is_unknown && row->has_standby))
            assert_ok(cut->reply);
        successes += cut->reply.ok;
    }
    observer_query(observer, "INSERT INTO orders (who) SELECT -1 FROM generate_series(1, 200);"
                             "INSERT INTO items (who) SELECT -1 FROM generate_series(1, 200)");
    printf("%zu of %zu orders were placed\n", successes, cut_count);
}

TEST_ROWS(held_cursor_gives_each_row_once, BLOCKING, outages)
{
    sweep(row, scan);
    for (struct cut *cut = cuts; cut < cuts + cut_count; cut++) {
        assert_ok(cut->reply);
        assert_string_equal(cut->seen.text, "1,2|3");
    }
}

TEST(number_that_a_crash_hands_out_again_is_not_kept, BOTH_FACES)
{
    struct server *server = server_new();
    server_configure(server, "wal_writer_delay = 10s");
    server_query(server, "CREATE TABLE u (id serial)");
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server);
    assert_runs(scene.client, "BEGIN");
    assert_yields(scene.client, "INSERT INTO u DEFAULT VALUES RETURNING id", "1");
    crash(server, NULL);
    server_query(server, "SELECT nextval('u_id_seq')");
    assert_lost(scene.client, "COMMIT");
    assert_logged("reason=generated_value", 1);
    assert_sends(scene.proxy, "OVERRIDING", 0);
}

TEST(number_that_a_promoted_standby_never_saw_is_not_kept, BOTH_FACES)
{
    struct server *primary = server_new();
    server_query(primary, "CREATE TABLE u (id serial)");
    struct server *standby = standby_new_stale(primary);
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(primary);
    assert_runs(scene.client, "BEGIN");
    assert_yields(scene.client, "INSERT INTO u DEFAULT VALUES RETURNING id", "1");
    switch_over(primary, standby);
    assert_server(standby, "SELECT nextval('u_id_seq')", "1");
    proxy_retarget(scene.proxy, standby->port);
    assert_lost(scene.client, "COMMIT");
    assert_logged("reason=generated_value", 1);
}

TEST(crash_is_remembered_through_a_later_clean_restart, BLOCKING)
{
    struct server *server = server_new();
    server_query(server, "CREATE TABLE u (id serial)");
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server);
    assert_script(scene.client, "BEGIN\nINSERT INTO u DEFAULT VALUES RETURNING id");
    crash(server, NULL);
    server_query(server, "SELECT nextval('u_id_seq')");
    AWAIT(PQconsumeInput(scene.client->conn) && log_count("event=healed"));
    server_restart(server);
    assert_lost(scene.client, "COMMIT");
    assert_sends(scene.proxy, "OVERRIDING", 0);
}

TEST(leading_read_is_compared_after_a_crash, BLOCKING)
{
    struct server *server = server_new();
    set_policy("TRANSACTIONS=replay");
    struct scene scene = scene_open(server);
    assert_script(scene.client, "BEGIN\nTABLE t");
    crash(server, NULL);
    server_query(server, "INSERT INTO t VALUES (1)");
    assert_lost(scene.client, "SELECT 1");
    assert_logged("reason=replay_differs", 1);
}
