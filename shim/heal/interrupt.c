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

/* Their handlers run under the program's own mask, since one may jump out and never come back. */
static void let_other_signals_in(sigset_t mask)
{
    sigset_t pending;
    sigdelset(&mask, SIGINT);
    if (sigpending(&pending) == 0 && !sigisemptyset(&pending) && !sigismember(&pending, SIGINT))
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

enum wakeup interrupt_poll(struct interrupt_watch watch, struct pollfd awaited,
                           int64_t milliseconds)
{
    struct timespec span = {.tv_nsec = milliseconds * 1000000};
    if (!watch.holds_sigint)
        return ppoll(&awaited, 1, &span, NULL) > 0 ? WAKEUP_READY : WAKEUP_TIMEOUT;

    /* Only SIGINT can get in, so an interruption means Ctrl-C. */
    sigset_t mask, before;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, &before);
    sigdelset(&mask, SIGINT);
    int ready = ppoll(&awaited, 1, &span, &mask);
    bool is_interrupted = ready < 0 && errno == EINTR;
    let_other_signals_in(before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (is_interrupted)
        return WAKEUP_INTERRUPT;
    return ready > 0 ? WAKEUP_READY : WAKEUP_TIMEOUT;
}
