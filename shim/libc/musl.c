#include "libc/musl.h"

#include <string.h>

RUNS_EARLY struct link_map *musl_program(void)
{
    return _dl_debug_addr->r_map;
}

struct link_map *musl_library(const char *name)
{
    struct link_map *map = musl_program()->l_next;

    while (map && strcmp(map->l_name, name) != 0)
        map = map->l_next;
    return map;
}

/* musl never makes the addresses in a dynamic section absolute. */
RUNS_EARLY static const void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = map->l_ld;

    while (entry->d_tag != tag)
        entry++;
    return (const void *)(map->l_addr + entry->d_un.d_ptr);
}

/* Not by strcmp, which a sanitizer wraps, and looks up with dlsym. */
RUNS_EARLY static bool is_same_name(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return *one == *other;
}

RUNS_EARLY void *musl_function(const char *name)
{
    const struct link_map *map = musl_program();
    while (map->l_addr != _dl_debug_addr->r_ldbase)
        map = map->l_next;

    const char *names = dynamic_table(map, DT_STRTAB);
    const ElfW(Sym) *symbol = dynamic_table(map, DT_SYMTAB);
    while (!is_same_name(names + symbol->st_name, name))
        symbol++;
    return (void *)(map->l_addr + symbol->st_value);
}
