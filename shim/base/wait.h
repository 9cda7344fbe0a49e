/* What a polled machine tells its caller. */
#pragma once

#include <stdint.h>

enum poll_status {
    POLL_WAITING,
    POLL_DONE,
    POLL_FAILED,
};

/* When to poll again: once the descriptor has these events, or at the deadline. */
struct wait {
    int fd; /* -1 for none */
    short events;
    int64_t deadline; /* by clock_now; 0 for none */
};
