/* Unmodified pgbench through ten restarts, under exact and replay. */
#include "live/outage/ways.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RESTARTS = 10,
    TRANSACTIONS = 480,
    /* Prime, so that the restarts fall on every statement of a script. */
    MESSAGES_BETWEEN_RESTARTS = 151,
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

static void restart(void *server)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&one_at_a_time);
    server_restart(server);
    pthread_mutex_unlock(&one_at_a_time);
}

static long number_after(const char *report, const char *label)
{
    const char *found = strstr(report, label);
    if (!found)
        FAIL("pgbench did not report \"%s\":\n%s", label, report);
    return strtol(found + strlen(label), NULL, 10);
}

TEST_ROWS(pgbench_loses_no_transaction_and_doubles_none, ASYNC, runs)
{
    set_policy("RETRY=exact TRANSACTIONS=replay TIMEOUT=1min");
    struct text pgbench = server_program("pgbench");
    struct server *server = server_new();
    process_run((struct command){.arguments = ARGUMENTS(pgbench.text, "-iq", server->conninfo)});
    struct proxy *proxy = proxy_start(server->port);
    for (unsigned i = 1; i <= RESTARTS; i++)
        proxy_arm(proxy, (struct fault){TO_SERVER, i % 3 ? CUT_AFTER : PASS,
                                        .skip = i * MESSAGES_BETWEEN_RESTARTS, .action = restart,
                                        .argument = server});

    struct text output = scratch_path("pgbench.log");
    int status = process_wait(process_start((struct command){
        .arguments =
            ARGUMENTS(pgbench.text, "-n", row->script, "-M", row->protocol, "-c",
                      text_of("%u", row->clients).text, "-j", text_of("%u", row->clients).text,
                      "-t", text_of("%u", TRANSACTIONS / row->clients).text, proxy_conninfo(proxy)),
        .output = output.text,
        .preloaded = true,
    }));
    char *report = file_read(output.text);
    fputs(report, stderr);
    long reported = number_after(report, "actually processed: ");
    free(report);
    unsigned healed = log_count("event=healed");
    unsigned refused = log_count("event=refused");
    unsigned unknown = log_count("reason=outcome_unknown");
    printf("%ld transactions: %u saved, %u refused\n", reported, healed, refused);

    assert_int_equal(proxy_counts(proxy).faults, RESTARTS);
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
    assert_true(healed >= row->clients && (refused > 0 || reported == TRANSACTIONS));
}
