#include "libpq/rebind.h"

#include "libpq/entry.h"
#include "libpq/lock.h"
#include "libpq/symbol.h"

#include <dlfcn.h>
#include <sys/mman.h>

/* How many libraries may lie between a module and libpq. It also ends a cycle among them. */
#define MAX_DEPTH 4

struct module {
    struct object object;
    const struct libpq *pq;
    const char *strings;
    const ElfW(Sym) * symbols;
};

/* A place where a module keeps the address of a function that we wrap. */
struct import {
    const char *name;
    void **slot;
    bool is_lazy;
};

static process_lock write_lock;

static uintptr_t dynamic_value(const struct link_map *map, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader makes these addresses absolute, unless the dynamic section is read-only. */
static const void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_value(map, tag);

    return (const void *)(address && address < map->l_addr ? address + map->l_addr : address);
}

static struct address_range segment_range(const struct object *object, const ElfW(Phdr) * segment)
{
    uintptr_t start = object->map->l_addr + segment->p_vaddr;

    return (struct address_range){start, start + segment->p_memsz};
}

/* The pages that the loader made read-only after binding, rounded as it rounds them. */
static struct address_range sealed_pages(const struct object *object)
{
    uintptr_t page_mask = ~((uintptr_t)sysconf(_SC_PAGESIZE) - 1);

    for (int i = 0; i < object->segment_count; i++) {
        if (object->segments[i].p_type == PT_GNU_RELRO) {
            struct address_range range = segment_range(object, &object->segments[i]);
            return (struct address_range){range.start & page_mask, range.end & page_mask};
        }
    }
    return (struct address_range){0};
}

static bool is_data(const struct object *object, const void *address)
{
    for (int i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD && range_holds(segment_range(object, segment), address))
            return segment->p_flags & PF_W;
    }
    return false;
}

/* Finds the next import that does not lead to pgheal yet, but could. *position starts at 0. */
static bool next_import(const struct module *module, size_t *position, struct import *import)
{
    const struct link_map *map = module->object.map;
    const ElfW(Rela) *calls = dynamic_table(map, DT_JMPREL);
    const ElfW(Rela) *pointers = dynamic_table(map, DT_RELA);
    size_t call_count = dynamic_value(map, DT_PLTRELSZ) / sizeof *calls;
    size_t pointer_count = dynamic_value(map, DT_RELASZ) / sizeof *pointers;

    while (*position < call_count + pointer_count) {
        size_t i = (*position)++;
        const ElfW(Rela) *relocation = i < call_count ? &calls[i] : &pointers[i - call_count];
        const ElfW(Sym) *symbol = &module->symbols[ELF64_R_SYM(relocation->r_info)];
        const char *name = module->strings + symbol->st_name;
        void *target = symbol->st_shndx == SHN_UNDEF ? entry_target(module->pq, name) : NULL;
        void **slot = (void **)(map->l_addr + relocation->r_offset);

        if (!target || !is_data(&module->object, slot))
            continue;
        /* Until its first call, a lazy slot leads to a stub in the module itself. */
        void *bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
        bool is_lazy = i < call_count && range_holds(module->object.range, bound);
        if (is_lazy || bound == target) {
            *import = (struct import){name, slot, is_lazy};
            return true;
        }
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
    struct address_range sealed = sealed_pages(&module->object);
    size_t size = sealed.end - sealed.start;
    struct import import;

    /* Or another thread could seal the pages while this one writes. */
    process_lock_take(&write_lock);
    if (mprotect((void *)sealed.start, size, PROT_READ | PROT_WRITE) == 0) {
        for (size_t position = 0; next_import(module, &position, &import);)
            __atomic_store_n(import.slot, entry_for(module->pq, import.name), __ATOMIC_RELEASE);
        mprotect((void *)sealed.start, size, PROT_READ);
    }
    process_lock_release(&write_lock);
}

static void rebind_tree(void *handle, int depth)
{
    struct module module = {.pq = libpq_for_handle(handle)};
    struct link_map *map;

    /* The program itself never binds deeply, and libpq's calls to itself need no wrapper. */
    if (!module.pq || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0 || !map->l_name[0] ||
        range_holds(module.pq->code, map->l_ld) || !object_at(map->l_ld, &module.object))
        return;

    module.strings = dynamic_table(map, DT_STRTAB);
    module.symbols = dynamic_table(map, DT_SYMTAB);
    if (should_rebind(&module))
        rebind_imports(&module);

    for (const ElfW(Dyn) *entry = map->l_ld; depth < MAX_DEPTH && entry->d_tag != DT_NULL;
         entry++) {
        void *needed =
            entry->d_tag == DT_NEEDED ? object_open(module.strings + entry->d_un.d_val) : NULL;
        if (needed) {
            rebind_tree(needed, depth + 1);
            dlclose(needed);
        }
    }
}

void rebind_module(void *handle)
{
    rebind_tree(handle, 0);
}
