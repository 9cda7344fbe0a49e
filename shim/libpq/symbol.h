/* Looking up symbols, past pgheal's own dlsym. A failed lookup leaves a message for dlerror. */
#pragma once

#include "libc/musl.h"

#include <stdbool.h>

typedef void *dlsym_function(void *handle, const char *name);

/* The dlsym that the program would have reached without pgheal. Safe before malloc works. */
dlsym_function *symbol_next_dlsym(void);

/* As libc's dlsym, called from pgheal. */
void *symbol_find(void *handle, const char *name);

/* What the global scope offers after pgheal, or NULL. A second pgheal offers nothing. */
void *symbol_find_next(const char *name);

/* Of several preloaded copies of pgheal, only the first acts. */
bool is_first_pgheal(void);
