#include "handle/socket.h"

#include "handle/epoll.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void remember(struct shown_socket *shown)
{
    struct stat status;
    if (fstat(shown->number, &status) == 0) {
        shown->device = status.st_dev;
        shown->inode = status.st_ino;
    }
}

static bool is_remembered(const struct shown_socket *shown, int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_dev == shown->device &&
           status.st_ino == shown->inode;
}

static int open_ended_socket(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return -1;
    close(pair[1]);
    return pair[0];
}

int socket_show(struct shown_socket *shown, int real)
{
    if (shown->number < 0) {
        shown->number = real < 0 ? open_ended_socket() : fcntl(real, F_DUPFD_CLOEXEC, 0);
        remember(shown);
    } else if (shown->was_reset) {
        /* A program that asks again after its own reset is about to register again. */
        epoll_withdraw(shown->number);
    }
    shown->was_reset = false;
    return shown->number;
}

bool socket_is_diverted(const struct shown_socket *shown)
{
    return shown->number >= 0 && !is_remembered(shown, shown->number);
}

void socket_follow(struct shown_socket *shown, int real, bool with_epoll_sets)
{
    if (socket_is_diverted(shown))
        shown->number = -1; /* no longer ours to replace */
    if (shown->number < 0 || (real >= 0 && is_remembered(shown, real)))
        return;
    int source = real < 0 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : real;
    if (source < 0)
        return;
    if (with_epoll_sets)
        epoll_replace(source, shown->number);
    else
        dup3(source, shown->number, O_CLOEXEC);
    remember(shown);
    if (real < 0)
        close(source);
}

void socket_cut(const struct shown_socket *shown, int real)
{
    if (real < 0)
        return;
    if (!socket_is_diverted(shown)) {
        shutdown(real, SHUT_RDWR);
        return;
    }
    int ended = open_ended_socket();
    if (ended >= 0) {
        dup3(ended, real, O_CLOEXEC);
        close(ended);
    }
}

void socket_close(struct shown_socket *shown)
{
    if (shown->number >= 0)
        close(shown->number);
    shown->number = -1;
}
