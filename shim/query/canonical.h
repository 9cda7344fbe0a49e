/* One spelling for each value, so that equal values take the same lock however they were sent.
 * Two different values that come out alike only wait for each other. */
#pragma once

#include "base/buffer.h"
#include "libpq/compat.h"

/* Adds the text of a binary value. False for a type that only the server can read. Type 0, which
 * the server would infer, is told by its length and its bytes. */
bool canonical_read_binary(struct buffer *text, Oid type, const char *bytes, size_t length);

void canonical_add(struct buffer *canonical, const char *text);
