/* A connect that joins others in their wait fares no worse than with a try of its own. */
#include "live/outage/connecting.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROMPTLY_MS = 10000 /* far below the timeout of 1min, with room for a starved machine */
};

static struct proxy *starting_proxy(void)
{
    return proxy_start(refuser_start("57P03", "the database system is starting up"));
}

static void start_waiter(const char *conninfo, struct proxy *proxy)
{
    connecting_await_retries(connecting_start(conninfo), proxy);
}

/* The server is back, but leaves so many logins unanswered. */
static void freeze_logins(struct proxy *proxy, unsigned times)
{
    proxy_arm(proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true, .times = times});
    proxy_retarget(proxy, server_shared()->port);
    AWAIT(proxy_counts(proxy).held > 0);
}

TEST(probe_that_gets_no_answer_holds_up_no_other, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = starting_proxy();
    start_waiter(proxy_conninfo(proxy), proxy);
    freeze_logins(proxy, 1);
    int64_t start = now_ms();
    assert_yields(client_of(try_connect(proxy_conninfo(proxy))), "SELECT 1", "1");
    assert_in_range(now_ms() - start, 0, PROMPTLY_MS);
}

TEST(connect_timeout_still_leads_past_a_frozen_host, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *first = starting_proxy(), *second = starting_proxy();
    struct text list = text_of("%s host=127.0.0.1,127.0.0.1 port=%d,%d", proxy_conninfo(first),
                               proxy_port(first), proxy_port(second));
    start_waiter(list.text, first);
    freeze_logins(first, UINT_MAX);
    proxy_retarget(second, server_shared()->port);
    struct client *client = client_of(try_connect(text_of("%s connect_timeout=2", list.text).text));
    assert_string_equal(PQport(client->conn), text_of("%d", proxy_port(second)).text);
}

TEST(failure_under_other_options_is_not_joined, BOTH_FACES)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = known_proxy(server_shared());
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, .text = "Pacific/Fiji",
                                    .during_login = true, .times = UINT_MAX});
    start_waiter(text_of("%s options=-cTimeZone=Pacific/Fiji", proxy_conninfo(proxy)).text, proxy);
    assert_yields(client_of(try_connect(proxy_conninfo(proxy))), "SELECT 1", "1");
    assert_logged("event=connect_waited", 0);
}

static struct {
    struct text service_file;
    pthread_t thread;
    PGcancel *cancel;
    atomic_int is_sent;
    atomic_bool is_handled;
} slow_start;

/* libpq waits for the end of its service file, as it might for a name server. */
static void signal_slow_start(void *unused)
{
    (void)unused;
    int file = open(slow_start.service_file.text, O_WRONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && pthread_kill(slow_start.thread, SIGUSR1) == 0);
    AWAIT(slow_start.is_handled);
    close(file);
}

static void connect_with_signal(void (*handler)(int))
{
    struct proxy *elsewhere = starting_proxy();
    start_waiter(proxy_conninfo(elsewhere), elsewhere);
    slow_start.service_file = text_of("%s/services.%d", server_shared()->directory, getpid());
    slow_start.thread = pthread_self();
    REQUIRE(mkfifo(slow_start.service_file.text, 0600) == 0);
    setenv("PGSERVICEFILE", slow_start.service_file.text, 1);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    task_start(signal_slow_start, NULL);
    PQfinish(PQconnectdb("service=slow"));
}

static void send_cancel(int signal)
{
    (void)signal;
    char error[256];
    slow_start.is_sent = PQcancel(slow_start.cancel, error, sizeof error);
    slow_start.is_handled = true;
}

TEST(signal_handler_can_cancel_during_a_connect, BLOCKING)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    slow_start.cancel = PQgetCancel(scene.client->conn);
    connect_with_signal(send_cancel);
    assert_true(slow_start.is_sent);
    assert_int_equal(proxy_counts(scene.proxy).cancels, 1);
}

static sigjmp_buf before_connect;

static void jump_out(int signal)
{
    (void)signal;
    slow_start.is_handled = true;
    siglongjmp(before_connect, 1);
}

TEST(heal_works_after_a_jump_out_of_a_connect, BLOCKING)
{
    struct scene scene = scene_after("TIMEOUT=10s", "SELECT 1");
    if (!sigsetjmp(before_connect, 1))
        connect_with_signal(jump_out);
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT 1", "1");
    _exit(EXIT_SUCCESS); /* the jump has leaked libpq's handle, which a sanitizer would report */
}

static void freeze_retry(struct proxy *proxy, unsigned times)
{
    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, 'R', .during_login = true});
    proxy_arm(proxy, (struct fault){TO_CLIENT, HOLD, 'R', .during_login = true, .times = times});
}

/* The program has no timeout, and without pgheal would have failed at the first try. */
TEST(polled_connect_at_a_frozen_host_ends_with_the_timeout, ASYNC)
{
    set_policy("TIMEOUT=1s");
    struct proxy *proxy = known_proxy(server_shared());
    freeze_retry(proxy, 1);
    assert_int_equal(PQstatus(try_connect(proxy_conninfo(proxy))), CONNECTION_BAD);
    assert_logged("event=connect_failed reason=timeout", 1);
}

TEST(polled_reset_at_a_frozen_host_ends_with_the_timeout, ASYNC)
{
    struct scene scene = scene_after("TIMEOUT=1s", "SELECT 1");
    freeze_retry(scene.proxy, UINT_MAX);
    client_reset(scene.client);
    assert_int_equal(PQstatus(scene.client->conn), CONNECTION_BAD);
    assert_logged("event=connect_failed reason=timeout", 1);
}

TEST(retry_that_froze_while_others_got_in_makes_none_fail_fast, BLOCKING)
{
    set_policy("TIMEOUT=2s");
    struct proxy *proxy = known_proxy(server_shared());
    freeze_retry(proxy, 1);
    struct connecting *frozen = connecting_start(proxy_conninfo(proxy));
    AWAIT(proxy_counts(proxy).held > 0);
    client_of(try_connect(proxy_conninfo(proxy)));
    assert_int_equal(PQstatus(connecting_end(frozen)), CONNECTION_BAD);

    proxy_arm(proxy, (struct fault){TO_CLIENT, CUT_BEFORE, 'R', .during_login = true});
    client_of(try_connect(proxy_conninfo(proxy)));
}
