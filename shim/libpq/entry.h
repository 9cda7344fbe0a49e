/* The addresses to give to callers that name their libpq themselves, by a handle or by
 * RTLD_DEEPBIND. Their return address does not tell which copy they mean. */
#pragma once

#include "libpq/copy.h"

/* Whether pgheal wraps a function of this name. */
bool entry_exists(const char *name);

/* The wrapper of that name, made to open its connections with this copy. NULL if pgheal has no
 * such wrapper or the copy lacks the function. */
void *entry_for(const struct libpq *pq, const char *name);

/* The copy's own function, for a name that pgheal wraps; otherwise NULL. */
void *entry_target(const struct libpq *pq, const char *name);
