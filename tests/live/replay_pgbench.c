/* Unmodified pgbench through ten restarts, under exact and replay. */
#include "live/outage/ways.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESTARTS = 10,
    TRANSACTIONS_BETWEEN = 40,
};

static const struct {
    const char *name;
    const char *script;
    const char *protocol;
    unsigned clients;
} runs[] = {
    {"tpcb_one_client", "--builtin=tpcb-like", "simple", 1},
    {"tpcb_eight_clients", "--builtin=tpcb-like", "simple", 8},
    {"simple_update_one_client", "-N", "prepared", 1},
    {"simple_update_eight_clients", "-N", "extended", 8},
};

static void await_progress(const struct server *server)
{
    long wanted = count_rows(server, "pgbench_history") + TRANSACTIONS_BETWEEN;
    server_await(server, text_of("SELECT count(*) >= %ld FROM pgbench_history", wanted).text);
}

/* A client that was refused has quit. Each of the others is healed before the next restart. */
static void restart_under_load(struct server *server, unsigned clients)
{
    await_progress(server);
    server_await(server, text_of("SELECT count(*) = %u FROM pg_stat_activity WHERE client_port > 0"
                                 " AND query <> ''",
                                 clients)
                             .text);
    for (unsigned i = 0; i < RESTARTS; i++) {
        unsigned healed = log_count("event=healed");
        server_restart(server);
        AWAIT(log_count("event=healed") - healed + log_count("event=refused") >= clients);
        await_progress(server);
    }
}

static long reported_transactions(void)
{
    static const char label[] = "actually processed: ";
    char *output = file_read("/proc/self/fd/2");
    const char *found = strstr(output, label);
    REQUIRE(found);
    long count = strtol(found + strlen(label), NULL, 10);
    free(output);
    return count;
}

TEST_ROWS(pgbench_loses_no_transaction_and_doubles_none, ASYNC, runs)
{
    set_policy("RETRY=exact TRANSACTIONS=replay TIMEOUT=1min");
    struct text pgbench = server_program("pgbench");
    struct server *server = server_new();
    process_run((struct command){.arguments = ARGUMENTS(pgbench.text, "-iq", server->conninfo)});
    struct text clients = text_of("%u", row->clients);
    pid_t pid = process_start((struct command){
        .arguments = ARGUMENTS(pgbench.text, "-n", row->script, "-M", row->protocol, "-c",
                               clients.text, "-j", clients.text, "-T", "600", server->conninfo),
        .preloaded = true,
    });
    restart_under_load(server, row->clients);
    REQUIRE(kill(pid, SIGALRM) == 0); /* its own timer, brought forward */
    int status = process_wait(pid);

    long reported = reported_transactions();
    unsigned refused = log_count("event=refused");
    unsigned unknown = log_count("reason=outcome_unknown");
    printf("%ld transactions and %u heals: %u transactions saved, %u refused\n", reported,
           log_count("event=healed"),
           log_count("transaction=replay") + log_count("reason=committed"), refused);
    assert_in_range(count_rows(server, "pgbench_history"), reported, reported + unknown);
    assert_server(server,
                  text_of("SELECT (SELECT sum(abalance) FROM pgbench_accounts) = sum(delta),"
                          "  (SELECT sum(tbalance) FROM pgbench_tellers) = %1$s,"
                          "  (SELECT sum(bbalance) FROM pgbench_branches) = %1$s"
                          " FROM pgbench_history",
                          strcmp(row->script, "-N") == 0 ? "0" : "sum(delta)")
                      .text,
                  "t|t|t");
    assert_int_equal(status != 0, refused > 0);
    assert_in_range(refused, 0, row->clients / 2);
}
