#include "sql/shape.h"

#include "base/digest.h"
#include "base/hot.h"
#include "sql/characters.h"

#include <endian.h>
#include <string.h>

typedef unsigned char block __attribute__((vector_size(8)));

struct shape {
    const char *start;
    const char *end;
    uint64_t hash;
};

static inline void mix(struct shape *shape, uint64_t word)
{
    shape->hash = digest_word(shape->hash, word);
}

/* The first byte is the lowest. Past the end come zeroes. */
static inline uint64_t load(const char *at, const char *end)
{
    uint64_t word = 0;
    if (end - at >= (ptrdiff_t)sizeof word) {
        memcpy(&word, at, sizeof word);
        return le64toh(word);
    }
    while (end > at)
        word = word << 8 | (unsigned char)*--end;
    return word;
}

/* Marks the bytes that may start a literal, or change how a quote is read: $%&'-/, the digits and
 * the backslash. */
static inline uint64_t find_stops(uint64_t word)
{
    block bytes = (block)word;
    return (uint64_t)(((block)(bytes - '$') <= '\'' - '$') | (bytes == '-') |
                      ((block)(bytes - '/') <= '9' - '/') | (bytes == '\\') | (bytes == 0));
}

/* Takes in the text up to the next stop or the end, and counts its double quotes. */
static inline const char *mix_to_stop(struct shape *shape, const char *at, bool *in_name)
{
    uint64_t quotes = 0, stops;
    do {
        uint64_t word = load(at, shape->end);
        stops = find_stops(word);
        word &= (stops & -stops) - 1;
        quotes ^= (uint64_t)((block)word == '"');
        mix(shape, word);
        at += stops ? (size_t)__builtin_ctzll(stops) / 8 : sizeof word;
    } while (!stops);
    *in_name ^= __builtin_parityll(quotes & UINT64_C(0x0101010101010101));
    return at;
}

/* Whether the rest can only be read by the lexer: a nested comment, a dollar quote or an escape
 * starts. */
static inline bool hides_quotes(const char *at, const char *end)
{
    char next = (char)(end - at > 1 ? at[1] : '\0');
    return *at == '\\' || (*at == '&' && (next == '"' || next == '\'')) ||
           (*at == '$' && !sql_is(next, CHAR_DIGIT)) || (*at == '/' && next == '*');
}

/* In SJIS and its like, a letter beyond ASCII may end in a byte that looks like a bracket. */
static inline bool may_continue_word(const struct shape *shape, const char *at)
{
    ptrdiff_t before = at - shape->start;
    return (before > 0 && sql_is(at[-1], CHAR_LETTER | CHAR_DIGIT | CHAR_DOLLAR)) ||
           (before > 1 && sql_step(at - 2, at, SQL_ENCODING_DOUBLE_BYTE) == 2);
}

/* The end of the literal that starts here, or NULL. */
static inline const char *literal_end(const struct shape *shape, const char *at)
{
    if (*at == '\'') {
        const char *quote = memchr(at + 1, '\'', (size_t)(shape->end - at - 1));
        return quote && !memchr(at, '\\', (size_t)(quote - at)) ? quote + 1 : NULL;
    }
    if (may_continue_word(shape, at))
        return NULL;
    while (at < shape->end && sql_is(*at, CHAR_DIGIT))
        at++;
    /* Before a letter the digits may say how the rest is read, as in 0x1F. */
    return at < shape->end && sql_is(*at, CHAR_LETTER) ? NULL : at;
}

/* The end of the comment that starts here, or NULL. One that holds another is left to the lexer. */
static const char *comment_end(const char *at, const char *end)
{
    if (end - at < 2 || at[1] != (*at == '-' ? '-' : '*'))
        return NULL;
    if (*at == '-') {
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        return at;
    }
    for (at += 2; end - at >= 2 && !(at[0] == '/' && at[1] == '*'); at++)
        if (at[0] == '*' && at[1] == '/')
            return at + 2;
    return NULL;
}

/* The end of the text from here that does not count, or NULL. */
static inline const char *skipped_end(const struct shape *shape, const char *at)
{
    if (*at == '-' || *at == '/')
        return comment_end(at, shape->end);
    return *at == '\'' || sql_is(*at, CHAR_DIGIT) ? literal_end(shape, at) : NULL;
}

HOT uint64_t sql_shape_of(const char *sql, size_t length)
{
    struct shape shape = {sql, sql + length, digest_key()};
    bool in_name = false;
    const char *at = sql;
    while ((at = mix_to_stop(&shape, at, &in_name)) < shape.end) {
        const char *after = in_name ? NULL : skipped_end(&shape, at);
        if (!after && !in_name && (*at == '\'' || hides_quotes(at, shape.end)))
            break;
        /* No text holds a zero byte, so a word that starts with one stands for nothing else. */
        uint64_t first = after && sql_is(*at, CHAR_DIGIT) ? '0' : (unsigned char)*at;
        mix(&shape, after ? first << 8 : first);
        at = after ? after : at + 1;
    }
    for (; shape.end - at > 0; at += shape.end - at < 8 ? shape.end - at : 8)
        mix(&shape, load(at, shape.end));
    return shape.hash;
}
