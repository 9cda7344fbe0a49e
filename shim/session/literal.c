#include "session/literal.h"

#include <stdlib.h>
#include <string.h>

bool literal_is_portable(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] >= 0x80 || text[i] == '\\' || text[i] == '\0')
            return false;
    return true;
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
