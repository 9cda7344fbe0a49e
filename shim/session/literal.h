/* Text inside pgheal's own SQL. Most of that SQL must use the simple protocol, which has no
 * parameters, so anything but a plain word travels as hexadecimal digits. */
#pragma once

#include "base/buffer.h"

/* Whether the bytes mean the same under every encoding and quoting rule. */
bool literal_is_portable(const char *text, size_t length);

/* Whether the bytes are the same name in two encodings. */
bool literal_reads_alike(const char *text, const char *one, const char *other);

/* Adds an expression of type text for bytes in the encoding of this name. */
void literal_add(struct buffer *sql, const char *text, const char *encoding);

/* The bytes that these hexadecimal digits stand for, as text for free(), or NULL. */
char *literal_decode_hex(const char *digits);

/* Wrapped around an expression, these make it come back as hex of the server's own encoding. */
#define HEX_OF_TEXT_OPEN "pg_catalog.encode(pg_catalog.convert_to("
#define HEX_OF_TEXT_CLOSE ", pg_catalog.getdatabaseencoding()), 'hex')"

/* A time, WAL position or id as hex, which no setting of the session can change. */
#define HEX_OF(type, value) "pg_catalog.encode(pg_catalog." type "send(" value "), 'hex')"
#define HEX_OF_TIME(value) HEX_OF("timestamptz_", value)

/* Adds a quoted name, in the bytes that it has. */
void literal_add_name(struct buffer *sql, const char *name);
