/* The number that PQsocket gives out. It starts as libpq's own, so a healthy connection takes no
 * descriptor of pgheal's. When libpq closes that socket, pgheal keeps the number, and puts behind
 * it whatever the program should wait for next. */
#pragma once

#include "base/wait.h"
#include "libpq/copy.h"

#include <stdatomic.h>
#include <sys/types.h>

enum descriptor_owner {
    DESCRIPTOR_UNSEEN, /* the program has not asked for it */
    DESCRIPTOR_LIBPQS,
    DESCRIPTOR_OURS,
};

struct descriptor {
    enum descriptor_owner owner;
    int number;
    dev_t device;
    ino_t inode;    /* of what should be behind the number */
    int timer;      /* -1, or the number is an epoll set that holds this timer */
    int parked;     /* libpq's socket, while the set has taken its number; or -1 */
    int real;       /* libpq's socket, while the number is a copy of it; or -1 */
    unsigned looks; /* by descriptor_pin */
};

/* Lets pgheal keep the numbers of this copy of libpq. */
void descriptor_setup(const struct libpq *pq);

void descriptor_init(struct descriptor *descriptor);

/* real is libpq's socket, or -1 during a loss that the program has not been told of. */
int descriptor_show(struct descriptor *descriptor, int real);

/* Whether the program has a copy of the number, or an epoll set that watches it. */
bool descriptor_is_held(const struct descriptor *descriptor);

/* libpq may change the number during a polled connect or reset. With one address it never does, so
 * many programs register or copy it only once. This takes such a number, which is libpq's or else
 * the caller's, and returns whether it did. It looks at the first polls only, since that is slow.
 */
bool descriptor_pin(struct descriptor *descriptor, int number, bool is_libpqs);

/* A copy of the number, if one can be spared, or else -1. */
int descriptor_spare_copy(int number);

/* -1 if the program has not asked. */
static inline int descriptor_number(const struct descriptor *descriptor)
{
    return descriptor->owner == DESCRIPTOR_UNSEEN ? -1 : descriptor->number;
}

/* Makes the number readable when the wait is over. False if there is no descriptor for that. */
bool descriptor_wait(struct descriptor *descriptor, struct wait wait);

/* Puts libpq's socket back behind the number after such a wait. */
void descriptor_resume(struct descriptor *descriptor, int real);

/* Puts something behind it that is never readable, since a dead socket keeps a loop spinning. */
void descriptor_silence(struct descriptor *descriptor);

/* Whether the program has closed the number or put something else there. */
bool descriptor_is_diverted(const struct descriptor *descriptor);

/* A heal leaves a connection with two descriptors. Whether the program can do without one. */
bool descriptor_can_be_spared(void);

/* While this is on, libpq's new sockets in this thread leave the numbers that select can use. */
void descriptor_lift_sockets(bool is_on);

/* Makes libpq's descriptor give end of file, with no effect on the link behind it. */
void descriptor_detach(struct descriptor *descriptor, int real);

/* The program can no longer count on the number. */
void descriptor_release(struct descriptor *descriptor);
