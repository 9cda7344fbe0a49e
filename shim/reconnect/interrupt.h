/* Noticing Ctrl-C during a search, with no signal handler of our own. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct interrupt_watch {
    bool holds_sigint;
    sigset_t handled; /* the signals that could end a poll */
};

/* From here to interrupt_unwatch, the program's handler for SIGINT runs only in interrupt_poll,
 * where that can be seen. A SIGINT that ends the program is not delayed. */
struct interrupt_watch interrupt_watch(void);
void interrupt_unwatch(struct interrupt_watch watch);

enum wakeup {
    WAKEUP_READY,
    WAKEUP_TIMEOUT,
    WAKEUP_INTERRUPT,
};

/* Other signals may be held back until it returns. */
enum wakeup interrupt_poll(struct interrupt_watch watch, struct pollfd awaited,
                           int64_t milliseconds);
