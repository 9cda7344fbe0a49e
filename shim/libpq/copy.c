#include "libpq/copy.h"

#include "libpq/lock.h"
#include "libpq/symbol.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>

/* The object that defines this is a libpq: every version has it, and nobody wraps it. */
#define ANCHOR "PQenv2encoding"

static const struct function {
    char name[40]; /* Not a pointer, which every process would have to relocate. */
    size_t offset;
} functions[] = {
#define X(type, name, parameters, arguments) {#name, offsetof(struct libpq, name)},
    LIBPQ_ALL_FUNCTIONS(X)
#undef X
};
#define FUNCTION_COUNT (sizeof functions / sizeof *functions)

_Thread_local const struct libpq *libpq_last_entered __attribute__((tls_model("initial-exec")));

/* Only ever appended to, and static, so that finding libpq cannot run out of memory. */
static struct libpq copies[LIBPQ_MAX_COPIES];
static atomic_int copy_count;
static process_lock append_lock;

/* For each copy, the same as the program's imports reach it: through any later preload. */
static const struct libpq *_Atomic imported_copies[LIBPQ_MAX_COPIES];

/* Final once found: it is pinned, and the global scope grows only at its end. */
static const struct libpq *_Atomic global_copy;

const struct libpq *libpq_at_index(int index)
{
    return &copies[index];
}

static const struct libpq *known_copy_at(const void *address)
{
    int count = atomic_load(&copy_count);

    for (int i = 0; i < count; i++)
        if (range_holds(copies[i].code, address))
            return &copies[i];
    return NULL;
}

/* Returns the stored equal of draft, or NULL if the table is full. */
static const struct libpq *publish(const struct libpq *draft)
{
    process_lock_take(&append_lock);
    int count = atomic_load(&copy_count);
    int i = 0;
    while (i < count && (copies[i].code.start != draft->code.start ||
                         copies[i].interposer.start != draft->interposer.start))
        i++;
    if (i == count && i < LIBPQ_MAX_COPIES) {
        copies[i] = *draft;
        copies[i].index = i;
        atomic_store(&copy_count, count + 1);
    }
    process_lock_release(&append_lock);
    return i < LIBPQ_MAX_COPIES ? &copies[i] : NULL;
}

static void *get_function(const struct libpq *pq, const struct function *function)
{
    void *address;

    memcpy(&address, (const char *)pq + function->offset, sizeof address);
    return address;
}

static void set_function(struct libpq *pq, const struct function *function, void *address)
{
    memcpy((char *)pq + function->offset, &address, sizeof address);
}

static const struct libpq *copy_of_anchor(const void *anchor)
{
    const struct libpq *known = known_copy_at(anchor);
    struct object object;

    if (known || !anchor || !object_at(anchor, &object))
        return known;

    void *handle = object_open(object.map->l_name);
    if (!handle)
        return NULL;
    /* The name leads elsewhere if the anchor lies in another namespace of dlmopen. */
    if (symbol_find(handle, ANCHOR) != anchor) {
        dlclose(handle);
        return NULL;
    }

    /* The handle stays open, which pins the library. */
    struct libpq draft = {.code = object.range, .path = object.map->l_name};
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        set_function(&draft, &functions[i], symbol_find(handle, functions[i].name));
    if (!draft.PQlibVersion)
        return NULL;
    draft.version = draft.PQlibVersion();
    return publish(&draft);
}

static const struct libpq *route_through_preloads(const struct libpq *direct)
{
    struct libpq draft = *direct;

    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        void *own = get_function(direct, &functions[i]);
        void *next = own ? symbol_find_next(functions[i].name) : NULL;
        struct object interposer;

        if (!next || next == own || !object_at(next, &interposer) ||
            range_holds(interposer.range, symbol_find(RTLD_NEXT, ANCHOR)))
            continue;
        set_function(&draft, &functions[i], next);
        if (!draft.interposer.start)
            draft.interposer = interposer.range;
    }
    const struct libpq *routed = publish(&draft);
    return routed ? routed : direct;
}

static const struct libpq *as_imported(const struct libpq *direct)
{
    if (!direct)
        return NULL;

    const struct libpq *imported = atomic_load(&imported_copies[direct->index]);
    if (!imported) {
        imported = route_through_preloads(direct);
        atomic_store(&imported_copies[direct->index], imported);
    }
    return imported;
}

const struct libpq *libpq_for_handle(void *handle)
{
    return copy_of_anchor(symbol_find(handle, ANCHOR));
}

/* Takes ownership of the handle, which may be NULL. */
static const struct libpq *imported_by(void *handle)
{
    if (!handle)
        return NULL;

    const struct libpq *pq = as_imported(libpq_for_handle(handle));
    dlclose(handle);
    return pq;
}

/* In the loader's order: the global scope, then the dependencies of the calling module. */
static const struct libpq *search_for_caller(const void *return_address)
{
    const struct libpq *pq = as_imported(libpq_for_handle(RTLD_NEXT));
    struct object caller;

    if (pq) {
        atomic_store(&global_copy, pq);
        return pq;
    }
    if (object_at(return_address, &caller))
        pq = imported_by(object_open(caller.map->l_name));
    if (!pq)
        pq = libpq_last_entered;
    if (!pq && atomic_load(&copy_count) > 0)
        pq = as_imported(&copies[0]);

    void *handle;
    for (int n = 0; !pq && object_open_nth(n, &handle); n++)
        pq = imported_by(handle);
    return pq;
}

const struct libpq *libpq_for_caller(const void *return_address)
{
    const struct libpq *pq = libpq_last_entered;

    if (pq && (is_in_pgheal(return_address) || libpq_is_calling(pq, return_address)))
        return pq;
    pq = known_copy_at(return_address);
    if (!pq)
        pq = atomic_load(&global_copy);
    if (pq)
        return pq;

    int saved_errno = errno;
    pq = search_for_caller(return_address);
    dlerror(); /* Our failed lookups are not the program's. */
    errno = saved_errno;
    return pq;
}
