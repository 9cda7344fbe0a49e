/* What the lexer and the decoding of tokens share: characters, and where quoting ends. */
#pragma once

#include "sql/lexer.h"

enum sql_class {
    CHAR_SPACE = 1 << 0,
    CHAR_LETTER = 1 << 1, /* also the underscore, and every byte beyond ASCII */
    CHAR_DIGIT = 1 << 2,
    CHAR_DOLLAR = 1 << 3,
    CHAR_OPERATOR = 1 << 4,
    CHAR_NONSTANDARD = 1 << 5, /* an operator that holds one of these may end in a sign */
    CHAR_SEPARATOR = 1 << 6,   /* is a token by itself, whatever follows */
};

__attribute__((visibility("hidden"))) extern const unsigned char sql_classes[256];

static inline bool sql_is(char byte, unsigned classes)
{
    return (sql_classes[(unsigned char)byte] & classes) != 0;
}

enum sql_quoting {
    SQL_QUOTING_PLAIN,
    SQL_QUOTING_BACKSLASH,
    SQL_QUOTING_UNICODE,
    SQL_QUOTING_BITS,
};

static inline char sql_lower(char byte)
{
    return (char)(byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte);
}

/* The bytes to step over so as not to land on a trailing byte that looks like ASCII. A four-byte
 * character of GB18030 is two such steps. No trailing byte is below '0', so quotes, dollars,
 * comment marks and line ends can be searched for without regard to the encoding. */
static inline size_t sql_step(const char *at, const char *end, enum sql_encoding encoding)
{
    unsigned char lead = (unsigned char)at[0];
    if (lead < 0x80 || encoding == SQL_ENCODING_ASCII_SAFE)
        return 1;
    bool half_width_kana = encoding == SQL_ENCODING_SJIS && lead >= 0xA1 && lead <= 0xDF;
    return !half_width_kana && end - at > 1 && (unsigned char)at[1] >= '0' ? 2 : 1;
}

/* How a string or name that starts with this byte, a prefix or its quote, is to be read. */
enum sql_quoting sql_quoting_of(char first, struct sql_dialect dialect);

/* Takes the place after a string's closing quote. Returns the place after the quote that
 * continues it on a later line, or NULL. */
const char *sql_continuation(const char *at, const char *end);

/* Takes an opening quote. Returns the place after the last closing one, or NULL. */
const char *sql_quotes_end(const char *open, const struct sql_lexer *lexer,
                           enum sql_quoting quoting);
