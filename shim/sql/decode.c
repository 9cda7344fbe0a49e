/* Turns the text of a token into the name or value that it stands for. */
#include "sql/decode.h"

#include "sql/characters.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

enum {
    SERVER_NAME_LENGTH = 63,
    MAX_PARAMETERS = 65535,
    NO_BYTE = -1,
};

/* The text between the outermost quotes. */
struct source {
    const char *at;
    const char *end;
    char quote;
};

/* Counts all that it is given, and keeps what fits. */
struct sink {
    char *bytes;
    size_t size;
    size_t length;
};

static void put(struct sink *sink, int byte)
{
    if (sink->length < sink->size)
        sink->bytes[sink->length] = (char)byte;
    sink->length++;
}

static bool put_ascii(struct sink *sink, uint32_t code)
{
    put(sink, (int)(code & 0x7F));
    return code > 0 && code < 0x80;
}

/* Undoes doubled quotes and continuations. */
static int next_byte(struct source *source)
{
    while (source->at && source->at < source->end) {
        char byte = *source->at++;
        if (byte != source->quote)
            return (unsigned char)byte;
        if (*source->at == source->quote)
            return (unsigned char)*source->at++;
        source->at = sql_continuation(source->at, source->end);
    }
    return NO_BYTE;
}

static int digit_value(int byte, unsigned base)
{
    char lower = sql_lower((char)byte);
    int value = lower >= '0' && lower <= '9' ? lower - '0' : lower >= 'a' ? lower - 'a' + 10 : -1;
    return value < (int)base ? value : -1;
}

static size_t read_digits(struct source *source, unsigned base, size_t most, uint32_t *code)
{
    size_t count = 0;
    for (; count < most && source->at < source->end && digit_value(*source->at, base) >= 0; count++)
        *code = *code * base + (uint32_t)digit_value(*source->at++, base);
    return count;
}

static bool decode_backslash(struct source *source, struct sink *sink)
{
    static const char letters[] = "bfnrt";
    static const char controls[] = "\b\f\n\r\t";
    uint32_t code = 0;
    if ((unsigned char)*source->at >= 0x80)
        return true;
    if (read_digits(source, 8, 3, &code) > 0)
        return put_ascii(sink, code);
    char letter = *source->at++;
    if (letter == 'x' && read_digits(source, 16, 2, &code) > 0)
        return put_ascii(sink, code);
    if (letter == 'u' || letter == 'U') {
        size_t digits = letter == 'u' ? 4 : 8;
        return read_digits(source, 16, digits, &code) == digits && put_ascii(sink, code);
    }
    const char *control = memchr(letters, letter, sizeof letters - 1);
    put(sink, control ? controls[control - letters] : letter);
    /* Whether \v is a vertical tab or a letter depends on the server's version. */
    return letter != 'v';
}

static bool decode_unicode(struct source *source, struct sink *sink, int escape)
{
    int byte = next_byte(source);
    if (byte == escape)
        return put_ascii(sink, (uint32_t)byte);
    uint32_t code = 0;
    size_t digits = byte == '+' ? 6 : 4;
    for (size_t i = 0; i < digits; i++) {
        if (i > 0 || byte == '+')
            byte = next_byte(source);
        if (digit_value(byte, 16) < 0)
            return false;
        code = code * 16 + (uint32_t)digit_value(byte, 16);
    }
    return put_ascii(sink, code);
}

static struct sql_lexer lexer_over(struct sql_token token, struct sql_dialect dialect)
{
    return (struct sql_lexer){token.start, token.start + token.length, dialect};
}

/* Takes what follows the quotes of a U& token: nothing, or UESCAPE and a string. */
static int unicode_escape_in(struct sql_lexer rest)
{
    if (sql_next_token(&rest).kind == SQL_TOKEN_END)
        return '\\';
    struct sql_lexer escape;
    if (!sql_string_in_place(sql_next_token(&rest), rest.dialect, &escape))
        return NO_BYTE;
    return escape.end - escape.at == 1 ? (unsigned char)*escape.at : NO_BYTE;
}

static bool decode_quoted(struct sql_token token, struct sql_dialect dialect, struct sink *sink)
{
    struct sql_lexer text = lexer_over(token, dialect);
    char quote = token.kind == SQL_TOKEN_STRING ? '\'' : '"';
    const char *open = memchr(token.start, quote, token.length);
    enum sql_quoting quoting = sql_quoting_of(*token.start, dialect);
    text.at = open ? sql_quotes_end(open, &text, quoting) : NULL;
    if (!text.at)
        return false;
    int escape = quoting == SQL_QUOTING_BACKSLASH ? '\\' : NO_BYTE;
    if (quoting == SQL_QUOTING_UNICODE) {
        escape = unicode_escape_in(text);
        if (escape == NO_BYTE)
            return false;
    }

    struct source source = {open + 1, text.at - 1, quote};
    for (int byte = next_byte(&source); byte != NO_BYTE; byte = next_byte(&source)) {
        if (byte != escape) {
            put(sink, byte);
            if (sql_step(source.at - 1, source.end, dialect.encoding) == 2)
                put(sink, *source.at++);
        } else if (quoting == SQL_QUOTING_UNICODE ? !decode_unicode(&source, sink, escape)
                                                  : !decode_backslash(&source, sink)) {
            return false;
        }
    }
    return true;
}

bool sql_string_in_place(struct sql_token token, struct sql_dialect dialect, struct sql_lexer *text)
{
    if (token.kind != SQL_TOKEN_STRING)
        return false;
    *text = lexer_over(token, dialect);
    if (*token.start == '$') {
        const char *tag_end = memchr(token.start + 1, '$', token.length - 1);
        if (!tag_end)
            return false;
        text->at = tag_end + 1;
        text->end -= text->at - token.start;
        return true;
    }
    enum sql_quoting quoting = sql_quoting_of(*token.start, dialect);
    text->at += *token.start == '\'' ? 1 : 2;
    text->end--;
    size_t length = (size_t)(text->end - text->at);
    return quoting != SQL_QUOTING_UNICODE && !memchr(text->at, '\'', length) &&
           (quoting != SQL_QUOTING_BACKSLASH || !memchr(text->at, '\\', length));
}

bool sql_string_is_known(struct sql_token token, struct sql_dialect dialect)
{
    struct sql_lexer text;
    struct sink nowhere = {0};
    return sql_string_in_place(token, dialect, &text) ||
           (token.kind == SQL_TOKEN_STRING && decode_quoted(token, dialect, &nowhere));
}

bool sql_string_of(struct sql_token token, struct sql_dialect dialect, char *value, size_t size)
{
    struct sink sink = {value, size, 0};
    struct sql_lexer text;
    if (sql_string_in_place(token, dialect, &text)) {
        sink.length = (size_t)(text.end - text.at);
        if (sink.length < size)
            memcpy(value, text.at, sink.length);
    } else if (token.kind != SQL_TOKEN_STRING || !decode_quoted(token, dialect, &sink)) {
        return false;
    }
    put(&sink, '\0');
    return sink.length <= size;
}

static bool is_ascii(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] >= 0x80)
            return false;
    return true;
}

bool sql_name_of(struct sql_token token, struct sql_dialect dialect, char name[SQL_NAME_SIZE])
{
    struct sink sink = {name, SQL_NAME_SIZE, 0};
    if (token.kind == SQL_TOKEN_WORD) {
        sink.length = token.length;
        memcpy(name, token.start, token.length < SQL_NAME_SIZE ? token.length : SQL_NAME_SIZE);
    } else if (token.kind != SQL_TOKEN_QUOTED_NAME || !decode_quoted(token, dialect, &sink)) {
        name[0] = '\0';
        return false;
    }
    if (sink.length > SERVER_NAME_LENGTH && is_ascii(name, SERVER_NAME_LENGTH))
        sink.length = SERVER_NAME_LENGTH;
    bool fits = sink.length < SQL_NAME_SIZE;
    name[fits ? sink.length : 0] = '\0';
    if (token.kind == SQL_TOKEN_WORD)
        sql_fold_case(name, dialect.encoding);
    return fits;
}

void sql_fold_case(char *text, enum sql_encoding encoding)
{
    const char *end = text + strlen(text);
    for (; text < end; text += sql_step(text, end, encoding))
        *text = sql_lower(*text);
}

unsigned sql_parameter_number(struct sql_token token)
{
    unsigned number = 0;
    for (size_t i = 1; i < token.length; i++) {
        number = number * 10 + (unsigned)(token.start[i] - '0');
        if (number > MAX_PARAMETERS)
            return UINT_MAX;
    }
    return number;
}
