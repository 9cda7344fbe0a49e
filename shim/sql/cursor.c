#include "sql/cursor.h"

#include "sql/common_token.h"

#include <string.h>

static const struct sql_meaning plain_name = {SYM_WORD, SQL_ROLE_PLAIN};

static struct sql_meaning meaning_of_punctuation(struct sql_token token)
{
    switch (token.start[0]) {
    case '(':
        return (struct sql_meaning){SYM_OPEN, 0};
    case ')':
        return (struct sql_meaning){SYM_CLOSE, 0};
    case ',':
        return (struct sql_meaning){SYM_COMMA, 0};
    case ';':
        return (struct sql_meaning){SYM_SEMICOLON, 0};
    case '.':
        return (struct sql_meaning){token.length == 1 ? SYM_DOT : SYM_PUNCTUATION, 0};
    default: {
        bool typecast = token.length == 2 && token.start[1] == ':';
        return (struct sql_meaning){typecast ? SYM_TYPECAST : SYM_PUNCTUATION, 0};
    }
    }
}

static struct sql_meaning meaning_in_quotes(const char *name, size_t length)
{
    struct sql_meaning meaning = length ? sql_meaning_of(name, length) : plain_name;
    if (meaning.symbol == SYM_WORD || (meaning.roles & SQL_ROLE_KEYWORD))
        return plain_name;
    for (size_t i = 0; i < length; i++)
        if (sql_lower(name[i]) != name[i] || !sql_is(name[i], CHAR_LETTER | CHAR_DIGIT))
            return plain_name;
    return meaning;
}

__attribute__((noinline)) static struct sql_meaning
meaning_of_unicode_name(const struct sql_cursor *cursor)
{
    char name[SQL_NAME_SIZE];
    bool known = sql_name_of(cursor->token, cursor->lexer.dialect, name);
    return meaning_in_quotes(name, known ? strlen(name) : 0);
}

static struct sql_meaning meaning_of_word(struct sql_token token, enum sql_symbol previous)
{
    struct sql_meaning meaning = sql_meaning_of(token.start, token.length);
    if (previous == SYM_DOT && (meaning.roles & SQL_ROLE_KEYWORD))
        return plain_name;
    /* Any word may be a column's label; these would be taken for the start of a clause. */
    if (previous == SYM_AS && (meaning.symbol == SYM_AS || meaning.symbol == SYM_INTO))
        return plain_name;
    return meaning;
}

static struct sql_meaning meaning_of(const struct sql_cursor *cursor)
{
    switch (cursor->token.kind) {
    case SQL_TOKEN_WORD:
        return meaning_of_word(cursor->token, cursor->symbol);
    case SQL_TOKEN_QUOTED_NAME:
        return *cursor->token.start == '"'
                   ? meaning_in_quotes(cursor->token.start + 1, cursor->token.length - 2)
                   : meaning_of_unicode_name(cursor);
    case SQL_TOKEN_PUNCTUATION:
        return meaning_of_punctuation(cursor->token);
    case SQL_TOKEN_STRING:
        return (struct sql_meaning){SYM_STRING, SQL_ROLE_FINAL};
    case SQL_TOKEN_NUMBER:
        return (struct sql_meaning){SYM_NUMBER, SQL_ROLE_FINAL};
    case SQL_TOKEN_PARAMETER:
        return (struct sql_meaning){SYM_PARAMETER, SQL_ROLE_FINAL};
    case SQL_TOKEN_OPERATOR:
        return (struct sql_meaning){SYM_OPERATOR, 0};
    case SQL_TOKEN_UNTERMINATED:
        return (struct sql_meaning){SYM_UNTERMINATED, 0};
    case SQL_TOKEN_END:
        break;
    }
    return (struct sql_meaning){SYM_END_OF_TEXT, 0};
}

void sql_move(struct sql_cursor *cursor)
{
    if (!sql_read_common_token(&cursor->lexer, &cursor->token))
        sql_read_any_token(&cursor->lexer, &cursor->token);
    struct sql_meaning meaning = meaning_of(cursor);
    cursor->symbol = meaning.symbol;
    cursor->roles = meaning.roles;
}

struct sql_cursor sql_cursor_at(struct sql_lexer text)
{
    struct sql_cursor cursor = {.lexer = text};
    sql_move(&cursor);
    return cursor;
}

struct sql_cursor sql_peek(const struct sql_cursor *cursor)
{
    struct sql_cursor next = *cursor;
    sql_move(&next);
    return next;
}

/* Compares up to a space or the end of text. No such token holds a space or a quote. */
static bool is_spelled(struct sql_token token, const char *text)
{
    for (size_t i = 0; i < token.length; i++)
        if (!text[i] || sql_lower(token.start[i]) != text[i])
            return false;
    return token.length > 0 && (text[token.length] == ' ' || text[token.length] == '\0');
}

bool sql_at(const struct sql_cursor *cursor, const char *list)
{
    while (!is_spelled(cursor->token, list)) {
        list = strchr(list, ' ');
        if (!list)
            return false;
        list++;
    }
    return true;
}

bool sql_move_over(struct sql_cursor *cursor, enum sql_symbol symbol)
{
    bool found = cursor->symbol == symbol;
    if (found)
        sql_move(cursor);
    return found;
}

bool sql_move_over_word(struct sql_cursor *cursor, const char *list)
{
    bool found = sql_at(cursor, list);
    if (found)
        sql_move(cursor);
    return found;
}

bool sql_move_over_built_in(struct sql_cursor *cursor, enum sql_symbol symbol)
{
    return (!sql_move_over(cursor, SYM_PG_CATALOG) || sql_move_over(cursor, SYM_DOT)) &&
           sql_move_over(cursor, symbol);
}
