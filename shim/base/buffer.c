#include "base/buffer.h"

#include "base/hot.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_CAPACITY = 64,
    LARGEST_KEPT_CAPACITY = 256,
};

HOT void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (buffer->failed)
        return NULL;
    size_t needed = buffer->length + size + 1;
    if (needed > buffer->capacity) {
        size_t capacity = buffer->capacity ? buffer->capacity * 2 : SMALLEST_CAPACITY;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    char *room = buffer->data + buffer->length;
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
    return room;
}

HOT bool buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    void *room = buffer_extend(buffer, size);
    if (room && size)
        memcpy(room, bytes, size);
    return room != NULL;
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_add_hex(struct buffer *buffer, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *from = bytes;
    char *to = buffer_extend(buffer, size * 2);
    for (size_t i = 0; to && i < size; i++) {
        *to++ = digits[from[i] >> 4];
        *to++ = digits[from[i] & 15];
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, (size_t)length);
    free(text);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->length ? buffer->data : "";
}

HOT void buffer_clear(struct buffer *buffer)
{
    if (buffer->capacity > LARGEST_KEPT_CAPACITY)
        buffer_free(buffer);
    buffer->length = 0;
    buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
