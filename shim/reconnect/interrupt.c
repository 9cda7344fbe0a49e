#include "reconnect/interrupt.h"

#include <errno.h>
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

static bool has_handler(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
           action.sa_handler != SIG_IGN;
}

struct interrupt_watch interrupt_watch(void)
{
    struct interrupt_watch watch = {.holds_sigint = has_handler(SIGINT) && !mask_sigint(SIG_BLOCK)};
    sigemptyset(&watch.handled);
    for (int signal = 1; watch.holds_sigint && signal < NSIG; signal++)
        if (has_handler(signal))
            sigaddset(&watch.handled, signal);
    return watch;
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
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    if (!watch.holds_sigint)
        return ppoll(&awaited, 1, &span, NULL) > 0 ? WAKEUP_READY : WAKEUP_TIMEOUT;

    /* Only SIGINT's handler can run, so an interruption means Ctrl-C. */
    sigset_t mask, before;
    pthread_sigmask(SIG_BLOCK, &watch.handled, &before);
    sigorset(&mask, &watch.handled, &before);
    sigdelset(&mask, SIGINT);
    int ready = ppoll(&awaited, 1, &span, &mask);
    bool is_interrupted = ready < 0 && errno == EINTR;
    let_other_signals_in(before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (is_interrupted)
        return WAKEUP_INTERRUPT;
    return ready > 0 ? WAKEUP_READY : WAKEUP_TIMEOUT;
}
