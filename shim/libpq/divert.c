#include "libpq/divert.h"

#include "libpq/import.h"

#include <errno.h>

/* An object has two slots for a function that it both calls and takes the address of. */
static bool divert_imports(const struct object *object, const char *name, void *replacement)
{
    struct import import;
    bool has_import = false;

    for (size_t position = 0; import_next_named(object, name, &position, &import);) {
        has_import = true;
        if (import.bound == replacement)
            continue;
        if (!object_unseal(object))
            return false;
        import_bind(&import, replacement);
        object_reseal(object);
    }
    return has_import;
}

bool libpq_divert(const struct libpq *pq, const char *name, void *replacement)
{
    int saved_errno = errno;
    struct object object;
    bool is_diverted = object_at((const void *)pq->code.start, &object) &&
                       divert_imports(&object, name, replacement);

    errno = saved_errno;
    return is_diverted;
}
