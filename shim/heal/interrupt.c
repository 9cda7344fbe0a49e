#include "heal/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>

/* Returns whether it was blocked before. */
static bool mask_sigint(int how)
{
    sigset_t sigint, before;
    sigemptyset(&sigint);
    sigaddset(&sigint, SIGINT);
    pthread_sigmask(how, &sigint, &before);
    return sigismember(&before, SIGINT);
}

struct interrupt_watch interrupt_watch(void)
{
    struct sigaction action;
    bool has_handler = sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
                       action.sa_handler != SIG_IGN;
    return (struct interrupt_watch){has_handler && !mask_sigint(SIG_BLOCK)};
}

void interrupt_unwatch(struct interrupt_watch watch)
{
    if (watch.holds_sigint)
        mask_sigint(SIG_UNBLOCK);
}

enum wakeup interrupt_poll(struct interrupt_watch watch, struct pollfd awaited,
                           int64_t milliseconds)
{
    /* Only SIGINT can get in, so an interruption means Ctrl-C. */
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGINT);
    struct timespec span = {.tv_nsec = milliseconds * 1000000};
    int ready = ppoll(&awaited, 1, &span, watch.holds_sigint ? &mask : NULL);
    if (ready < 0 && errno == EINTR && watch.holds_sigint)
        return WAKEUP_INTERRUPT;
    return ready > 0 ? WAKEUP_READY : WAKEUP_TIMEOUT;
}
