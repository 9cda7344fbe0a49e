/* A server may deny any function that pgheal asks it. That costs only what depends on it. */
#include "support/case.h"

#include <stdlib.h>
#include <string.h>

enum {
    SESSIONS = 3
};

static unsigned denials_logged(const struct server *server)
{
    char *log = file_read(text_of("%s/server.log", server->directory).text);
    unsigned count = 0;
    for (const char *at = log; (at = strstr(at, "permission denied for function")); at++)
        count++;
    free(log);
    return count;
}

/* Each function gets a database of its own, in which it is denied to everyone. */
static struct text deny(const struct server *server, const char *function)
{
    server_query(server, text_of("CREATE DATABASE no_%s", function).text);
    struct client *owner = client_connect("%s dbname=no_%s", server->conninfo, function);
    assert_runs(owner, text_of("REVOKE ALL ON FUNCTION %s FROM PUBLIC; CREATE TABLE t (v int); "
                               "GRANT ALL ON t TO tenant",
                               function)
                           .text);
    client_finish(owner);
    return text_of("%s user=tenant dbname=no_%s", server->conninfo, function);
}

static const char *const functions[] = {
    "pg_current_wal_flush_lsn", "pg_last_wal_replay_lsn", "pg_postmaster_start_time",
    "clock_timestamp",          "pg_control_checkpoint",  "pg_stat_get_bgwriter_stat_reset_time",
};

TEST(writer_still_lives_through_a_restart_and_a_crash, BLOCKING | PIPELINED)
{
    struct server *server = server_new();
    struct client *clients[COUNT_OF(functions)][SESSIONS];
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct text conninfo = deny(server, functions[i]);
        for (int j = 0; j < SESSIONS; j++)
            clients[i][j] = client_connect("%s", conninfo.text);
    }
    unsigned denials = 0;
    for (int round = 0; round < 4; round++) {
        if (round == 1)
            server_terminate(server);
        if (round == 2)
            server_restart(server);
        if (round == 3) {
            denials = denials_logged(server);
            server_crash(server);
            server_start(server);
        }
        for (size_t i = 0; i < COUNT_OF(functions) * SESSIONS; i++)
            assert_runs(clients[i / SESSIONS][i % SESSIONS], "INSERT INTO t VALUES (1)");
    }
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        assert_logged(text_of("event=function_denied function=%s ", functions[i]).text, 1);
    assert_in_range(denials, COUNT_OF(functions), 3 * COUNT_OF(functions));
    assert_int_equal(denials_logged(server), denials);
}

static const struct {
    const char *name;
    bool heals;
} levels[] = {{"history", false}, {"database", true}};

TEST_ROWS(cluster_that_will_not_say_which_it_is_is_refused_with_notice, ALL_FACES, levels)
{
    set_policy(text_of("IDENTITY=%s", row->name).text);
    struct server *server = server_shared();
    server_query(server, "DROP DATABASE IF EXISTS no_pg_control_system");
    struct text conninfo = deny(server, "pg_control_system");
    unsigned earlier = denials_logged(server);
    struct client *clients[SESSIONS];
    for (int i = 0; i < SESSIONS; i++) {
        clients[i] = client_connect("%s", conninfo.text);
        assert_runs(clients[i], "SELECT 1");
        assert_logged("function=pg_control_system", 1);
        assert_logged("effect=no_heals hint=PGHEAL_IDENTITY", !row->heals);
    }
    server_terminate(server);
    assert_int_equal(client_query(clients[0], "SELECT 1").ok, row->heals);
    assert_logged("reason=unknown_cluster", !row->heals);
    assert_int_equal(denials_logged(server) - earlier, 2);
}
