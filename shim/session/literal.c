#include "session/literal.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool literal_is_portable(const char *text, size_t length)
{
    /* Every statement passes through here, so it goes by words. */
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t suspects = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        /* Among ASCII bytes, only a zero borrows its top bit. */
        suspects |= word | (word - ones) | ((word ^ ones * '\\') - ones);
    }
    for (; at < length; at++)
        suspects |= (unsigned char)text[at] | (text[at] == '\\' || text[at] == '\0' ? 0x80U : 0);
    return !(suspects & ones * 0x80);
}

bool literal_reads_alike(const char *text, const char *one, const char *other)
{
    return one == other || literal_is_portable(text, strlen(text)) ||
           strcmp(one, "SQL_ASCII") == 0 || strcmp(other, "SQL_ASCII") == 0 ||
           strcmp(one, other) == 0;
}

void literal_add(struct buffer *sql, const char *text, const char *encoding)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    size_t length = strlen(text);
    if (strspn(text, plain) == length) {
        buffer_format(sql, "'%s'", text);
        return;
    }
    buffer_add(sql, "pg_catalog.convert_from(pg_catalog.decode('");
    buffer_add_hex(sql, text, length);
    buffer_format(sql, "', 'hex'), '%s')", encoding);
}

static int digit_value(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

char *literal_decode_hex(const char *digits)
{
    size_t length = strlen(digits) / 2;
    char *text = malloc(length + 1);
    if (!text)
        return NULL;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(digit_value(digits[2 * i]) * 16 + digit_value(digits[2 * i + 1]));
    text[length] = '\0';
    return text;
}

void literal_add_name(struct buffer *sql, const char *name)
{
    buffer_add(sql, "\"");
    for (; *name; name++)
        buffer_append(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buffer_add(sql, "\"");
}
