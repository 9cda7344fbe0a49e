#include "libpq/import.h"

#include "libpq/symbol.h"

#include <string.h>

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

RUNS_EARLY bool import_name_fits_libpq(const char *name)
{
    return (name[0] == 'P' && name[1] == 'Q') ||
           (name[0] == 'l' && name[1] == 'o' && name[2] == '_');
}

static bool is_wanted(const char *name, const char *wanted)
{
    return wanted ? strcmp(name, wanted) == 0 : import_name_fits_libpq(name);
}

bool import_next_named(const struct object *object, const char *wanted, size_t *position,
                       struct import *import)
{
    const struct link_map *map = object->map;
    const char *strings = dynamic_table(map, DT_STRTAB);
    const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
    const ElfW(Rela) *calls = dynamic_table(map, DT_JMPREL);
    const ElfW(Rela) *pointers = dynamic_table(map, DT_RELA);
    size_t call_count = dynamic_value(map, DT_PLTRELSZ) / sizeof *calls;
    size_t pointer_count = dynamic_value(map, DT_RELASZ) / sizeof *pointers;

    while (*position < call_count + pointer_count) {
        size_t i = (*position)++;
        const ElfW(Rela) *relocation = i < call_count ? &calls[i] : &pointers[i - call_count];
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        const char *name = strings + symbol->st_name;
        void **slot = (void **)(map->l_addr + relocation->r_offset);

        if (symbol->st_shndx == SHN_UNDEF && is_wanted(name, wanted) &&
            object_holds_as_data(object, slot)) {
            void *bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
            bool is_lazy = i < call_count && range_holds(object->range, bound);
            *import = (struct import){name, slot, bound, is_lazy};
            return true;
        }
    }
    return false;
}

bool import_next(const struct object *object, size_t *position, struct import *import)
{
    return import_next_named(object, NULL, position, import);
}

void import_bind(const struct import *import, void *address)
{
    __atomic_store_n(import->slot, address, __ATOMIC_RELEASE);
}

const char *import_next_library(const struct object *object, size_t *position)
{
    const char *strings = dynamic_table(object->map, DT_STRTAB);

    while (object->map->l_ld[*position].d_tag != DT_NULL) {
        const ElfW(Dyn) *entry = &object->map->l_ld[(*position)++];
        if (entry->d_tag == DT_NEEDED)
            return strings + entry->d_un.d_val;
    }
    return NULL;
}
