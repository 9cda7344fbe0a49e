#include "check/library.h"

#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool find_beside_this_program(char path[PATH_MAX])
{
    /* In the build directory, then as installed. */
    static const char *const places[] = {"libpgheal.so", "../lib/libpgheal.so"};
    char directory[PATH_MAX];
    if (!realpath("/proc/self/exe", directory)) {
        warn("cannot find its own directory through /proc/self/exe");
        return false;
    }
    *strrchr(directory, '/') = '\0';

    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char candidate[2 * PATH_MAX];
        snprintf(candidate, sizeof candidate, "%s/%s", directory, places[i]);
        if (realpath(candidate, path))
            return true;
    }
    warnx("libpgheal.so is in neither %s nor %s/../lib", directory, directory);
    return false;
}

bool library_find(struct library *library)
{
    struct link_map *map = NULL;
    void *handle = dlopen("libpgheal.so", RTLD_NOW | RTLD_NOLOAD);
    library->preloaded = handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0;
    if (library->preloaded) {
        snprintf(library->path, sizeof library->path, "%s", map->l_name);
        return true;
    }

    const char *wanted = getenv("LD_PRELOAD");
    if (wanted && strstr(wanted, "libpgheal")) {
        warnx("LD_PRELOAD=%s did not load pgheal. Give the library's absolute path; "
              "without LD_PRELOAD, pgheal-check prints it.",
              wanted);
        return false;
    }
    if (!find_beside_this_program(library->path))
        return false;
    if (strpbrk(library->path, " :")) {
        warnx("LD_PRELOAD cannot name a path with a space or a colon: %s", library->path);
        return false;
    }
    if (!dlopen(library->path, RTLD_NOW)) {
        warnx("the library does not load: %s", dlerror());
        return false;
    }
    return true;
}

bool library_preload(const struct library *library)
{
    if (library->preloaded)
        return true;
    const char *others = getenv("LD_PRELOAD");
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", others ? others : "", others ? ":" : "", library->path) < 0)
        return false;
    bool set = setenv("LD_PRELOAD", list, 1) == 0;
    free(list);
    return set;
}
