#include "libpq/object.h"

#include "libc/musl.h"
#include "libpq/lock.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Without it, one thread could seal the pages while another writes. */
static process_lock seal_lock;

/* Weak, because musl lacks it. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
int dladdr1(const void *address, Dl_info *info, void **extra, int flags) __attribute__((weak));

/* Not by dl_iterate_phdr, whose lock stays held in a child that was forked at a bad moment. */
static const struct link_map *map_at(const void *address, Dl_info *info)
{
    if (!libc_is_musl()) {
        void *map;
        return dladdr1(address, info, &map, RTLD_DL_LINKMAP) ? map : NULL;
    }
    if (!dladdr(address, info))
        return NULL;

    const struct link_map *map = musl_program();
    while (map && map->l_name != info->dli_fname)
        map = map->l_next;
    return map;
}

bool object_at(const void *address, struct object *object)
{
    Dl_info info;
    const struct link_map *map = map_at(address, &info);

    if (!map)
        return false;

    const ElfW(Ehdr) *header = info.dli_fbase;
    *object = (struct object){
        .map = map,
        .range = {(uintptr_t)header, (uintptr_t)header},
        .segments = (const ElfW(Phdr) *)((uintptr_t)header + header->e_phoff),
        .segment_count = header->e_phnum,
    };
    /* ELF lists the loadable segments in ascending order. */
    for (int i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD)
            object->range.end = object->map->l_addr + segment->p_vaddr + segment->p_memsz;
    }
    return true;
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

static bool protect_sealed_pages(const struct object *object, int protection)
{
    struct address_range sealed = sealed_pages(object);

    return mprotect((void *)sealed.start, sealed.end - sealed.start, protection) == 0;
}

bool object_unseal(const struct object *object)
{
    process_lock_take(&seal_lock);
    if (protect_sealed_pages(object, PROT_READ | PROT_WRITE))
        return true;
    process_lock_release(&seal_lock);
    return false;
}

void object_reseal(const struct object *object)
{
    protect_sealed_pages(object, PROT_READ);
    process_lock_release(&seal_lock);
}

bool object_holds_as_data(const struct object *object, const void *address)
{
    for (int i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD && range_holds(segment_range(object, segment), address))
            return segment->p_flags & PF_W;
    }
    return false;
}

bool object_is_program(const struct object *object)
{
    return libc_is_musl() ? object->map == musl_program() : !object->map->l_name[0];
}

/* musl's dlopen would look for the file again, which may have been replaced since. */
void *object_open(const char *name)
{
    if (!name[0])
        return NULL;
    return libc_is_musl() ? musl_library(name) : dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
}

struct name_search {
    int to_skip;
    char name[PATH_MAX];
};

static int copy_nth_name(struct dl_phdr_info *info, size_t size, void *data)
{
    struct name_search *search = data;

    (void)size;
    if (search->to_skip-- > 0)
        return 0;
    snprintf(search->name, sizeof search->name, "%s", info->dlpi_name);
    return 1;
}

/* A dlopen inside the callback would take the loader's two locks in the wrong order. */
bool object_open_nth(int n, void **handle)
{
    struct name_search search = {.to_skip = n};

    if (!dl_iterate_phdr(copy_nth_name, &search))
        return false;
    *handle = object_open(search.name);
    return true;
}
