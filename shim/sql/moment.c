#include "sql/moment.h"

#include "sql/characters.h"
#include "sql/span.h"

#include <string.h>

enum {
    MOST_OTHER_WORDS = 3, /* in a date, as in 'today at 4 PM UTC' */
    LONGEST_ESCAPED = 128,
};

/* These run a query or a view that a string gives. */
#define RUNNERS_OF_SQL                                                                             \
    "query_to_xml query_to_xml_and_xmlschema table_to_xml table_to_xml_and_xmlschema ts_stat "     \
    "crosstab"

static const struct {
    const char *words;
    const char *type;
} keywords[] = {
    {"current_timestamp", "timestamptz"}, {"localtimestamp", "timestamp"}, {"current_date", "date"},
    {"current_time", "timetz"},           {"localtime", "time"},
};

static bool is_letter(char c)
{
    return sql_lower(c) >= 'a' && sql_lower(c) <= 'z';
}

/* A zone's name, such as America/New_York, is one word. */
static const char *end_of_word(const char *at, const char *end)
{
    while (at < end && (is_letter(*at) || *at == '/' || *at == '_'))
        at++;
    return at;
}

static bool starts_with_now(const char *at, const char *end)
{
    struct sql_cursor word = {.token.start = at};
    while (at + word.token.length < end && is_letter(at[word.token.length]))
        word.token.length++;
    return sql_at(&word, "now today tomorrow yesterday");
}

/* Any other character ends an element of an array, a range, a row or a line of COPY. */
static bool may_be_in_date(char c)
{
    return (c >= '0' && c <= '9') || (c && strchr(" :.+-", c));
}

static bool has_now_among(const char *at, size_t length, size_t most_other_words)
{
    size_t other_words = 0;
    bool has_now = false;
    for (const char *end = at + length; at < end;) {
        if (is_letter(*at)) {
            bool is_now = starts_with_now(at, end);
            has_now |= is_now;
            other_words += !is_now;
            at = end_of_word(at, end);
        } else if (!may_be_in_date(*at++)) {
            if (has_now && other_words <= most_other_words)
                return true;
            has_now = false;
            other_words = 0;
        }
    }
    return has_now && other_words <= most_other_words;
}

/* It is too wordy for a date, and lacks the mark that opens an array, a row or a document. */
static bool is_prose(const char *at, const char *end)
{
    size_t words = 0;
    if (at == end || !(is_letter(*at) || (unsigned char)*at >= 0x80))
        return false;
    for (; at < end && words <= MOST_OTHER_WORDS; at++)
        if (is_letter(*at)) {
            words += !starts_with_now(at, end);
            at = end_of_word(at, end) - 1;
        }
    return words > MOST_OTHER_WORDS;
}

bool sql_value_means_now(const char *value, size_t length)
{
    return !is_prose(value, value + length) && has_now_among(value, length, MOST_OTHER_WORDS);
}

bool sql_data_says_now(const char *data, size_t length)
{
    return has_now_among(data, length, length);
}

static bool string_means_now(const struct sql_cursor *cursor)
{
    char value[LONGEST_ESCAPED];
    if (cursor->symbol != SYM_STRING)
        return false;
    if (sql_string_of(cursor->token, cursor->lexer.dialect, value, sizeof value))
        return sql_value_means_now(value, strlen(value));
    const char *start = cursor->token.start, *end = start + cursor->token.length;
    const char *quote = *start == '$' ? NULL : memchr(start, '\'', cursor->token.length);
    start = quote ? quote + 1 : start;
    return sql_value_means_now(start, (size_t)(end - start));
}

/* Quotes change nothing about the name of a built-in. */
static bool at_built_in(const struct sql_cursor *cursor, const char *names)
{
    struct sql_cursor bare = *cursor;
    if (bare.token.kind == SQL_TOKEN_QUOTED_NAME && *bare.token.start == '"') {
        bare.token.start++;
        bare.token.length -= 2;
    }
    return cursor->symbol >= SYM_WORD && sql_at(&bare, names);
}

/* Moves past the reading, if there is one here. */
static bool read_time(struct sql_cursor *cursor, struct sql_time_reading *reading)
{
    const char *start = cursor->token.start, *end = start + cursor->token.length;
    struct sql_cursor at = *cursor;
    *reading = (struct sql_time_reading){.precision = sql_span(cursor, start, start)};
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++)
        if (at.token.kind == SQL_TOKEN_WORD && sql_at(&at, keywords[i].words))
            reading->type = keywords[i].type;
    if (!reading->type && at.symbol == SYM_PG_CATALOG && sql_peek(&at).symbol == SYM_DOT) {
        sql_move(&at);
        sql_move(&at);
    }
    bool is_now = at_built_in(&at, "now transaction_timestamp");
    if (reading->type || is_now || at_built_in(&at, "age")) {
        sql_move(&at);
        struct sql_lexer inside;
        bool is_call = sql_move_over_parentheses(&at, &inside);
        if (!reading->type && (!is_call || (!is_now && sql_count_items(inside) == 2)))
            return false;
        if (is_call)
            end = inside.end + 1;
        if (is_call && reading->type)
            reading->precision = inside;
        else if (is_now && !sql_count_items(inside))
            reading->type = "timestamptz";
    } else if (!string_means_now(cursor) && !at_built_in(cursor, "xact_start " RUNNERS_OF_SQL)) {
        return false;
    }
    reading->span = sql_span(cursor, start, end);
    return true;
}

bool sql_next_time_reading(struct sql_lexer *rest, struct sql_time_reading *reading)
{
    bool is_qualified = false;  /* so that it may be a label, or another schema's function */
    bool follows_value = false; /* so that a keyword is a label */
    for (struct sql_cursor cursor = sql_cursor_at(*rest); cursor.symbol != SYM_END_OF_TEXT;
         sql_move(&cursor)) {
        if (read_time(&cursor, reading)) {
            if (is_qualified || (follows_value && reading->span.end[-1] != ')'))
                reading->type = NULL;
            rest->at = reading->span.end;
            return true;
        }
        is_qualified = cursor.symbol == SYM_DOT || cursor.symbol == SYM_AS;
        follows_value = cursor.roles & SQL_ROLE_FINAL || cursor.symbol == SYM_CLOSE ||
                        cursor.symbol == SYM_NUMBER || cursor.symbol == SYM_STRING ||
                        cursor.symbol == SYM_PARAMETER || sql_at(&cursor, "null true false end ]");
    }
    return false;
}

static bool names_own_backend(const struct sql_cursor *cursor)
{
    static const char *const prefixes[] = {"txid_",
                                           "pg_current_xact",
                                           "pg_current_snapshot",
                                           "pg_export_snapshot",
                                           "pg_backend_",
                                           "pg_get_backend_",
                                           "pg_stat_",
                                           "pg_lock",
                                           "pg_cursor",
                                           "pg_my_temp_",
                                           "pg_postmaster_",
                                           "inet_client_",
                                           "inet_server_",
                                           "pg_blocking_",
                                           "mxid_age",
                                           "set_config",
                                           "setseed",
                                           "pg_advisory_",
                                           "pg_try_advisory_",
                                           "pg_notify"};
    char name[SQL_NAME_SIZE];
    if (cursor->symbol < SYM_WORD)
        return false;
    if (!sql_name_of(cursor->token, cursor->lexer.dialect, name))
        return true;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

bool sql_reads_own_transaction(struct sql_lexer text)
{
    struct sql_time_reading reading;
    for (struct sql_cursor cursor = sql_cursor_at(text); cursor.symbol != SYM_END_OF_TEXT;
         sql_move(&cursor))
        if (names_own_backend(&cursor) || read_time(&cursor, &reading))
            return true;
    return false;
}

bool sql_shows_clock(struct sql_lexer text)
{
    int depth = 0, condition = -1; /* the depth of the WHERE that is open */
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT; sql_move(&at)) {
        depth += (at.symbol == SYM_OPEN) - (at.symbol == SYM_CLOSE);
        if (depth < condition || (depth == condition && sql_at(&at, "select values ;")))
            condition = -1;
        if (condition < 0 && sql_at(&at, "where"))
            condition = depth;
        if (condition < 0 && at_built_in(&at, "statement_timestamp clock_timestamp timeofday"))
            return true;
    }
    return false;
}

bool sql_locks_rows(struct sql_lexer text)
{
    for (struct sql_cursor cursor = sql_cursor_at(text); cursor.symbol != SYM_END_OF_TEXT;)
        if (!sql_move_over_word(&cursor, "for"))
            sql_move(&cursor);
        else if (sql_at(&cursor, "update share no key"))
            return true;
    return false;
}
