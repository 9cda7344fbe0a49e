#include "handle/timed_socket.h"

#include "base/alarm.h"
#include "handle/descriptor.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <unistd.h>

/* Leaves the last numbers that select can use to the program. */
enum {
    HIGHEST_NUMBER = FD_SETSIZE / 4 * 3
};

static bool watch(int set, int descriptor)
{
    return epoll_ctl(set, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

int timed_socket_open(struct timed_socket *timed, struct wait wait)
{
    if ((wait.events & POLLOUT) || !wait.deadline || !descriptor_can_be_spared())
        return wait.fd;
    /* A program that takes only sockets looks at libpq's each time the alarm goes off. */
    bool is_alone = alarm_is_socket();
    int set = is_alone ? -1 : epoll_create1(EPOLL_CLOEXEC);
    *timed = (struct timed_socket){true, set, alarm_open(wait.deadline)};
    int number = is_alone ? timed->alarm : set;
    if (number >= 0 && (number < HIGHEST_NUMBER || wait.fd >= FD_SETSIZE) &&
        (is_alone || (watch(set, timed->alarm) && watch(set, wait.fd))))
        return number;
    timed_socket_close(timed);
    return wait.fd;
}

void timed_socket_close(struct timed_socket *timed)
{
    if (timed->is_open && timed->set >= 0)
        close(timed->set);
    if (timed->is_open && timed->alarm >= 0)
        close(timed->alarm);
    timed->is_open = false;
}
