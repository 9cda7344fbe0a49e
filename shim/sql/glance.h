/* Tells the commonest statement without splitting it into tokens. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* True only for one SELECT that the classifier would find to be a read with no routine, trait or
 * state, in any dialect. It may be malformed. False says nothing. */
bool sql_is_plain_read(const char *sql, size_t length);
