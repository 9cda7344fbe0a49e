/* The objects that the loader has mapped: the program, its libraries and pgheal itself. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uintptr_t start;
    uintptr_t end;
};

struct object {
    const struct link_map *map;
    struct address_range range;
    const ElfW(Phdr) * segments;
    int segment_count;
};

static inline bool range_holds(struct address_range range, const void *address)
{
    return (uintptr_t)address - range.start < range.end - range.start;
}

/* The linker's bounds for our own code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static inline bool is_in_pgheal(const void *address)
{
    return range_holds((struct address_range){(uintptr_t)__ehdr_start, (uintptr_t)__etext},
                       address);
}

/* False if no object holds the address. */
bool object_at(const void *address, struct object *object);

/* Makes the object's imports writable until object_reseal, unless it returns false. In between,
 * a lock is held: call neither the loader nor malloc. */
bool object_unseal(const struct object *object);
void object_reseal(const struct object *object);

/* Whether the address lies in a segment that was writable when it was loaded. */
bool object_holds_as_data(const struct object *object, const void *address);

bool object_is_program(const struct object *object);

/* A handle to dlclose, or NULL if no library of that name is loaded. */
void *object_open(const char *name);

/* The same for the loader's nth object, in *handle. False once past the last. */
bool object_open_nth(int n, void **handle);
