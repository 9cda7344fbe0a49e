/* The names of the server's own functions, as far as programs commonly call them. */
#pragma once

#include <stdbool.h>

/* Whether a call of this name needs no look-up while the connection is healthy. A heal still looks
 * for functions of the user's that share the name. */
bool sql_is_built_in(const char *name);
