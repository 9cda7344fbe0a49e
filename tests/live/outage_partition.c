/* Links and hosts that go silent, behind a real firewall. */
#include "live/outage/pending.h"
#include "support/partition.h"

enum {
    /* Far above the limits that these cases set, and far below the kernel's fifteen minutes. */
    NO_HANG_SECONDS = 60
};

static struct client *connect_far(const struct server *server, const char *options)
{
    case_allow_seconds(NO_HANG_SECONDS);
    struct client *client = client_connect("%s %s", server->conninfo, options);
    assert_runs(client, "SET app.tenant = 'blue'");
    return client;
}

/* As a NAT does: data on this link meets the verdict, and new links pass. */
static void forget_link(const struct server *server, const char *verdict)
{
    struct text port =
        server_query(server, "SELECT client_port FROM pg_stat_activity WHERE client_port > 0");
    partition_filter(text_of("tcp sport %s tcp flags psh %s", port.text, verdict).text);
    sleep_ms(50); /* PGHEAL_PING_AFTER */
}

static const struct {
    const char *name;
    const char *verdict;
    const char *policy;
} middleboxes[] = {
    {"reset", "reject with tcp reset", "PING_AFTER=50ms"},
    {"silence", "drop", "PING_AFTER=50ms DEAD_PEER=1s"},
};

TEST_ROWS(forgotten_link_costs_no_write, BOTH_FACES, middleboxes)
{
    set_policy(row->policy);
    struct server *server = partition_open();
    struct client *client = connect_far(server, "host=" FAR_ADDRESS);
    forget_link(server, row->verdict);
    assert_yields(client, "INSERT INTO t VALUES (1) RETURNING current_setting('app.tenant')",
                  "blue");
    assert_table(server, "1");
}

TEST(forgotten_link_costs_a_write_without_the_ping, BOTH_FACES)
{
    set_policy("PING_AFTER=off");
    struct server *server = partition_open();
    struct client *client = connect_far(server, "host=" FAR_ADDRESS);
    forget_link(server, "reject with tcp reset");
    assert_lost(client, "INSERT INTO t VALUES (1)");
    assert_table(server, "");
}

TEST(vanished_host_is_a_loss_and_not_a_hang, BOTH_FACES)
{
    set_policy("DEAD_PEER=1s TIMEOUT=200ms PING_AFTER=off");
    struct server *server = partition_open();
    struct client *sending = connect_far(server, "host=" FAR_ADDRESS);
    struct client *waiting = connect_far(server, "host=" FAR_ADDRESS);
    assert_runs(waiting, "BEGIN; INSERT INTO t VALUES (1)");
    gate_close(server);
    struct pending *unanswered = pending_query(waiting, "SELECT " GATE);
    await_lock_waiters(server, 1);
    partition_isolate(FAR_ADDRESS);
    assert_lost(sending, "INSERT INTO t VALUES (2)");
    assert_loss(pending_reply(unanswered));
    assert_table(server, "");
}

TEST(read_to_a_vanished_host_is_answered_by_the_next, BOTH_FACES)
{
    set_policy("DEAD_PEER=1s");
    struct server *server = partition_open();
    struct client *client = connect_far(server, "host=" FAR_ADDRESS "," OTHER_FAR_ADDRESS);
    partition_isolate(FAR_ADDRESS);
    assert_yields(client, "SELECT inet_server_addr(), current_setting('app.tenant')",
                  OTHER_FAR_ADDRESS "|blue");
}

static const struct {
    const char *name;
    const char *options;
} drivers[] = {
    {"resolved_by_libpq", "host=db.test"},
    {"pinned_by_the_driver", "host=db.test hostaddr=" FAR_ADDRESS},
};

TEST_ROWS(name_is_followed_from_an_unreachable_address_to_its_new_one, BOTH_FACES, drivers)
{
    struct server *server = partition_open();
    partition_name("db.test", FAR_ADDRESS);
    struct client *client = connect_far(server, row->options);
    server_terminate(server);
    partition_isolate(FAR_ADDRESS);
    partition_name("db.test", OTHER_FAR_ADDRESS);
    assert_yields(client, "INSERT INTO t VALUES (1) RETURNING inet_server_addr()",
                  OTHER_FAR_ADDRESS);
    assert_string_equal(PQhost(client->conn), "db.test");
    assert_table(server, "1");
}

/* The old backend never learns that its client is gone, and still holds the row. */
TEST(transaction_is_replayed_past_its_own_orphaned_backend, BOTH_FACES)
{
    set_policy("DEAD_PEER=1s RETRY=exact TRANSACTIONS=replay");
    struct server *server = partition_open();
    server_query(server, "INSERT INTO t VALUES (1)");
    struct client *client = connect_far(server, "host=" FAR_ADDRESS);
    assert_runs(client, "BEGIN");
    assert_runs(client, "UPDATE t SET v = v + 1");
    forget_link(server, "drop");
    assert_runs(client, "COMMIT");
    assert_table(server, "2");
}
