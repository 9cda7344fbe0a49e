#include "handle/epoll.h"

#include "base/registry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

struct registration {
    int set;
    struct epoll_event event;
};

struct scan {
    DIR *descriptors;
    int unwatched; /* is in no set, which only a set will say */
};

static struct registry own_sets;

static const void *key_of(int set)
{
    return (const void *)((uintptr_t)set + 1);
}

void epoll_note_own(int set, bool is_own)
{
    if (is_own)
        registry_add(&own_sets, key_of(set), &own_sets);
    else
        registry_remove(&own_sets, key_of(set));
}

static struct scan scan_open(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    return (struct scan){descriptors, eventfd(0, EFD_CLOEXEC)};
}

static void scan_close(struct scan scan)
{
    if (scan.descriptors)
        closedir(scan.descriptors);
    if (scan.unwatched >= 0)
        close(scan.unwatched);
}

/* Each heal of a crowd asks this of every descriptor, and readlink would take seven times as long.
 * Another thread may be closing the descriptor. That does no harm, but libc's wrapper would have
 * ThreadSanitizer report it. */
static bool is_epoll_set(struct scan scan, int number)
{
    return syscall(SYS_epoll_ctl, number, EPOLL_CTL_DEL, scan.unwatched, NULL) != 0 &&
           errno == ENOENT;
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

static bool find_next(struct scan scan, int descriptor, struct registration *found)
{
    for (const struct dirent *entry; scan.descriptors && (entry = readdir(scan.descriptors));) {
        found->set = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && !registry_find(&own_sets, key_of(found->set)) &&
            is_epoll_set(scan, found->set) && find_entry(found->set, descriptor, &found->event))
            return true;
    }
    return false;
}

static bool withdraw_next(struct scan scan, int descriptor, struct registration *found)
{
    while (find_next(scan, descriptor, found))
        if (epoll_ctl(found->set, EPOLL_CTL_DEL, descriptor, NULL) == 0)
            return true;
    return false;
}

bool epoll_watches(int descriptor)
{
    struct scan scan = scan_open();
    bool is_watched = find_next(scan, descriptor, &(struct registration){0});
    scan_close(scan);
    return is_watched;
}

/* The registrations wait on the stack, since one that was lost would leave its waiter asleep. */
static void replace_in_remaining_sets(struct scan scan, int source, int descriptor)
{
    struct registration found;
    if (withdraw_next(scan, descriptor, &found)) {
        replace_in_remaining_sets(scan, source, descriptor);
        epoll_ctl(found.set, EPOLL_CTL_ADD, descriptor, &found.event);
    } else {
        dup3(source, descriptor, O_CLOEXEC);
    }
}

void epoll_replace(int source, int descriptor)
{
    struct scan scan = scan_open();
    replace_in_remaining_sets(scan, source, descriptor);
    scan_close(scan);
}
