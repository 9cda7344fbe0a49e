/* The ways to wait. Each watches standard input, and at most one other descriptor. */
#pragma once

#include <stdbool.h>

struct ready {
    bool input;
    bool socket;
};

struct loop_kind {
    const char *name;
    void (*open)(void);
    /* The registration stands until the next call. events is POLLIN and POLLOUT; 0 removes it. */
    void (*watch)(int socket, int events);
    struct ready (*wait)(int timeout_ms);
};

/* NULL if there is none. */
const struct loop_kind *loop_kind_named(const char *name);
