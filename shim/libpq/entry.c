#include "libpq/entry.h"

#include "libpq/import.h"

#include <stddef.h>
#include <string.h>

/* clang-format off */
#define EACH_INDEX(F, ...) \
    F(0, __VA_ARGS__) F(1, __VA_ARGS__) F(2, __VA_ARGS__) F(3, __VA_ARGS__) \
    F(4, __VA_ARGS__) F(5, __VA_ARGS__) F(6, __VA_ARGS__) F(7, __VA_ARGS__) \
    F(8, __VA_ARGS__) F(9, __VA_ARGS__) F(10, __VA_ARGS__) F(11, __VA_ARGS__) \
    F(12, __VA_ARGS__) F(13, __VA_ARGS__) F(14, __VA_ARGS__) F(15, __VA_ARGS__)
/* clang-format on */
_Static_assert(LIBPQ_MAX_COPIES == 16, "EACH_INDEX must count every copy");

/* A connection remembers its copy, so only the connect functions need an entry for each. The
 * wrapper sees a return address in this section, and takes the copy that was entered last. */
#define DEFINE_ENTRY(index, type, name, parameters, arguments)                                     \
    __attribute__((section("pgheal_entries"))) static type name##_##index parameters               \
    {                                                                                              \
        libpq_enter(libpq_at_index(index));                                                        \
        return name arguments;                                                                     \
    }
#define X(type, name, parameters, arguments)                                                       \
    EACH_INDEX(DEFINE_ENTRY, type, name, parameters, arguments)
LIBPQ_CONNECT_FUNCTIONS(X)
#undef X

/* These are code and not tables of pointers, which every process would have to relocate. */

#define ENTRY_CASE(index, function)                                                                \
    case index:                                                                                    \
        return (void *)function##_##index;

static void *connect_entry(int index, const char *wanted)
{
#define X(type, name, parameters, arguments)                                                       \
    if (strcmp(wanted, #name) == 0) {                                                              \
        switch (index) {                                                                           \
            EACH_INDEX(ENTRY_CASE, name)                                                           \
        }                                                                                          \
    }
    LIBPQ_CONNECT_FUNCTIONS(X)
#undef X
    return NULL;
}

struct wrapper {
    void *address;
    size_t target_offset;
};

static struct wrapper find_wrapper(const char *wanted)
{
    if (!import_name_fits_libpq(wanted))
        return (struct wrapper){0};
#define X(type, name, parameters, arguments)                                                       \
    if (strcmp(wanted, #name) == 0)                                                                \
        return (struct wrapper){(void *)(name), offsetof(struct libpq, name)};
    LIBPQ_WRAPPED_FUNCTIONS(X)
#undef X
    return (struct wrapper){0};
}

bool entry_exists(const char *name)
{
    return find_wrapper(name).address != NULL;
}

void *entry_target(const struct libpq *pq, const char *name)
{
    struct wrapper wrapper = find_wrapper(name);
    void *target = NULL;

    if (wrapper.address)
        memcpy(&target, (const char *)pq + wrapper.target_offset, sizeof target);
    return target;
}

void *entry_for(const struct libpq *pq, const char *name)
{
    if (!entry_target(pq, name))
        return NULL;

    void *entry = connect_entry(pq->index, name);
    return entry ? entry : find_wrapper(name).address;
}
