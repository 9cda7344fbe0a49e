#include "reconnect/fork_guard.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

/* Both waits are bounded, since a hook of the program's may need a lock that the other side holds.
 */
enum {
    PATIENCE = 500 /* ms */
};

static atomic_int guards, forks;
static _Thread_local int own_guards __attribute__((tls_model("initial-exec")));

static void await_at_most(const atomic_int *count, int most, int64_t deadline)
{
    while (*count > most && clock_now() < deadline)
        poll(NULL, 0, 1);
}

static void before_fork(void)
{
    int saved_errno = errno;
    forks++;
    await_at_most(&guards, own_guards, clock_now() + PATIENCE);
    errno = saved_errno;
}

static void after_fork_in_parent(void)
{
    forks--;
}

static void after_fork_in_child(void)
{
    forks = 0;
    guards = own_guards;
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void fork_guard_enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    int64_t deadline = clock_now() + PATIENCE;
    for (guards++; forks && !own_guards && clock_now() < deadline; guards++) {
        guards--;
        await_at_most(&forks, 0, deadline);
    }
    own_guards++;
}

void fork_guard_leave(void)
{
    own_guards--;
    guards--;
}
