#include "libpq/symbol.h"

#include "libpq/object.h"

#include <dlfcn.h>
#include <stddef.h>

/* The oldest version of dlsym, which every later glibc keeps, in libdl or in libc. */
#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#else
#error "pgheal supports x86-64 and arm64"
#endif

/* Weak, because musl lacks it. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void *dlvsym(void *handle, const char *name, const char *version) __attribute__((weak));

/* By this name one copy of pgheal knows another. */
__attribute__((visibility("default"))) const char pgheal_marker = 0;
extern const char own_marker __attribute__((alias("pgheal_marker"), visibility("hidden")));

/* Asking glibc by version passes over every wrapper. The lookup cannot fail, so it formats no error
 * and does not call a malloc that may itself be waiting for dlsym. */
RUNS_EARLY static dlsym_function *libc_dlsym(void)
{
    static dlsym_function *known;
    dlsym_function *found = __atomic_load_n(&known, __ATOMIC_RELAXED);

    if (!found) {
        found = (dlsym_function *)(libc_is_musl() ? musl_function("dlsym")
                                                  : dlvsym(RTLD_DEFAULT, "dlsym", DLSYM_VERSION));
        __atomic_store_n(&known, found, __ATOMIC_RELAXED);
    }
    return found;
}

RUNS_EARLY dlsym_function *symbol_next_dlsym(void)
{
    static dlsym_function *known;
    dlsym_function *found = __atomic_load_n(&known, __ATOMIC_RELAXED);

    if (!found) {
        found = (dlsym_function *)libc_dlsym()(RTLD_NEXT, "dlsym");
        if (!found)
            found = libc_dlsym();
        __atomic_store_n(&known, found, __ATOMIC_RELAXED);
    }
    return found;
}

void *symbol_find(void *handle, const char *name)
{
    return libc_dlsym()(handle, name);
}

void *symbol_find_next(const char *name)
{
    void *found = symbol_find(RTLD_NEXT, name);
    void *marker = found ? symbol_find(RTLD_NEXT, "pgheal_marker") : NULL;
    struct object twin;

    return marker && object_at(marker, &twin) && range_holds(twin.range, found) ? NULL : found;
}

bool is_first_pgheal(void)
{
    return symbol_find(RTLD_DEFAULT, "pgheal_marker") == &own_marker;
}
