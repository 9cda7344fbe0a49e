/* The lexer's fast path: the tokens that make up most of a statement, read without a call. */
#pragma once

#include "sql/characters.h"

void sql_read_any_token(struct sql_lexer *lexer, struct sql_token *token);

static inline const char *sql_run_end(const char *at, const char *end, unsigned classes)
{
    while (at < end && sql_is(*at, classes))
        at++;
    return at;
}

/* Each of these returns NULL where the token may be of a kind that needs a closer look. */
static inline const char *sql_common_word_end(const char *at, const struct sql_lexer *lexer)
{
    const char *stop = sql_run_end(at + 1, lexer->end, CHAR_LETTER | CHAR_DIGIT | CHAR_DOLLAR);
    bool may_be_prefix = stop == at + 1 && stop < lexer->end && (*stop == '\'' || *stop == '&');
    return may_be_prefix || lexer->dialect.encoding != SQL_ENCODING_ASCII_SAFE ? NULL : stop;
}

static inline const char *sql_common_number_end(const char *at, const char *end)
{
    const char *stop = sql_run_end(at + 1, end, CHAR_DIGIT);
    return stop < end && (*stop == '.' || sql_is(*stop, CHAR_LETTER)) ? NULL : stop;
}

static inline const char *sql_common_quoted_name_end(const char *at, const char *end)
{
    do
        at++;
    while (at < end && *at != '"');
    return at == end || (at + 1 < end && at[1] == '"') ? NULL : at + 1;
}

/* Returns false, having skipped only spaces, to leave the token to sql_read_any_token. */
static inline bool sql_read_common_token(struct sql_lexer *lexer, struct sql_token *token)
{
    const char *end = lexer->end;
    const char *at = lexer->at = sql_run_end(lexer->at, end, CHAR_SPACE);
    const char *stop = NULL;
    enum sql_token_kind kind = SQL_TOKEN_PUNCTUATION;
    if (at == end) {
        kind = SQL_TOKEN_END;
        stop = at;
    } else if (sql_is(*at, CHAR_LETTER)) {
        kind = SQL_TOKEN_WORD;
        stop = sql_common_word_end(at, lexer);
    } else if (sql_is(*at, CHAR_SEPARATOR)) {
        stop = at + 1;
    } else if (*at == '"') {
        kind = SQL_TOKEN_QUOTED_NAME;
        stop = sql_common_quoted_name_end(at, end);
    } else if (sql_is(*at, CHAR_DIGIT)) {
        kind = SQL_TOKEN_NUMBER;
        stop = sql_common_number_end(at, end);
    } else if (end - at > 1 && *at == '.') {
        stop = at[1] == '.' || sql_is(at[1], CHAR_DIGIT) ? NULL : at + 1;
    } else if (end - at > 1 && sql_is(*at, CHAR_OPERATOR)) {
        kind = SQL_TOKEN_OPERATOR;
        stop = sql_is(at[1], CHAR_OPERATOR) ? NULL : at + 1;
    }
    if (!stop)
        return false;
    *token = (struct sql_token){kind, at, (size_t)(stop - at)};
    lexer->at = stop;
    return true;
}
