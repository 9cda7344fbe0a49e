/* What a polled connect or reset gives the program in place of libpq's socket, so that a host which
 * stays silent cannot keep it past a deadline. It starts as zeroes. */
#pragma once

#include "base/wait.h"

#include <stdbool.h>

struct timed_socket {
    bool is_open;
    int set; /* -1 where the alarm has to do alone */
    int alarm;
};

/* Returns a descriptor that is ready when the wait's own is, or at its deadline. That is the wait's
 * own if it is for writing, which the kernel bounds, or if descriptors are scarce. */
int timed_socket_open(struct timed_socket *timed, struct wait wait);

/* Ignores one that is not open. */
void timed_socket_close(struct timed_socket *timed);
