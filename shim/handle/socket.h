/* The descriptor that PQsocket gives out: a duplicate whose number outlives each connection. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct shown_socket {
    int number; /* -1 until the program asks */
    dev_t device;
    ino_t inode; /* of what pgheal last put there */
    bool was_reset;
};

/* real is libpq's own descriptor, or -1 for a loss that the program has yet to hear of. */
int socket_show(struct shown_socket *shown, int real);

/* Points the number at another socket. With -1, at something that never becomes readable. */
void socket_follow(struct shown_socket *shown, int real, bool with_epoll_sets);

/* Whether the program has closed the number or put something else there. */
bool socket_is_diverted(const struct shown_socket *shown);

/* Makes libpq's descriptor give end of file. If the program diverted the number, as a forked child
 * does to spare its parent, the link itself is left alone. */
void socket_cut(const struct shown_socket *shown, int real);

void socket_close(struct shown_socket *shown);
