/* A signal handler jumps out of a blocking call, as the timeouts of Perl's DBI do. */
#include "support/case.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static sigjmp_buf landing;
static pthread_t caller;

static void jump(int signal)
{
    (void)signal;
    siglongjmp(landing, 1);
}

static void write_until_the_jump(PGconn *conn)
{
    caller = pthread_self();
    signal(SIGUSR1, jump);
    if (!sigsetjmp(landing, 0)) {
        PQexec(conn, "INSERT INTO t VALUES (1)");
        FAIL("the call came back by itself");
    }
}

/* libpq itself does not survive a jump out of the middle of a send. */
static bool caller_is_asleep(void)
{
    char *status = file_read("/proc/self/status");
    bool is_asleep = strstr(status, "State:\tS") != NULL;
    free(status);
    return is_asleep;
}

static void interrupt_once_held(void *proxy)
{
    AWAIT(proxy_counts(proxy).held > 0 && caller_is_asleep());
    pthread_kill(caller, SIGUSR1);
}

TEST(statement_that_had_not_left_is_reported_and_never_sent, BLOCKING)
{
    struct scene scene = scene_after("", "");
    PGconn *conn = scene.client->conn;
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .type = 'T'});
    struct task *task = task_start(interrupt_once_held, scene.proxy);
    write_until_the_jump(conn);
    task_join(task);
    proxy_release(scene.proxy);
    AWAIT(!PQconsumeInput(conn) || !PQisBusy(conn));
    assert_logged("reason=interrupted", 1);
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "2");
}

/* pgheal holds signals back only while it sleeps. */
static bool caller_holds_signals(void)
{
    char *status = file_read("/proc/self/status");
    uint64_t blocked = strtoull(strstr(status, "SigBlk:") + strlen("SigBlk:"), NULL, 16);
    free(status);
    return blocked >> (SIGUSR1 - 1) & 1;
}

static int jumping_signal;

static void interrupt_the_wait(void *proxy)
{
    AWAIT(proxy_counts(proxy).held > 0 && caller_is_asleep() && caller_holds_signals());
    pthread_kill(caller, jumping_signal);
}

static const struct {
    const char *name;
    int signal;
    int must_still_work;
} jumpers[] = {{"timeout", SIGUSR1, SIGINT}, {"control_c", SIGINT, SIGTERM}};

TEST_ROWS(program_can_still_be_stopped_after_a_jump_out_of_a_heal, BLOCKING, jumpers)
{
    jumping_signal = row->signal;
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    signal(SIGINT, jump);
    scene_terminate(scene);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true});
    struct task *task = task_start(interrupt_the_wait, scene.proxy);
    write_until_the_jump(scene.client->conn);
    task_join(task);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_false(sigismember(&mask, row->must_still_work));
    /* The write that the jump cut short is gone, and the next call is the one to say so. */
    assert_lost(scene.client, "INSERT INTO t VALUES (3)");
    assert_runs(scene.client, "INSERT INTO t VALUES (2)");
    assert_table(scene.server, "2");
}
