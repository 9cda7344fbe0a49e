#include "sql/glance.h"

#include "base/hot.h"

#include <stdint.h>
#include <string.h>

typedef unsigned char block __attribute__((vector_size(16)));

enum {
    CASE_BIT = 0x20,
    LOOK_BACK = 3,
    WINDOW = LOOK_BACK + sizeof(block),
};

static inline block load(const char *at)
{
    block bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Marks each byte past the look-back that ends something the classifier must see: a call, a second
 * statement, a name with Unicode escapes, INTO, a locking clause, or the pg_ of a name.
 * Quotes and comments are not told apart, so nothing can hide in or behind them. */
static inline block find_clues(const char *window)
{
    block last = load(window + 3), folded = last | CASE_BIT;
    block back1 = load(window + 2) | CASE_BIT, back2 = load(window + 1) | CASE_BIT;
    block back3 = load(window) | CASE_BIT;
    block starts_word = (block)(back3 - 'a' > 'z' - 'a');
    return (block)((last == '(') | (last == ';') | (last == '&') |
                   ((back3 == 'i') & (back2 == 'n') & (back1 == 't') & (folded == 'o')) |
                   ((back2 == 'p') & (back1 == 'g') & (last == '_'))) |
           (starts_word & (block)((back2 == 'f') & (back1 == 'o') & (folded == 'r')));
}

static inline bool starts_with_select(const char *sql)
{
    return (memcmp(sql, "SELECT", 6) == 0 || memcmp(sql, "select", 6) == 0) &&
           (sql[6] == ' ' || sql[6] == '\n');
}

HOT bool sql_is_plain_read(const char *sql, size_t length)
{
    char padded[WINDOW] = {0};
    length -= length && sql[length - 1] == ';';
    if (length < WINDOW) {
        sql = memcpy(padded, sql, length);
        length = WINDOW;
    }
    if (!starts_with_select(sql))
        return false;
    block clues = find_clues(sql + length - WINDOW);
    for (size_t at = 0; at + WINDOW < length; at += sizeof(block))
        clues |= find_clues(sql + at);
    uint64_t halves[2];
    memcpy(halves, &clues, sizeof halves);
    return !(halves[0] | halves[1]);
}
