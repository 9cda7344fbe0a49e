#include "handle/holders.h"

#include "base/registry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SO_COOKIE
#define SO_COOKIE 57
#endif

enum holder {
    HOLDER_NONE,
    HOLDER_SET, /* which may watch the file */
    HOLDER_COPY,
};

struct registration {
    int set;
    struct epoll_event event;
};

struct scan {
    struct held held;
    DIR *descriptors;
    int unwatched; /* is in no set, which only a set will say */
    uint64_t cookie;
    ino_t inode; /* 0 if the file is no socket */
    bool met_copy;
};

static struct registry own_sets;

static const void *key_of(int set)
{
    return (const void *)((uintptr_t)set + 1);
}

void holders_note_own_set(int set, bool is_own)
{
    if (is_own)
        registry_add(&own_sets, key_of(set), &own_sets);
    else
        registry_remove(&own_sets, key_of(set));
}

/* Each heal of a crowd asks these of every descriptor. readlink would take seven times as long,
 * and fstat may wait for a file system. Another thread may be closing the descriptor. That does no
 * harm, but libc's wrappers would have ThreadSanitizer report it. */
static bool is_socket(int number, uint64_t *cookie)
{
    socklen_t size = sizeof *cookie;
    *cookie = 0; /* as it stays before Linux 4.12 */
    return syscall(SYS_getsockopt, number, SOL_SOCKET, SO_COOKIE, cookie, &size) == 0 ||
           errno == ENOPROTOOPT;
}

static bool is_epoll_set(const struct scan *scan, int number)
{
    return syscall(SYS_epoll_ctl, number, EPOLL_CTL_DEL, scan->unwatched, NULL) != 0 &&
           errno == ENOENT;
}

/* All sets have one inode, but only one has the timer. */
static bool has_timer(int set, int timer)
{
    struct epoll_event unchanged = {.events = EPOLLIN};
    return timer >= 0 && syscall(SYS_epoll_ctl, set, EPOLL_CTL_MOD, timer, &unchanged) == 0;
}

static ino_t inode_of(int number)
{
    struct stat status;
    return fstat(number, &status) == 0 ? status.st_ino : 0;
}

static struct scan scan_open(struct held held)
{
    struct scan scan = {held, .descriptors = opendir("/proc/self/fd")};
    scan.unwatched = eventfd(0, EFD_CLOEXEC);
    scan.inode = is_socket(held.number, &scan.cookie) ? inode_of(held.number) : 0;
    return scan;
}

static void scan_close(const struct scan *scan)
{
    if (scan->descriptors)
        closedir(scan->descriptors);
    if (scan->unwatched >= 0)
        close(scan->unwatched);
}

static void scan_rewind(const struct scan *scan)
{
    if (scan->descriptors)
        rewinddir(scan->descriptors);
}

/* In rising order, and -1 after the last. */
static int scan_next(const struct scan *scan)
{
    for (const struct dirent *entry; scan->descriptors && (entry = readdir(scan->descriptors));)
        if (*entry->d_name != '.')
            return (int)strtol(entry->d_name, NULL, 10);
    return -1;
}

static enum holder holder_at(const struct scan *scan, int number)
{
    const struct held *held = &scan->held;
    uint64_t cookie;
    if (number == held->number || number == held->own_copy ||
        registry_find(&own_sets, key_of(number)))
        return HOLDER_NONE;
    if (scan->inode && is_socket(number, &cookie))
        return cookie == scan->cookie && inode_of(number) == scan->inode ? HOLDER_COPY
                                                                         : HOLDER_NONE;
    if (!is_epoll_set(scan, number))
        return HOLDER_NONE;
    return has_timer(number, held->timer) ? HOLDER_COPY : HOLDER_SET;
}

static unsigned long long field(const char *line, const char *name, int base)
{
    const char *found = strstr(line, name);
    return found ? strtoull(found + strlen(name), NULL, base) : 0;
}

static bool find_entry(int set, int descriptor, struct epoll_event *event)
{
    char line[256];
    (void)snprintf(line, sizeof line, "/proc/self/fdinfo/%d", set);
    FILE *entries = fopen(line, "re");
    bool found = false;
    while (entries && !found && fgets(line, sizeof line, entries))
        found = strstr(line, "tfd:") && field(line, "tfd:", 10) == (unsigned)descriptor;
    if (entries)
        (void)fclose(entries);
    *event = (struct epoll_event){(uint32_t)field(line, "events:", 16),
                                  {.u64 = field(line, "data:", 16)}};
    return found;
}

static bool find_registration(struct scan *scan, int descriptor, struct registration *found)
{
    while ((found->set = scan_next(scan)) >= 0) {
        enum holder holder = holder_at(scan, found->set);
        scan->met_copy |= holder == HOLDER_COPY;
        if (holder == HOLDER_SET && find_entry(found->set, descriptor, &found->event))
            return true;
    }
    return false;
}

bool holders_exist(struct held held)
{
    struct scan scan = scan_open(held);
    bool is_watched = find_registration(&scan, held.number, &(struct registration){0});
    scan_close(&scan);
    return is_watched || scan.met_copy;
}

static bool withdraw_next(struct scan *scan, int descriptor, struct registration *found)
{
    while (find_registration(scan, descriptor, found))
        if (epoll_ctl(found->set, EPOLL_CTL_DEL, descriptor, NULL) == 0)
            return true;
    return false;
}

/* The registrations wait on the stack, since one that was lost would leave its waiter asleep.
 * A copy is looked at again last, since the search takes time. */
static void replace_in_remaining_sets(struct scan *scan, int source, int descriptor)
{
    struct registration found;
    if (withdraw_next(scan, descriptor, &found)) {
        replace_in_remaining_sets(scan, source, descriptor);
        epoll_ctl(found.set, EPOLL_CTL_ADD, descriptor, &found.event);
    } else if (descriptor == scan->held.number || holder_at(scan, descriptor) == HOLDER_COPY) {
        dup3(source, descriptor, fcntl(descriptor, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    }
}

static int copy_above(const struct scan *scan, int least)
{
    int number;
    scan_rewind(scan);
    do
        number = scan_next(scan);
    while (number >= 0 && (number <= least || holder_at(scan, number) != HOLDER_COPY));
    return number;
}

void holders_replace(struct held held, int source)
{
    struct scan scan = scan_open(held);
    replace_in_remaining_sets(&scan, source, held.number);
    for (int copy = -1; scan.met_copy && (copy = copy_above(&scan, copy)) >= 0;) {
        scan_rewind(&scan);
        replace_in_remaining_sets(&scan, source, copy);
    }
    scan_close(&scan);
}
