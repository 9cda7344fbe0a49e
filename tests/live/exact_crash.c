/* A COMMIT or its reply is lost, and the server restarts or crashes before it can be asked. */
#include "live/outage/history.h"

/* By default the emptied table would end the heal, whatever became of the commit. */
#define UNLOGGED .setup = "ALTER TABLE t SET UNLOGGED", .policy = "IDENTITY=cluster"
#define UNFLUSHED "SET synchronous_commit = off"
#define BUSY "INSERT INTO others SELECT generate_series(1, 30000)"

static const struct history one_recovery[] = {
    {"committed_then_restart", TO_CLIENT, COMMITTED, .events = {restart}},
    {"open_then_restart", TO_SERVER, NOT_COMMITTED, .events = {restart, others_commit}},
    {"committed_then_crash",
     TO_CLIENT,
     COMMITTED,
     {crash, others_commit},
     .setup = BUSY,
     .needs_server = 15},
    {"id_reused", TO_SERVER, NOT_COMMITTED, .events = {crash, others_commit}},
};

static const struct history rarer[] = {
    {"id_not_reached_again", TO_SERVER, NOT_COMMITTED, .events = {crash}},
    {"id_reused_under_one_postmaster", TO_SERVER, NOT_COMMITTED,
     .events = {crash_one_backend, others_commit}},
    {"committed_on_a_busy_server",
     TO_CLIENT,
     COMMITTED,
     {others_commit, crash_one_backend},
     .setup = BUSY,
     .needs_server = 15},
    {"write_flushed_but_not_the_commit", TO_SERVER, NOT_COMMITTED,
     .events = {flush_wal, crash, others_commit}},
    {"commit_not_flushed", TO_CLIENT, ANY_TRUE, {crash, others_commit}, .setup = UNFLUSHED},
    {"unlogged", TO_SERVER, NOT_COMMITTED, {flush_wal, crash, others_commit}, UNLOGGED},
    {"unlogged_and_a_later_checkpoint",
     TO_SERVER,
     ANY_TRUE,
     {flush_wal, crash, others_commit, checkpoint},
     UNLOGGED},
    {"id_reused_between_crashes",
     TO_SERVER,
     ANY_TRUE,
     {crash, others_commit, crash},
     .setup = BUSY},
    {"id_reused_by_little_between_crashes", TO_SERVER, ANY_TRUE,
     .events = {crash, one_other_commits, crash}},
    {"id_reused_before_a_restart", TO_SERVER, ANY_TRUE, .events = {crash, others_commit, restart}},
    {"committed_then_two_crashes", TO_CLIENT, ANY_TRUE, .events = {crash, others_commit, crash}},
};

TEST_ROWS(standalone_write_is_resolved, BOTH_FACES, one_recovery)
{
    assert_history_ends_in_its_verdict(row, &ways[STANDALONE]);
}

TEST_ROWS(commit_is_resolved, BOTH_FACES, one_recovery)
{
    assert_history_ends_in_its_verdict(row, &ways[client_face == ASYNC ? REPLAYED : TRANSACTION]);
}

TEST_ROWS(server_never_misleads, BOTH_FACES, rarer)
{
    assert_history_ends_in_its_verdict(row, &ways[client_face == ASYNC ? STANDALONE : REPLAYED]);
}
