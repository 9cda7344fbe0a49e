/* What a loaded object takes from others, read from its dynamic section. */
#pragma once

#include "libpq/object.h"

#include <stddef.h>

/* A place where an object keeps the address of another's symbol. */
struct import {
    const char *name;
    void **slot;
    void *bound;  /* what the slot holds now */
    bool is_lazy; /* Until its first call, the slot leads to a stub in the object itself. */
};

/* The next import whose name could be libpq's. *position starts at 0. False after the last. */
bool import_next(const struct object *object, size_t *position, struct import *import);

/* The same for the imports of one name. */
bool import_next_named(const struct object *object, const char *wanted, size_t *position,
                       struct import *import);

/* Only between object_unseal and object_reseal. */
void import_bind(const struct import *import, void *address);

/* The name of the next library that the object needs, or NULL. *position starts at 0. */
const char *import_next_library(const struct object *object, size_t *position);

/* Whether a symbol has a prefix of libpq's. It calls nothing, so it is safe at any time. */
bool import_name_fits_libpq(const char *name);
