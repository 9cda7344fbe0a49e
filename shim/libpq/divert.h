/* Standing between libpq and libc, with no effect on any other code in the process. */
#pragma once

#include "libpq/copy.h"

/* Points this copy's own import of a function at the replacement, which reaches the original by
 * calling it as usual. False if there is no such import, or it cannot be written. Keeps errno.
 *
 * Any thread may repeat the call, which then writes nothing but still asks the loader. Call it
 * before libpq first uses the function: the loader's lazy binding of that first use would
 * overwrite a diversion made at the same moment. */
bool libpq_divert(const struct libpq *pq, const char *name, void *replacement);
