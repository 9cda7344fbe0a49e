/* Pieces of a variable's value, read the same in every locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    const char *start;
    const char *end;
};

struct span span_of(const char *text);
size_t span_length(struct span span);
struct span span_trimmed(struct span span);

/* Whether span is this word, given in lower case, in any letter case. */
bool span_is(struct span span, const char *word);

/* The same for any of these words, which single spaces separate. */
bool span_is_among(struct span span, const char *words);

char span_lower(char byte);

size_t span_count(struct span span, char byte);

/* Takes a list's first item and its separator off the front. Returns the item, trimmed. */
struct span span_take_item(struct span *list, char separator);

/* The first of these bytes in span, or its end. */
const char *span_find(struct span span, char byte);

/* Takes the digits off the front of span, and returns them. */
struct span span_take_digits(struct span *span);

/* False unless span is nothing but digits, and their value is at most limit. */
bool span_to_number(struct span span, uint32_t limit, uint32_t *number);
