#include "policy/span.h"

#include <string.h>

struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

struct span span_trimmed(struct span span)
{
    while (span.start < span.end && is_space(span.start[0]))
        span.start++;
    while (span.start < span.end && is_space(span.end[-1]))
        span.end--;
    return span;
}

/* Not tolower: in a Turkish locale, INFO is not info. */
char span_lower(char byte)
{
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

size_t span_count(struct span span, char byte)
{
    size_t count = 0;
    for (const char *at = span.start; at < span.end; at++)
        count += *at == byte;
    return count;
}

struct span span_take_item(struct span *list, char separator)
{
    struct span item = {list->start, span_find(*list, separator)};
    list->start = item.end < list->end ? item.end + 1 : item.end;
    return span_trimmed(item);
}

static bool spells(struct span span, struct span word)
{
    if (span_length(span) != span_length(word))
        return false;
    for (size_t i = 0; i < span_length(span); i++) {
        if (span_lower(span.start[i]) != word.start[i])
            return false;
    }
    return true;
}

bool span_is(struct span span, const char *word)
{
    return spells(span, span_of(word));
}

bool span_is_among(struct span span, const char *words)
{
    for (struct span rest = span_of(words); span_length(rest) > 0;) {
        if (spells(span, span_take_item(&rest, ' ')))
            return true;
    }
    return false;
}

const char *span_find(struct span span, char byte)
{
    const char *found = memchr(span.start, byte, span_length(span));
    return found ? found : span.end;
}

struct span span_take_digits(struct span *span)
{
    const char *start = span->start;
    while (span->start < span->end && is_digit(*span->start))
        span->start++;
    return (struct span){start, span->start};
}

bool span_to_number(struct span span, uint32_t limit, uint32_t *number)
{
    uint64_t value = 0;
    for (const char *at = span.start; at < span.end; at++) {
        if (!is_digit(*at))
            return false;
        value = value * 10 + (uint64_t)(*at - '0');
        if (value > limit)
            return false;
    }
    *number = (uint32_t)value;
    return span.start < span.end;
}
