#include "handle/epoll.h"

#include "base/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

struct registration {
    int set;
    struct epoll_event event;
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

static bool is_epoll_set(DIR *descriptors, const char *name)
{
    static const char expected[] = "anon_inode:[eventpoll]";
    char target[sizeof expected];
    return readlinkat(dirfd(descriptors), name, target, sizeof target) == sizeof expected - 1 &&
           memcmp(target, expected, sizeof expected - 1) == 0;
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

static bool find_next(DIR *descriptors, int descriptor, struct registration *found)
{
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        found->set = (int)strtol(entry->d_name, NULL, 10);
        if (!registry_find(&own_sets, key_of(found->set)) &&
            is_epoll_set(descriptors, entry->d_name) &&
            find_entry(found->set, descriptor, &found->event))
            return true;
    }
    return false;
}

static bool withdraw_next(DIR *descriptors, int descriptor, struct registration *found)
{
    while (find_next(descriptors, descriptor, found))
        if (epoll_ctl(found->set, EPOLL_CTL_DEL, descriptor, NULL) == 0)
            return true;
    return false;
}

bool epoll_watches(int descriptor)
{
    DIR *descriptors = opendir("/proc/self/fd");
    bool is_watched = find_next(descriptors, descriptor, &(struct registration){0});
    if (descriptors)
        closedir(descriptors);
    return is_watched;
}

/* The registrations wait on the stack, since one that was lost would leave its waiter asleep. */
static void replace_in_remaining_sets(DIR *descriptors, int source, int descriptor)
{
    struct registration found;
    if (withdraw_next(descriptors, descriptor, &found)) {
        replace_in_remaining_sets(descriptors, source, descriptor);
        epoll_ctl(found.set, EPOLL_CTL_ADD, descriptor, &found.event);
    } else {
        dup3(source, descriptor, O_CLOEXEC);
    }
}

void epoll_replace(int source, int descriptor)
{
    DIR *descriptors = opendir("/proc/self/fd");
    replace_in_remaining_sets(descriptors, source, descriptor);
    if (descriptors)
        closedir(descriptors);
}
