/* Many threads that connect, heal, cancel and finish at once. Meant for ThreadSanitizer too. */
#include "support/case.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 8,
    ROUNDS = 10,
};

static struct {
    struct proxy *proxy;
    pthread_barrier_t barrier;
    atomic_int workers;
} crowd;

/* Returns when every thread is idle and every link has been cut. */
static void lose_all_links(void)
{
    /* NOLINTNEXTLINE(bugprone-posix-return): this one does return a negative number */
    if (pthread_barrier_wait(&crowd.barrier) == PTHREAD_BARRIER_SERIAL_THREAD)
        proxy_cut(crowd.proxy);
    pthread_barrier_wait(&crowd.barrier);
}

static void work(void *unused)
{
    (void)unused;
    int number = ++crowd.workers;
    struct client *client = client_connect("%s", proxy_conninfo(crowd.proxy));
    assert_runs(client, text_of("SET app.worker = %d", number).text);
    assert_ok(
        client_prepare(client, "add", "INSERT INTO t SELECT current_setting('app.worker')::int"));
    for (int round = 0; round < ROUNDS; round++) {
        struct client *passing = client_connect("%s", proxy_conninfo(crowd.proxy));
        PGcancel *cancel = PQgetCancel(client->conn);
        lose_all_links();
        assert_ok(client_execute(client, "add", NULL));
        PQfreeCancel(cancel);
        client_finish(passing);
    }
    client_finish(client);
}

TEST(every_thread_heals_into_its_own_session, BOTH_FACES)
{
    struct server *server = server_shared();
    crowd.proxy = proxy_start(server->port);
    pthread_barrier_init(&crowd.barrier, NULL, THREADS);
    struct task *tasks[THREADS];
    for (int i = 0; i < THREADS; i++)
        tasks[i] = task_start(work, NULL);
    for (int i = 0; i < THREADS; i++)
        task_join(tasks[i]);
    assert_server(server,
                  "SELECT count(*), min(n), max(n) FROM (SELECT count(*) n FROM t GROUP BY v) s",
                  text_of("%d|%d|%d", THREADS, ROUNDS, ROUNDS).text);
    assert_connections(crowd.proxy, THREADS * (1 + 2 * ROUNDS));
}

static atomic_bool is_over;

static void cancel_again_and_again(void *cancel)
{
    char error[256];
    for (; !is_over; sleep_ms(5))
        PQcancel(cancel, error, sizeof error);
}

TEST(cancel_from_another_thread_is_safe_during_heals, BOTH_FACES)
{
    struct scene scene = scene_after("", "SET app.x = 'kept'");
    PGcancel *cancel = PQgetCancel(scene.client->conn);
    struct task *canceller = task_start(cancel_again_and_again, cancel);
    for (int round = 0; round < 4 * ROUNDS; round++) {
        proxy_cut(scene.proxy);
        struct reply reply = client_query(scene.client, "SHOW app.x");
        if (reply.ok)
            assert_rows(reply, "kept");
    }
    is_over = true;
    task_join(canceller);
    PQfreeCancel(cancel);
    proxy_cut(scene.proxy);
    assert_yields(scene.client, "SHOW app.x", "kept");
}
