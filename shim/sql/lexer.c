#include "sql/lexer.h"

#include "sql/characters.h"
#include "sql/common_token.h"

#include <string.h>

/* The server refuses an operator this long, so to look no further changes nothing in valid SQL.
 * It keeps a run of signs, each of which is a token, from taking quadratic time. */
enum {
    OPERATOR_WINDOW = 64
};

#define S CHAR_SPACE
#define L CHAR_LETTER
#define D CHAR_DIGIT
#define M CHAR_DOLLAR
#define O CHAR_OPERATOR
#define N (CHAR_OPERATOR | CHAR_NONSTANDARD)
#define P CHAR_SEPARATOR
#define HIGH L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L
/* clang-format off */
const unsigned char sql_classes[256] = {
    0, 0, 0, 0, 0, 0, 0, 0, 0, S, S, S, S, S, 0, 0,
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
    S, N, 0, N, M, N, N, 0, P, P, O, O, P, O, 0, O, /*  !"#$%&'()*+,-./ */
    D, D, D, D, D, D, D, D, D, D, 0, P, O, O, O, N, /* 0123456789:;<=>? */
    N, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, /* @ABCDEFGHIJKLMNO */
    L, L, L, L, L, L, L, L, L, L, L, 0, 0, 0, N, L, /* PQRSTUVWXYZ[\]^_ */
    N, L, L, L, L, L, L, L, L, L, L, L, L, L, L, L, /* `abcdefghijklmno */
    L, L, L, L, L, L, L, L, L, L, L, 0, N, 0, N, 0, /* pqrstuvwxyz{|}~  */
    HIGH, HIGH, HIGH, HIGH, HIGH, HIGH, HIGH, HIGH,
};
/* clang-format on */
#undef S
#undef L
#undef D
#undef M
#undef O
#undef N
#undef P
#undef HIGH

static char byte_at(const char *at, size_t offset, const char *end)
{
    return (char)((size_t)(end - at) > offset ? at[offset] : '\0');
}

static bool starts_with(const char *at, const char *end, const char pair[2])
{
    return end - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

static const char *line_end(const char *at, const char *end)
{
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

static const char *block_comment_end(const char *at, const char *end)
{
    size_t depth = 0;
    while (at < end) {
        if (starts_with(at, end, "/*")) {
            at += 2;
            depth++;
        } else if (starts_with(at, end, "*/")) {
            at += 2;
            if (--depth == 0)
                return at;
        } else {
            at++;
        }
    }
    return NULL;
}

static const char *word_end(const char *at, const struct sql_lexer *lexer, unsigned class)
{
    while (at < lexer->end && sql_is(*at, class))
        at += sql_step(at, lexer->end, lexer->dialect.encoding);
    return at;
}

enum sql_quoting sql_quoting_of(char first, struct sql_dialect dialect)
{
    switch (sql_lower(first)) {
    case 'e':
        return SQL_QUOTING_BACKSLASH;
    case 'u':
        return SQL_QUOTING_UNICODE;
    case 'b':
    case 'x':
        return SQL_QUOTING_BITS;
    case '"':
        return SQL_QUOTING_PLAIN;
    default:
        return dialect.backslash_escapes ? SQL_QUOTING_BACKSLASH : SQL_QUOTING_PLAIN;
    }
}

const char *sql_continuation(const char *at, const char *end)
{
    bool new_line = false;
    while (at < end) {
        if (sql_is(*at, CHAR_SPACE)) {
            new_line = new_line || *at == '\n' || *at == '\r';
            at++;
        } else if (starts_with(at, end, "--")) {
            at = line_end(at, end);
        } else {
            return new_line && *at == '\'' ? at + 1 : NULL;
        }
    }
    return NULL;
}

static bool is_escaped(const char *at, const char *quote, const struct sql_lexer *lexer)
{
    if (quote[-1] != '\\')
        return false;
    while (at < quote) {
        if (*at == '\\')
            at++;
        at += sql_step(at, lexer->end, lexer->dialect.encoding);
    }
    return at > quote;
}

const char *sql_quotes_end(const char *open, const struct sql_lexer *lexer,
                           enum sql_quoting quoting)
{
    const char *end = lexer->end;
    const char *at = open + 1;
    for (;;) {
        const char *quote = memchr(at, *open, (size_t)(end - at));
        if (!quote)
            return NULL;
        if (quoting == SQL_QUOTING_BACKSLASH && is_escaped(at, quote, lexer))
            at = quote + 1;
        else if (quoting != SQL_QUOTING_BITS && byte_at(quote, 1, end) == *open)
            at = quote + 2;
        else
            at = *open == '\'' ? sql_continuation(quote + 1, end) : NULL;
        if (!at)
            return quote + 1;
    }
}

/* Makes a token of the text up to stop, or of all the rest where there is no stop. */
static struct sql_token take(struct sql_lexer *lexer, enum sql_token_kind kind, const char *stop)
{
    const char *start = lexer->at;
    lexer->at = stop ? stop : lexer->end;
    return (struct sql_token){stop ? kind : SQL_TOKEN_UNTERMINATED, start,
                              (size_t)(lexer->at - start)};
}

static struct sql_token take_quoted(struct sql_lexer *lexer, const char *open)
{
    return take(lexer, *open == '"' ? SQL_TOKEN_QUOTED_NAME : SQL_TOKEN_STRING,
                sql_quotes_end(open, lexer, sql_quoting_of(*lexer->at, lexer->dialect)));
}

static struct sql_token take_dollar(struct sql_lexer *lexer)
{
    const char *start = lexer->at;
    const char *end = lexer->end;
    if (sql_is(byte_at(start, 1, end), CHAR_DIGIT))
        return take(lexer, SQL_TOKEN_PARAMETER, word_end(start + 1, lexer, CHAR_DIGIT));

    const char *at = word_end(start + 1, lexer, CHAR_LETTER | CHAR_DIGIT);
    if (byte_at(at, 0, end) != '$')
        return take(lexer, SQL_TOKEN_PUNCTUATION, start + 1);
    size_t tag_length = (size_t)(++at - start);
    while ((at = memchr(at, '$', (size_t)(end - at))) && (size_t)(end - at) >= tag_length) {
        if (memcmp(at, start, tag_length) == 0)
            return take(lexer, SQL_TOKEN_STRING, at + tag_length);
        at++;
    }
    return take(lexer, SQL_TOKEN_STRING, NULL);
}

static bool is_digit_in(char byte, int base)
{
    if (sql_is(byte, CHAR_DIGIT))
        return byte - '0' < base;
    return base == 16 && sql_lower(byte) >= 'a' && sql_lower(byte) <= 'f';
}

static const char *digits_end(const char *at, const char *end, int base)
{
    while (at < end &&
           (is_digit_in(*at, base) || (*at == '_' && is_digit_in(byte_at(at, 1, end), base))))
        at++;
    return at;
}

/* Letters after a number start the next token, as up to PostgreSQL 14; later ones refuse them. */
static const char *number_end(const char *at, const char *end)
{
    if (*at == '0') {
        char radix = sql_lower(byte_at(at, 1, end));
        int base = radix == 'x' ? 16 : radix == 'o' ? 8 : radix == 'b' ? 2 : 0;
        const char *stop = base ? digits_end(at + 2, end, base) : at;
        if (stop - at > 2)
            return stop;
    }
    at = digits_end(at, end, 10);
    if (byte_at(at, 0, end) == '.' && byte_at(at, 1, end) != '.')
        at = sql_is(byte_at(at, 1, end), CHAR_DIGIT) ? digits_end(at + 1, end, 10) : at + 1;
    if (sql_lower(byte_at(at, 0, end)) == 'e') {
        size_t digits = byte_at(at, 1, end) == '+' || byte_at(at, 1, end) == '-' ? 2 : 1;
        if (sql_is(byte_at(at, digits, end), CHAR_DIGIT))
            at = digits_end(at + digits, end, 10);
    }
    return at;
}

static struct sql_token take_operator(struct sql_lexer *lexer)
{
    const char *start = lexer->at;
    const char *end = lexer->end;
    const char *at = start;
    bool may_end_in_sign = false;
    do {
        may_end_in_sign = may_end_in_sign || sql_is(*at, CHAR_NONSTANDARD);
        at++;
    } while (at < end && sql_is(*at, CHAR_OPERATOR) && at - start < OPERATOR_WINDOW &&
             !starts_with(at, end, "--") && !starts_with(at, end, "/*"));
    while (!may_end_in_sign && at - start > 1 && (at[-1] == '+' || at[-1] == '-'))
        at--;
    bool names_argument = at - start == 2 && starts_with(start, end, "=>");
    return take(lexer, names_argument ? SQL_TOKEN_PUNCTUATION : SQL_TOKEN_OPERATOR, at);
}

static struct sql_token take_word(struct sql_lexer *lexer)
{
    const char *start = lexer->at;
    const char *stop = word_end(start, lexer, CHAR_LETTER | CHAR_DIGIT | CHAR_DOLLAR);
    if (stop == start + 1) {
        char prefix = sql_lower(*start);
        if (byte_at(stop, 0, lexer->end) == '\'' && strchr("benx", prefix))
            return take_quoted(lexer, stop);
        if (prefix == 'u' &&
            (starts_with(stop, lexer->end, "&'") || starts_with(stop, lexer->end, "&\"")))
            return take_quoted(lexer, stop + 1);
    }
    return take(lexer, SQL_TOKEN_WORD, stop);
}

/* Stops at a token, at the end, or at a comment that never closes. */
static const char *spaces_end(const char *at, const char *end)
{
    for (;;) {
        while (at < end && sql_is(*at, CHAR_SPACE))
            at++;
        const char *next = NULL;
        if (starts_with(at, end, "--"))
            next = line_end(at, end);
        else if (starts_with(at, end, "/*"))
            next = block_comment_end(at, end);
        if (!next)
            return at;
        at = next;
    }
}

static struct sql_token take_token(struct sql_lexer *lexer)
{
    const char *end = lexer->end;
    const char *at = lexer->at = spaces_end(lexer->at, end);
    if (at == end)
        return (struct sql_token){SQL_TOKEN_END, at, 0};
    if (sql_is(*at, CHAR_LETTER))
        return take_word(lexer);
    if (sql_is(*at, CHAR_DIGIT) || (*at == '.' && sql_is(byte_at(at, 1, end), CHAR_DIGIT)))
        return take(lexer, SQL_TOKEN_NUMBER, number_end(at, end));
    if (starts_with(at, end, "/*"))
        return take(lexer, SQL_TOKEN_UNTERMINATED, NULL);
    if (sql_is(*at, CHAR_OPERATOR))
        return take_operator(lexer);
    if (*at == '\'' || *at == '"')
        return take_quoted(lexer, at);
    if (*at == '$')
        return take_dollar(lexer);
    bool pair =
        starts_with(at, end, "::") || starts_with(at, end, ":=") || starts_with(at, end, "..");
    return take(lexer, SQL_TOKEN_PUNCTUATION, at + (pair ? 2 : 1));
}

__attribute__((noinline)) static void extend_over_uescape(struct sql_lexer *lexer,
                                                          struct sql_token *token)
{
    struct sql_lexer ahead = *lexer;
    if (sql_is_word(take_token(&ahead), "uescape")) {
        struct sql_token escape = take_token(&ahead);
        if (escape.kind == SQL_TOKEN_STRING && sql_lower(*escape.start) != 'u') {
            lexer->at = ahead.at;
            token->length = (size_t)(ahead.at - token->start);
        }
    }
}

void sql_read_any_token(struct sql_lexer *lexer, struct sql_token *token)
{
    *token = take_token(lexer);
    bool quoted = token->kind == SQL_TOKEN_STRING || token->kind == SQL_TOKEN_QUOTED_NAME;
    if (quoted && sql_lower(*token->start) == 'u')
        extend_over_uescape(lexer, token);
}

struct sql_token sql_next_token(struct sql_lexer *lexer)
{
    struct sql_token token;
    if (!sql_read_common_token(lexer, &token))
        sql_read_any_token(lexer, &token);
    return token;
}

bool sql_is_word(struct sql_token token, const char *word)
{
    if (token.kind != SQL_TOKEN_WORD)
        return false;
    for (size_t i = 0; i < token.length; i++)
        if (sql_lower(token.start[i]) != word[i])
            return false;
    return word[token.length] == '\0';
}

enum sql_encoding sql_encoding_named(const char *name)
{
    static const struct {
        const char *name;
        enum sql_encoding encoding;
    } unsafe[] = {
        {"SJIS", SQL_ENCODING_SJIS},        {"SHIFT_JIS_2004", SQL_ENCODING_SJIS},
        {"BIG5", SQL_ENCODING_DOUBLE_BYTE}, {"GBK", SQL_ENCODING_DOUBLE_BYTE},
        {"UHC", SQL_ENCODING_DOUBLE_BYTE},  {"JOHAB", SQL_ENCODING_DOUBLE_BYTE},
        {"GB18030", SQL_ENCODING_GB18030},
    };
    for (size_t i = 0; name && i < sizeof unsafe / sizeof *unsafe; i++)
        if (strcmp(name, unsafe[i].name) == 0)
            return unsafe[i].encoding;
    return SQL_ENCODING_ASCII_SAFE;
}
