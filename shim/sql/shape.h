/* Recognizes a statement that has been seen before, without splitting it into tokens. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A digest of the text without its numbers, strings and comments. Texts of one shape have the same
 * tokens in every dialect, but for the values of such literals. */
uint64_t sql_shape_of(const char *sql, size_t length);
