/* Growable bytes, used for text and as an array of structs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A failed allocation sticks until the buffer is cleared, so callers check once, at the end. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
};

#define BUFFER_COUNT(buffer, type) ((buffer)->length / sizeof(type))
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)

/* Returns size new bytes at the end, or NULL. The data is always followed by a zero byte. */
void *buffer_extend(struct buffer *buffer, size_t size);
bool buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_hex(struct buffer *buffer, const void *bytes, size_t size);
void buffer_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Never NULL. */
const char *buffer_text(const struct buffer *buffer);

/* Empties it, keeping the memory only if it is little. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
