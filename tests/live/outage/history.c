#include "live/outage/history.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

void restart(struct stage *stage)
{
    server_restart(stage->scene.server);
}

void crash(struct stage *stage)
{
    server_crash(stage->scene.server);
    server_start(stage->scene.server);
}

void crash_one_backend(struct stage *stage)
{
    struct observer observer = observer_open(stage->scene.server);
    struct text pids = observer_query(observer, "SELECT pg_backend_pid(), pid FROM pg_stat_activity"
                                                " WHERE backend_type = 'checkpointer'");
    char *rest;
    REQUIRE(kill((pid_t)strtol(pids.text, &rest, 10), SIGKILL) == 0);
    AWAIT(!process_is_alive((pid_t)strtol(rest + 1, NULL, 10)));
    AWAIT(observer_try_open(&observer, stage->scene.server));
}

void fail_over(struct stage *stage)
{
    server_crash(stage->scene.server);
    server_promote(stage->standby);
    stage->scene.server = stage->standby;
    proxy_retarget(stage->scene.proxy, stage->standby->port);
}

void flush_wal(struct stage *stage)
{
    server_query(stage->scene.server, "SELECT pg_switch_wal()");
}

void checkpoint(struct stage *stage)
{
    server_query(stage->scene.server, "CHECKPOINT");
}

void one_other_commits(struct stage *stage)
{
    server_query(stage->scene.server, "SELECT txid_current()");
    server_query(stage->scene.server, "INSERT INTO others VALUES (1)");
}

void others_commit(struct stage *stage)
{
    struct observer others = observer_open(stage->scene.server);
    for (int i = 0; i < 10; i++)
        observer_query(others, "INSERT INTO others SELECT generate_series(1, 200)");
    struct text asked = text_of("SELECT txid_status(%s)", stage->transaction_id.text);
    printf("the id alone now says: %s\n", observer_query(others, asked.text).text);
    observer_close(others);
}

struct play {
    const struct history *history;
    struct stage stage;
};

static void play_events(void *argument)
{
    struct play *play = argument;
    struct stage *stage = &play->stage;
    stage->transaction_id = play->history->lost == TO_SERVER
                                ? open_transaction_id(stage->scene.server)
                                : server_query(stage->scene.server, "SELECT xmin FROM t");
    for (event *const *next = play->history->events; *next; next++)
        (*next)(stage);
}

void assert_history_ends_in_its_verdict(const struct history *history, const struct way *way)
{
    struct server *server = server_new();
    server_query(server, "CREATE TABLE others (v int)");
    /* So that a crash loses the WAL that no commit has asked for. */
    server_configure(server, "wal_writer_delay = 10s");
    if (history->policy)
        set_policy(history->policy);
    struct play play = {history, .stage.scene = way_open(way, server)};
    struct scene *scene = &play.stage.scene;
    if (history->new_standby)
        play.stage.standby = history->new_standby(server);
    if (history->setup)
        assert_runs(scene->client, history->setup);

    const char *commit = way_begin(way, scene->client, "INSERT INTO t VALUES (1)");
    struct fault loss = {history->lost, CUT_BEFORE, .after_request = "COMMIT",
                         .action = play_events, .argument = &play};
    proxy_arm(scene->proxy, loss);
    struct reply reply = client_query(scene->client, commit);
    assert_int_equal(proxy_counts(scene->proxy).faults, 1);
    bool is_excused = server->version < history->needs_server;
    assert_verdict(way, is_excused ? ANY_TRUE : history->verdict, reply,
                   count_rows(scene->server, "t"));
    if (reply_is_unknown(&reply))
        assert_id_is_logged(play.stage.transaction_id);
    assert_yields(scene->client, "SELECT 'carries on'", "carries on");
}
