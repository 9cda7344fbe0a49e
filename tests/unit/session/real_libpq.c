#include "unit/session/real_libpq.h"

#include <dlfcn.h>

const struct libpq *real_libpq(void)
{
    static struct libpq pq;
    pq.version = PQlibVersion();
#define X(type, name, parameters, arguments) *(void **)&pq.name = dlsym(RTLD_DEFAULT, #name);
    LIBPQ_ALL_FUNCTIONS(X)
#undef X
    return &pq;
}
