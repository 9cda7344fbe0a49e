#include "libpq/rebind.h"

#include "libpq/entry.h"
#include "libpq/import.h"
#include "libpq/symbol.h"

#include <dlfcn.h>

/* How many libraries may lie between a module and libpq. It also ends a cycle among them. */
#define MAX_DEPTH 4

struct module {
    struct object object;
    const struct libpq *pq;
};

/* Finds the next import that does not lead to pgheal yet, but could. *position starts at 0. */
static bool next_import(const struct module *module, size_t *position, struct import *import)
{
    while (import_next(&module->object, position, import)) {
        void *target = entry_target(module->pq, import->name);
        if (target && (import->is_lazy || import->bound == target))
            return true;
    }
    return false;
}

/* Nothing tells whether a lazy slot will bind deeply or to the global scope, so it is taken only
 * if both would end at the same function. */
static bool has_one_meaning(const struct module *module, const struct import *import)
{
    if (!import->is_lazy)
        return true;

    void *next = symbol_find_next(import->name);
    return is_in_pgheal(symbol_find(RTLD_DEFAULT, import->name)) &&
           (!next || next == entry_target(module->pq, import->name));
}

/* All or none: a connection that we heal must never reach libpq behind our back. */
static bool should_rebind(const struct module *module)
{
    struct import import;
    bool has_imports = false;

    for (size_t position = 0; next_import(module, &position, &import); has_imports = true)
        if (!has_one_meaning(module, &import))
            return false;
    return has_imports;
}

static void rebind_imports(const struct module *module)
{
    struct import import;

    if (!object_unseal(&module->object))
        return;
    for (size_t position = 0; next_import(module, &position, &import);)
        import_bind(&import, entry_for(module->pq, import.name));
    object_reseal(&module->object);
}

static void rebind_tree(void *handle, int depth)
{
    struct module module = {.pq = libpq_for_handle(handle)};
    struct link_map *map;

    /* The program itself never binds deeply, and libpq's calls to itself need no wrapper. */
    if (!module.pq || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0 || !map->l_name[0] ||
        range_holds(module.pq->code, map->l_ld) || !object_at(map->l_ld, &module.object))
        return;

    if (should_rebind(&module))
        rebind_imports(&module);

    const char *name;
    size_t position = 0;
    while (depth < MAX_DEPTH && (name = import_next_library(&module.object, &position))) {
        void *needed = object_open(name);
        if (needed) {
            rebind_tree(needed, depth + 1);
            dlclose(needed);
        }
    }
}

void rebind_module(void *handle)
{
    /* musl ignores RTLD_DEEPBIND. */
    if (!libc_is_musl())
        rebind_tree(handle, 0);
}
