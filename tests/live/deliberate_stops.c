/* Work that somebody stopped, or whose lock on another connection is gone, does not go on. */
#include "support/case.h"

#define LOCK "SELECT pg_advisory_lock(1)"
#define WRITE "INSERT INTO t VALUES (1)"

static void terminate(const struct server *server, const struct client *client)
{
    int pid = PQbackendPID(client->conn);
    server_query(server, text_of("SELECT pg_terminate_backend(%d)", pid).text);
    AWAIT(!process_is_alive(pid));
}

TEST(heal_is_refused_until_the_program_knows_that_its_lock_is_gone, ALL_FACES)
{
    struct server *server = server_shared();
    struct client *holder = client_after(server->conninfo, LOCK);
    struct client *first = client_after(server->conninfo, "SELECT 1");
    struct client *second = client_after(server->conninfo, "SELECT 1");
    server_terminate(server);
    assert_lost(first, WRITE);
    assert_logged("reason=sibling_lock", 1);
    assert_table(server, "");
    assert_lost(holder, "SELECT 1");
    assert_runs(second, WRITE);
}

static const struct {
    const char *name;
    const char *script;
    bool is_terminated;
    bool is_finished;
} harmless[] = {
    {"still_held", LOCK, false, false},
    {"released", LOCK "\nSELECT pg_advisory_unlock(1)", true, false},
    {"of_a_transaction", "SELECT pg_advisory_xact_lock(1)", true, false},
    {"finished", LOCK, true, true},
};

TEST_ROWS(sibling_whose_lock_nobody_misses_blocks_nothing, BLOCKING | PIPELINED, harmless)
{
    struct server *server = server_shared();
    struct client *holder = client_after(server->conninfo, row->script);
    struct client *worker = client_after(server->conninfo, "SELECT 1");
    if (row->is_terminated)
        terminate(server, holder);
    if (row->is_finished)
        client_finish(holder);
    terminate(server, worker);
    assert_runs(worker, WRITE);
    assert_logged("event=healed", 1);
}

static const struct {
    const char *name;
    const char *reaches;
    const char *neighbour;
} unseen[] = {
    {"view", "TABLE jobs", "TABLE jobs\nSELECT pg_advisory_unlock_all()"},
    {"trigger", "DELETE FROM t", "TABLE t\n" WRITE},
    {"routine_in_an_open_transaction", "BEGIN\nSELECT take()", "BEGIN\nSELECT abs(1)"},
};

TEST_ROWS(lock_that_a_sibling_took_unseen_counts_too, BLOCKING | PIPELINED, unseen)
{
    struct server *server = server_shared();
    server_query(server, "CREATE FUNCTION take() RETURNS void LANGUAGE sql AS '" LOCK "';"
                         "CREATE VIEW jobs AS SELECT pg_try_advisory_lock(1);"
                         "CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS"
                         "  'BEGIN PERFORM take(); RETURN NULL; END';"
                         "CREATE TRIGGER g AFTER DELETE ON t EXECUTE FUNCTION fire()");
    struct client *neighbour = client_after(server->conninfo, row->neighbour);
    struct client *holder = client_after(server->conninfo, row->reaches);
    struct client *first = client_after(server->conninfo, "SELECT 1");
    struct client *second = client_after(server->conninfo, "SELECT 1");
    terminate(server, neighbour);
    terminate(server, first);
    assert_runs(first, "SELECT 1");
    server_terminate(server);
    assert_lost(first, "SELECT 1");
    assert_logged("reason=sibling_lock", 1);
    assert_lost(holder, "SELECT 1");
    assert_lost(holder, "SELECT 1");
    assert_runs(second, "SELECT 1");
}

TEST(lock_lost_in_a_restart_blocks_its_own_cluster_only, BLOCKING)
{
    struct server *server = server_shared(), *other = server_new_cluster();
    client_after(other->conninfo, LOCK);
    struct client *near = client_after(other->conninfo, "SELECT 1");
    struct client *far = client_after(server->conninfo, "SELECT 1");
    server_restart(other);
    server_terminate(server);
    assert_runs(far, WRITE);
    assert_lost(near, WRITE);
    assert_logged("reason=sibling_lock", 1);
}

static const struct {
    const char *name;
    const char *limit;
    bool restarts;
    bool runs_again;
} stops[] = {
    {"old_work", "0", false, false},
    {"old_work_in_a_restart", "0", true, true},
    {"young_work", "1min", false, true},
};

TEST_ROWS(terminated_transaction_is_replayed_only_if_nobody_can_have_meant_it, BLOCKING, stops)
{
    set_policy(text_of("TRANSACTIONS=replay RERUN_TERMINATED=%s", row->limit).text);
    struct server *server = row->restarts ? server_new() : server_shared();
    struct client *client = client_after(server->conninfo, "BEGIN\n" WRITE);
    if (row->restarts)
        server_restart(server);
    else
        server_terminate(server);
    assert_int_equal(client_query(client, "COMMIT").ok, row->runs_again);
    assert_table(server, row->runs_again ? "1" : "");
    assert_logged("reason=terminated", !row->runs_again);
}
