/* A replacement must have all that the session was told of. Each outage is met by several sessions,
 * some of which must be refused and some of which must heal. */
#include "live/outage/pending.h"
#include "live/outage/standby.h"

enum {
    BRIEF_MS = 100, /* the longest commit that may be taken for the last one replayed */
    APART_MS = 250, /* more than what a busy machine leaves unknown of the server's clock */
};

struct session {
    const char *script;
    bool heals;
};

static struct text hosts_of(const struct server *first, const struct server *second)
{
    return text_of("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres dbname=postgres", first->port,
                   second->port);
}

static void run_sessions(struct client **clients, const char *conninfo,
                         const struct session *sessions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        clients[i] = client_after(conninfo, sessions[i].script);
}

static void assert_fates(struct client **clients, const struct session *sessions, size_t count,
                         const char *reason)
{
    for (size_t i = 0; i < count; i++) {
        unsigned refusals = log_count(reason);
        struct reply reply = client_query(clients[i], "SELECT 1");
        if (reply.ok != sessions[i].heals || log_count(reason) != refusals + !reply.ok)
            FAIL("%s after:\n%s", reply.ok ? "healed" : "refused", sessions[i].script);
    }
}

/* Commits that are dated after all that the sessions did. */
static void others_commit_later(struct server *primary, struct server *standby)
{
    sleep_ms(APART_MS);
    server_query(primary, "INSERT INTO t VALUES (0)");
    server_await_replay(standby, primary);
}

static void stop_replication(struct server *standby)
{
    server_stop(standby);
    server_configure(standby, "primary_conninfo = ''");
    server_start(standby);
    sleep_ms(APART_MS);
}

static void assert_on(struct client *client, const struct server *server)
{
    assert_yields(client, "SHOW port", text_of("%d", server->port).text);
}

#define ROUTINES                                                                                   \
    "CREATE FUNCTION put() RETURNS void LANGUAGE sql AS 'INSERT INTO t VALUES (1)';"               \
    "CREATE PROCEDURE put_and_fail() LANGUAGE plpgsql AS "                                         \
    "'BEGIN INSERT INTO t VALUES (1); COMMIT; RAISE division_by_zero; END'"

static const struct session unreplicated[] = {
    {"INSERT INTO t VALUES (1)", false},
    {"INSERT INTO t VALUES (1)\nSELECT 1", false},
    {"BEGIN\nINSERT INTO t VALUES (1)\nCOMMIT", false},
    {"BEGIN\nINSERT INTO t VALUES (1)\nCOMMIT AND CHAIN\nROLLBACK", false},
    {"BEGIN\nINSERT INTO t VALUES (1)\nSAVEPOINT s\n!SELECT 1/0\nROLLBACK TO s\nCOMMIT", false},
    {"!BEGIN; INSERT INTO t VALUES (1); COMMIT; SELECT 1/0", false},
    {"SELECT put()", false},
    {"!CALL put_and_fail()", false},
    {"WITH w AS (INSERT INTO t VALUES (1)) UPDATE t SET v = 1 WHERE false", false},
    {"PREPARE p AS INSERT INTO t VALUES (1)\nEXECUTE p", false},
    {"CREATE TABLE made (v int)", false},
    {"SELECT * FROM t", true},
    {"SELECT count(*), now() FROM t", true},
    {"UPDATE t SET v = 1 WHERE v < 0", true},
    {"BEGIN\nINSERT INTO t VALUES (1)\nROLLBACK", true},
    {"BEGIN\nINSERT INTO t VALUES (1)\n!SELECT 1/0\nCOMMIT", true},
    {"!INSERT INTO t VALUES (1/0)", true},
    {"BEGIN\nDECLARE c CURSOR FOR TABLE t\nFETCH c\nCOMMIT", true},
    {"ANALYZE t\nNOTIFY news", true},
};

TEST(failover_refuses_only_the_sessions_whose_commit_it_lost, ALL_FACES)
{
    struct server *primary = server_new();
    server_query(primary, ROUTINES);
    struct server *standby = server_new_standby(primary);
    struct text hosts = hosts_of(primary, standby);
    struct client *early = client_after(hosts.text, "INSERT INTO t VALUES (2)");
    others_commit_later(primary, standby);
    stop_replication(standby);
    struct client *clients[COUNT_OF(unreplicated)];
    run_sessions(clients, hosts.text, unreplicated, COUNT_OF(unreplicated));
    server_crash(primary);
    server_promote(standby);
    assert_fates(clients, unreplicated, COUNT_OF(unreplicated), "reason=lost_commit");
    assert_yields(early, "SELECT v FROM t ORDER BY v", "0,2");
}

static const struct {
    const char *name;
    const char *write;
    bool is_synchronous;
    void (*stop)(struct server *);
    bool heals;
} last_commits[] = {
    {"switchover", "INSERT INTO t VALUES (1)", false, server_stop, true},
    {"synchronous_standby", "INSERT INTO t VALUES (1)", true, server_crash, true},
    {"asynchronous_standby", "INSERT INTO t VALUES (1)", false, server_crash, false},
    {"slow_write", "INSERT INTO t SELECT 1 FROM pg_sleep(0.15)", false, server_stop, false},
};

/* Its time cannot be told from that of another session's commit just before it. */
TEST_ROWS(last_commit_replayed_is_trusted_only_where_replication_cannot_have_broken, BLOCKING,
          last_commits)
{
    struct server *primary = server_new();
    struct server *standby =
        row->is_synchronous ? standby_new_synchronous(primary) : server_new_standby(primary);
    int64_t started_at = now_ms();
    struct client *client = client_after(hosts_of(primary, standby).text, row->write);
    bool was_brief = now_ms() - started_at < BRIEF_MS;
    server_await_replay(standby, primary);
    row->stop(primary);
    server_promote(standby);
    struct reply reply = client_query(client, "TABLE t");
    if (!row->heals)
        assert_loss(reply);
    else if (was_brief)
        assert_rows(reply, "1");
    assert_logged("reason=lost_commit", !reply.ok);
}

TEST(write_of_no_rows_counts_where_a_trigger_could_have_written, BLOCKING)
{
    struct server *primary = server_new();
    server_query(primary,
                 "INSERT INTO t VALUES (1); CREATE TABLE bin (v int);"
                 "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS "
                 "'BEGIN INSERT INTO bin VALUES (OLD.v); RETURN NULL; END';"
                 "CREATE TRIGGER g BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION keep()");
    struct server *standby = server_new_standby(primary);
    others_commit_later(primary, standby);
    stop_replication(standby);
    struct client *client = client_connect("%s", hosts_of(primary, standby).text);
    assert_string_equal(client_query(client, "DELETE FROM t").tag, "DELETE 0");
    server_stop(primary);
    server_promote(standby);
    assert_lost(client, "TABLE bin");
    assert_logged("reason=lost_commit", 1);
}

TEST(second_promotion_proves_nothing_but_a_session_can_follow_both, BLOCKING)
{
    struct server *first = server_new(), *second = server_new_standby(first);
    struct proxy *proxy = proxy_start(first->port);
    struct client *follower = client_after(proxy_conninfo(proxy), "INSERT INTO t VALUES (1)");
    struct client *sleeper = client_after(proxy_conninfo(proxy), "INSERT INTO t VALUES (2)");
    others_commit_later(first, second);
    server_stop(first);
    server_promote(second);
    proxy_retarget(proxy, second->port);
    proxy_await_closed(proxy);
    assert_on(follower, second);

    server_follow(first, second);
    server_start(first);
    others_commit_later(second, first);
    server_stop(second);
    server_promote(first);
    proxy_retarget(proxy, first->port);
    proxy_await_closed(proxy);
    assert_on(follower, first);
    assert_lost(sleeper, "SELECT 1");
    assert_logged("reason=lost_commit", 1);
}

static const struct session before_a_crash[] = {
    {"INSERT INTO t VALUES (1)", true},
    {"SET synchronous_commit = local\nINSERT INTO t VALUES (1)", true},
    {"SET synchronous_commit = off\nTABLE t", true},
    {"SET synchronous_commit = off\nRESET ALL\nINSERT INTO t VALUES (1)", true},
    {"SET synchronous_commit = off\nDISCARD ALL\nINSERT INTO t VALUES (1)", true},
    {"SET synchronous_commit = off\nINSERT INTO t VALUES (1)", false},
    {"BEGIN\nSET LOCAL synchronous_commit = off\nINSERT INTO t VALUES (1)\nCOMMIT", false},
    {"BEGIN\nINSERT INTO t VALUES (1)\nSELECT set_config('synchronous_commit', 'off', true)\nEND",
     false},
    {"BEGIN\nSET LOCAL synchronous_commit = off\nINSERT INTO t VALUES (1)\nCOMMIT\n"
     "UPDATE t SET v = 1 WHERE v < 0",
     false},
};

TEST(crash_refuses_only_the_sessions_that_did_not_wait_for_their_commit, BOTH_FACES)
{
    struct server *server = server_new();
    struct text unwaiting = text_of("%s options=-csynchronous_commit=off", server->conninfo);
    struct client *restarted = client_after(unwaiting.text, "INSERT INTO t VALUES (1)");
    server_restart(server);
    assert_runs(restarted, "SELECT 1");

    struct client *clients[COUNT_OF(before_a_crash)];
    run_sessions(clients, server->conninfo, before_a_crash, COUNT_OF(before_a_crash));
    struct client *by_default = client_after(unwaiting.text, "INSERT INTO t VALUES (1)");
    struct client *sleeper = client_after(unwaiting.text, "INSERT INTO t VALUES (1)");
    server_crash(server);
    server_start(server);
    assert_fates(clients, before_a_crash, COUNT_OF(before_a_crash), "reason=lost_commit");
    assert_lost(by_default, "SELECT 1");
    assert_runs(restarted, "SELECT 1");

    /* It leaves the statistics as the only sign of the crash. */
    server_restart(server);
    assert_lost(sleeper, "SELECT 1");
}

TEST(later_commits_prove_no_unflushed_one_unless_the_server_was_shut_down, BLOCKING)
{
    struct server *first = server_new(), *second = server_new_standby(first);
    struct text hosts = hosts_of(first, second);
    static const char unwaiting[] = "SET synchronous_commit = off\nINSERT INTO t VALUES (1)";
    server_configure(first, "wal_writer_delay = 10s");
    server_query(first, "CREATE FUNCTION hurry() RETURNS void LANGUAGE sql AS "
                        "'SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (1)'");
    struct client *waited = client_after(hosts.text, "INSERT INTO t VALUES (2)");
    struct client *hurried = client_after(hosts.text, "SELECT hurry()");
    struct client *crashed = client_after(hosts.text, unwaiting);
    server_crash(first);
    server_start(first);
    struct client *switched = client_after(hosts.text, unwaiting);
    others_commit_later(first, second);
    server_stop(first);
    server_promote(second);
    assert_lost(crashed, "TABLE t");
    assert_lost(hurried, "TABLE t");
    assert_logged("reason=lost_commit", 2);
    assert_on(waited, second);
    assert_on(switched, second);
}

TEST(commit_of_a_replayed_transaction_counts_too, BLOCKING)
{
    set_policy("TRANSACTIONS=replay");
    struct server *copy = server_new();
    struct scene scene = scene_open(server_shared());
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
    proxy_cut(scene.proxy);
    assert_runs(scene.client, "COMMIT");
    proxy_retarget(scene.proxy, copy->port);
    proxy_cut(scene.proxy);
    assert_lost(scene.client, "TABLE t");
    assert_logged("reason=lost_commit", 1);
}

TEST(deposed_primary_is_passed_over_by_all_who_share_its_hosts, BLOCKING)
{
    set_policy("TIMEOUT=500ms");
    struct server *old = server_new(), *new = server_new_standby(old);
    struct text hosts = hosts_of(old, new);
    struct client *before = client_after(hosts.text, "SELECT 1");
    struct client *apart = client_after(old->conninfo, "SELECT 1");
    server_stop(old);
    server_promote(new);
    struct client *after = client_after(hosts.text, "SELECT 1");
    struct client *stranded = client_after(hosts.text, "SELECT 1");
    server_start(old);
    server_terminate(new);
    assert_on(after, new);
    assert_on(before, new);
    assert_on(apart, old); /* for all that it knows, the other is a clone */
    server_stop(new);
    assert_lost(stranded, "SELECT 1");
    assert_logged("reason=older_timeline", 1);
}

/* Both are primaries on the first timeline, with one system identifier. */
TEST(copy_of_the_cluster_does_not_stand_in_for_it, BLOCKING)
{
    struct server *server = server_new(), *copy = server_new();
    struct proxy *proxy = proxy_start(server->port);
    struct client *reader = client_after(proxy_conninfo(proxy), "TABLE t");
    struct client *writer = client_after(proxy_conninfo(proxy), "INSERT INTO t VALUES (1)");
    server_query(server, "CREATE TABLE filler AS SELECT generate_series(1, 1000)");
    struct client *late = client_after(proxy_conninfo(proxy), "INSERT INTO t VALUES (2)");
    proxy_retarget(proxy, copy->port);
    proxy_cut(proxy);
    assert_on(reader, copy);
    assert_lost(writer, "TABLE t");
    server_restart(copy); /* now it looks like a restart, as a restored backup does */
    assert_lost(late, "TABLE t");
    assert_logged("reason=lost_commit", 2);
}

TEST(standby_is_waited_for_until_it_has_what_the_session_saw, BLOCKING)
{
    struct server *primary = server_new();
    struct server *ahead = server_new_standby(primary), *behind = server_new_standby(primary);
    server_query(behind, "SELECT pg_wal_replay_pause()");
    if (behind->version >= 14)
        server_await(behind, "SELECT pg_get_wal_replay_pause_state() = 'paused'");
    server_query(primary, "INSERT INTO t VALUES (1); SELECT pg_switch_wal()");
    server_query(primary, "INSERT INTO t VALUES (2)");
    server_await_replay(ahead, primary);
    struct proxy *proxy = proxy_start(ahead->port);
    struct client *client = client_after(proxy_conninfo(proxy), "TABLE t");
    proxy_retarget(proxy, behind->port);
    proxy_cut(proxy);
    struct pending *read = pending_query(client, "SELECT v FROM t ORDER BY v");
    pending_await_retries(read, proxy);
    server_query(behind, "SELECT pg_wal_replay_resume()");
    assert_rows(pending_reply(read), "1,2");
}

static const struct {
    const char *name;
    bool heals;
} levels[] = {{"history", false}, {"cluster", true}};

TEST_ROWS(database_made_anew_under_its_name_is_another, BLOCKING, levels)
{
    set_policy(text_of("IDENTITY=%s", row->name).text);
    struct server *server = server_shared();
    server_query(server, "DROP DATABASE IF EXISTS remade");
    server_query(server, "CREATE DATABASE remade");
    struct client *client =
        client_after(text_of("%s dbname=remade", server->conninfo).text, "SELECT 1");
    server_terminate(server);
    server_query(server, "DROP DATABASE remade");
    server_query(server, "CREATE DATABASE remade");
    assert_int_equal(client_query(client, "SELECT 1").ok, row->heals);
    assert_logged("reason=recreated_database", !row->heals);
}

TEST(lower_level_accepts_a_history_that_went_backwards, BLOCKING)
{
    set_policy("IDENTITY=cluster");
    struct server *copy = server_new();
    struct scene scene = scene_open(server_shared());
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    proxy_retarget(scene.proxy, copy->port);
    proxy_cut(scene.proxy);
    assert_yields(scene.client, "TABLE t", "");
}

TEST(what_only_looks_like_a_write_leaves_a_standbys_session_healable, BLOCKING)
{
    set_policy("TIMEOUT=2s");
    struct server *standby = server_new_standby(server_new());
    struct proxy *proxy = proxy_start(standby->port);
    struct client *client = client_after(proxy_conninfo(proxy), "TABLE t");
    assert_ok(client_prepare(client, "p", "INSERT INTO t VALUES (1)"));
    assert_runs(client, "PREPARE q AS INSERT INTO t VALUES (1)");
    if (standby->version >= 14)
        assert_script(client, "EXPLAIN UPDATE t SET v = 1\nDO $$BEGIN PERFORM FROM t; END$$");
    proxy_cut(proxy);
    assert_yields(client, "SELECT 1", "1");
}

TEST(session_that_wrote_after_its_standby_was_promoted_heals_onto_no_standby, BLOCKING)
{
    set_policy("TIMEOUT=200ms");
    struct server *primary = server_new();
    server_query(primary, "CREATE PROCEDURE put() LANGUAGE sql AS 'INSERT INTO t VALUES (2)'");
    struct server *promoted = server_new_standby(primary);
    struct proxy *to_stale = proxy_start(promoted->port),
                 *to_follower = proxy_start(promoted->port);
    struct client *caller = client_after(proxy_conninfo(to_stale), "TABLE t");
    struct client *writer = client_after(proxy_conninfo(to_follower), "TABLE t");
    server_promote(promoted);
    struct server *follower = server_new_standby(promoted);
    assert_runs(writer, "INSERT INTO t VALUES (1)");
    assert_runs(writer, "TABLE t");
    server_query(promoted, "INSERT INTO t VALUES (0)");
    server_await_replay(follower, promoted);
    proxy_retarget(to_follower, follower->port);
    proxy_cut(to_follower);
    assert_lost(writer, "INSERT INTO t VALUES (3)");

    if (promoted->version < 14) /* it does not report the promotion */
        return;
    server_query(follower, "SELECT pg_wal_replay_pause()");
    server_await(follower, "SELECT pg_get_wal_replay_pause_state() = 'paused'");
    assert_runs(caller, "CALL put()");
    proxy_retarget(to_stale, follower->port);
    proxy_cut(to_stale);
    assert_lost(caller, "TABLE t");
}
