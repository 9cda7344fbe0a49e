/* Tells a process that it is a forked child, and that another has spoken on a link that it has. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How many forks lie behind this process. */
extern unsigned process_forks;

/* Counts the requests that forked children send on one link. */
struct link_use {
    atomic_uint *count; /* shared by all of the family, and now and then with another link */
    unsigned known;     /* what it would be had no other process sent any */
};

/* For a link that this process has opened. key tells it from others. False without memory. */
bool link_use_init(struct link_use *use, uint64_t key);

/* For a child that sends a request on a link that it has inherited. */
static inline void link_use_note(struct link_use *use)
{
    if (use->count) {
        ++*use->count;
        use->known++;
    }
}

static inline bool link_use_is_foreign(const struct link_use *use)
{
    return use->count && *use->count != use->known;
}
