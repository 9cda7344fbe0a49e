/* Splits SQL into tokens as PostgreSQL's scanner does. Pure: no libpq and no allocation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Client encodings differ here only in whether a trailing byte can look like ASCII. */
enum sql_encoding {
    SQL_ENCODING_ASCII_SAFE,
    SQL_ENCODING_SJIS,
    SQL_ENCODING_DOUBLE_BYTE,
    SQL_ENCODING_GB18030,
};

struct sql_dialect {
    enum sql_encoding encoding;
    bool backslash_escapes; /* standard_conforming_strings is off */
};

enum sql_token_kind {
    SQL_TOKEN_END,
    SQL_TOKEN_WORD, /* a keyword or an unquoted identifier */
    SQL_TOKEN_QUOTED_NAME,
    SQL_TOKEN_STRING, /* any kind of quoting, with its prefix and continuations */
    SQL_TOKEN_NUMBER,
    SQL_TOKEN_PARAMETER,
    SQL_TOKEN_OPERATOR,
    SQL_TOKEN_PUNCTUATION,
    SQL_TOKEN_UNTERMINATED, /* a quote or comment that runs to the end of the text */
};

/* Points into the text being read. */
struct sql_token {
    enum sql_token_kind kind;
    const char *start;
    size_t length;
};

struct sql_lexer {
    const char *at;
    const char *end;
    struct sql_dialect dialect;
};

/* Holds 63 characters of any client encoding, which is more than the server keeps of a name. */
enum {
    SQL_NAME_SIZE = 256
};

/* Takes an encoding's name as the server reports it. */
enum sql_encoding sql_encoding_named(const char *name);

/* Skips spaces and comments. */
struct sql_token sql_next_token(struct sql_lexer *lexer);

/* Whether token is this unquoted word, given in lower case. */
bool sql_is_word(struct sql_token token, const char *word);

/* Writes the name that a word or quoted name stands for: folded or unquoted, and cut to 63 bytes
 * where it is ASCII. False if it cannot be told, as for a Unicode escape beyond ASCII. */
bool sql_name_of(struct sql_token token, struct sql_dialect dialect, char name[SQL_NAME_SIZE]);

/* Writes the value of a string token and a terminator; token.length bytes always suffice.
 * False if it does not fit, or if an escape stands for something beyond ASCII. */
bool sql_string_of(struct sql_token token, struct sql_dialect dialect, char *value, size_t size);
