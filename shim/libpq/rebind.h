/* A module opened with RTLD_DEEPBIND, as PHP opens its own, binds straight to its libpq. */
#pragma once

/* Points such imports at our wrappers, in the module behind a handle from dlopen and in the
 * libraries through which it uses libpq. Does nothing to any other module. */
void rebind_module(void *handle);
