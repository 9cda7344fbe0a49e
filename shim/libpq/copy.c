#include "libpq/copy.h"

#include "libpq/import.h"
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

/* What the program's own code reaches, once it has asked. Neither is ever unloaded. */
static const struct libpq *_Atomic program_copy;
static _Atomic uintptr_t program_start;
static _Atomic uintptr_t program_end;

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
static const struct libpq *copy_behind(void *handle)
{
    if (!handle)
        return NULL;

    const struct libpq *pq = libpq_for_handle(handle);
    dlclose(handle);
    return pq;
}

const struct libpq *libpq_needed_by(const struct object *module)
{
    return copy_behind(object_open(module->map->l_name));
}

static bool is_bound_to(const struct object *module, const struct libpq *pq)
{
    struct import import;

    for (size_t position = 0; import_next(module, &position, &import);)
        if (range_holds(pq->code, import.bound))
            return true;
    return false;
}

/* The global scope comes before a module's own dependencies, but a module may have been bound
 * before that scope had a libpq. The functions that we do not wrap, such as PQclear, show it. */
static const struct libpq *copy_for_object(const struct object *caller)
{
    const struct libpq *global = libpq_for_handle(RTLD_NEXT);
    const struct libpq *own = libpq_needed_by(caller);

    return as_imported(!global || (own && is_bound_to(caller, own)) ? own : global);
}

static const struct libpq *any_copy(void)
{
    const struct libpq *pq = libpq_for_handle(RTLD_NEXT);
    void *handle;

    if (!pq && libpq_last_entered)
        return libpq_last_entered;
    if (!pq && atomic_load(&copy_count) > 0)
        pq = &copies[0];
    for (int n = 0; !pq && object_open_nth(n, &handle); n++)
        pq = copy_behind(handle);
    return as_imported(pq);
}

static const struct libpq *search_for_caller(const void *return_address)
{
    struct object caller;
    const struct libpq *pq = object_at(return_address, &caller) ? copy_for_object(&caller) : NULL;

    if (pq && object_is_program(&caller)) {
        atomic_store(&program_start, caller.range.start);
        atomic_store(&program_end, caller.range.end);
        atomic_store(&program_copy, pq);
    }
    return pq ? pq : any_copy();
}

const struct libpq *libpq_for_caller(const void *return_address)
{
    const struct libpq *pq = libpq_last_entered;

    if (pq && (is_in_pgheal(return_address) || libpq_is_calling(pq, return_address)))
        return pq;
    pq = atomic_load(&program_copy);
    if (pq && range_holds((struct address_range){program_start, program_end}, return_address))
        return pq;
    pq = known_copy_at(return_address);
    if (pq)
        return pq;

    int saved_errno = errno;
    pq = search_for_caller(return_address);
    dlerror(); /* Our failed lookups are not the program's. */
    errno = saved_errno;
    return pq;
}
