#include "check/library.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static bool find_beside_this_program(char path[PATH_MAX])
{
    /* In the build directory, then as installed. */
    static const char *const places[] = {"libpgheal.so", "../lib/libpgheal.so"};
    char directory[PATH_MAX];
    /* When a loader is run as a command, as launch/launch.c runs it, /proc names that loader. */
    const char *self = getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
    if (!realpath(self, directory)) {
        warn("cannot find its own directory through %s", self);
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
    Dl_info preloaded;
    void *marker = dlsym(RTLD_DEFAULT, "pgheal_marker");
    library->preloaded = marker && dladdr(marker, &preloaded);
    if (library->preloaded) {
        snprintf(library->path, sizeof library->path, "%s", preloaded.dli_fname);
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
    const char *error = dlopen(library->path, RTLD_NOW) ? NULL : dlerror();
    /* musl allows our kind of thread-local variable only in a library that is loaded at start. */
    if (error && !strstr(error, "initial-exec TLS")) {
        warnx("the library does not load: %s", error);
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
