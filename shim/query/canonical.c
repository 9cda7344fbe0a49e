#include "query/canonical.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* The catalog's own numbers. */
enum {
    TYPE_BOOL = 16,
    TYPE_NAME = 19,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_TEXT = 25,
    TYPE_BPCHAR = 1042,
    TYPE_VARCHAR = 1043,
    TYPE_UUID = 2950,
};

enum {
    UUID_BYTES = 16,
    UUID_DIGITS = 32,
};

#define DIGITS "0123456789"
#define SPACES " \t\n\r"

static Oid guess_type(const char *bytes, size_t length)
{
    bool is_text = true;
    for (size_t i = 0; i < length; i++)
        is_text &= (unsigned char)bytes[i] >= ' ' && (unsigned char)bytes[i] < 0x7f;
    if (!is_text && length == 1)
        return TYPE_BOOL;
    if (!is_text && (length == 2 || length == 4 || length == 8))
        return TYPE_INT8;
    return !is_text && length == UUID_BYTES ? TYPE_UUID : TYPE_TEXT;
}

static void add_integer(struct buffer *text, const char *bytes, size_t length)
{
    uint64_t number = length && bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++)
        number = number << 8 | (unsigned char)bytes[i];
    buffer_format(text, "%" PRId64, (int64_t)number);
}

static bool is_ascii(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (bytes[i] <= 0 || (unsigned char)bytes[i] >= 0x80)
            return false;
    return true;
}

bool canonical_read_binary(struct buffer *text, Oid type, const char *bytes, size_t length)
{
    switch (type ? type : guess_type(bytes, length)) {
    case TYPE_BOOL:
        buffer_add(text, length && *bytes ? "t" : "f");
        return true;
    case TYPE_INT2:
    case TYPE_INT4:
    case TYPE_INT8:
        add_integer(text, bytes, length);
        return true;
    case TYPE_UUID:
        buffer_add_hex(text, bytes, length);
        return true;
    case TYPE_NAME:
    case TYPE_TEXT:
    case TYPE_BPCHAR:
    case TYPE_VARCHAR:
        /* Bytes of an unknown type need not be valid text. */
        if (type || is_ascii(bytes, length))
            buffer_append(text, bytes, length);
        else
            buffer_add_hex(text, bytes, length);
        return true;
    default:
        return false;
    }
}

static bool add_number(struct buffer *canonical, const char *text)
{
    text += strspn(text, SPACES);
    const char *whole = text + (*text == '-' || *text == '+');
    size_t whole_length = strspn(whole, DIGITS);
    const char *fraction = whole + whole_length + (whole[whole_length] == '.');
    size_t fraction_length = strspn(fraction, DIGITS);
    const char *rest = fraction + fraction_length;
    if (!(whole_length + fraction_length) || rest[strspn(rest, SPACES)])
        return false;
    for (; whole_length && *whole == '0'; whole_length--)
        whole++;
    while (fraction_length && fraction[fraction_length - 1] == '0')
        fraction_length--;
    buffer_add(canonical, *text == '-' && whole_length + fraction_length ? "-" : "");
    buffer_append(canonical, whole_length ? whole : "0", whole_length ? whole_length : 1);
    buffer_add(canonical, fraction_length ? "." : "");
    buffer_append(canonical, fraction, fraction_length);
    return true;
}

static bool add_uuid(struct buffer *canonical, const char *text)
{
    char digits[UUID_DIGITS];
    size_t count = 0;
    for (; *text; text++) {
        if (strchr("-{}", *text))
            continue;
        if (count == UUID_DIGITS || !strchr(DIGITS "abcdefABCDEF", *text))
            return false;
        digits[count++] = (char)(*text | 0x20);
    }
    return count == UUID_DIGITS && buffer_append(canonical, digits, count);
}

void canonical_add(struct buffer *canonical, const char *text)
{
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        buffer_add(canonical, (*text | 0x20) == 't' ? "t" : "f");
    else if (!add_uuid(canonical, text) && !add_number(canonical, text))
        buffer_add(canonical, text);
}
