#include "session/dialect.h"

#include "session/literal.h"
#include "sql/characters.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *const names[] = {"client_encoding", "standard_conforming_strings", "DateStyle",
                                    "IntervalStyle", "TimeZone"};

enum {
    NAME_COUNT = sizeof names / sizeof *names,
    VALUE_SIZE = 256, /* the server's limit on a time zone, the longest of them */
};

bool dialect_lexes_by(const char *setting)
{
    return strcmp(setting, names[0]) == 0 || strcmp(setting, names[1]) == 0;
}

bool dialect_includes(const char *setting)
{
    for (size_t i = 0; i < NAME_COUNT; i++)
        if (strcasecmp(setting, names[i]) == 0)
            return true;
    return false;
}

bool dialect_dates_by(const char *setting)
{
    return dialect_includes(setting) && !dialect_lexes_by(setting);
}

const char *dialect_encoding(const struct libpq *pq, PGconn *conn)
{
    /* PQclientEncoding gives no answer once the connection is lost. */
    const char *name = pq->PQparameterStatus(conn, names[0]);
    return pq->pg_encoding_to_char(name ? pq->pg_char_to_encoding(name) : 0);
}

static struct sql_dialect lexing_of(const struct libpq *pq, PGconn *conn)
{
    const char *encoding = pq->PQparameterStatus(conn, names[0]);
    const char *standard = pq->PQparameterStatus(conn, names[1]);
    return (struct sql_dialect){sql_encoding_named(encoding ? encoding : ""),
                                standard && strcmp(standard, "off") == 0};
}

struct sql_lexer dialect_lexer(const struct libpq *pq, PGconn *conn, const char *sql)
{
    size_t length = strlen(sql);
    struct sql_lexer lexer = {.at = sql, .end = sql + length};
    if (!literal_is_portable(sql, length))
        lexer.dialect = lexing_of(pq, conn);
    return lexer;
}

const struct dialect *dialect_of(struct table *known, const struct libpq *pq, PGconn *conn)
{
    char key[NAME_COUNT * VALUE_SIZE + 1], *end = key;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        const char *value = pq->PQparameterStatus(conn, names[i]);
        size_t length = value ? strcspn(value, "\n") : 0;
        if (length && length < VALUE_SIZE)
            end = mempcpy(end, value, length);
        *end++ = '\n';
    }
    *end = '\0';
    struct dialect *dialect = table_obtain(known, key, sizeof *dialect);
    if (dialect && !dialect->encoding) {
        dialect->lexing = lexing_of(pq, conn);
        dialect->encoding = dialect_encoding(pq, conn);
    }
    return dialect;
}

bool dialects_lex_differently(const struct table *known)
{
    const struct sql_dialect *first = NULL;
    TABLE_EACH(const struct dialect, dialect, known)
    {
        first = first ? first : &dialect->lexing;
        if (dialect->lexing.encoding != first->encoding ||
            dialect->lexing.backslash_escapes != first->backslash_escapes)
            return true;
    }
    return false;
}

/* A date or a time has several numbers, or a long one. */
static bool may_be_dated(struct sql_token string)
{
    size_t digits = 0, numbers = 0;
    for (size_t i = 1; i < string.length; i++) {
        bool is_digit = sql_is(string.start[i], CHAR_DIGIT);
        digits += is_digit;
        numbers += is_digit && !sql_is(string.start[i - 1], CHAR_DIGIT);
    }
    return numbers > 1 || digits > 3;
}

bool text_may_hold_date(const char *sql, struct sql_dialect lexing)
{
    struct sql_lexer lexer = {sql, sql + strlen(sql), lexing};
    for (struct sql_token token; (token = sql_next_token(&lexer)).kind != SQL_TOKEN_END;)
        if (token.kind == SQL_TOKEN_STRING && may_be_dated(token))
            return true;
    return strcasestr(sql, "'today") || strcasestr(sql, "'tomorrow") ||
           strcasestr(sql, "'yesterday");
}

static void add_set_config(struct buffer *sql, const char *name, const char *value, bool local)
{
    buffer_format(sql, "pg_catalog.set_config('%s', ", name);
    literal_add(sql, value, "UTF8");
    buffer_add(sql, local ? ", true)" : ", false)");
}

/* Copies the value at that place in a key, and returns the place of the next. */
static const char *next_value(const char *at, char value[VALUE_SIZE])
{
    size_t length = strcspn(at, "\n");
    (void)snprintf(value, VALUE_SIZE, "%.*s", (int)length, at);
    return at + length + 1;
}

void dialect_add_visit(struct buffer *sql, const struct dialect *to, bool local)
{
    char value[VALUE_SIZE];
    const char *at = to->entry.key;
    for (size_t i = 0; i < NAME_COUNT; i++)
        buffer_format(sql, "%s pg_catalog.current_setting('%s')", i ? "," : "SELECT", names[i]);
    for (size_t i = 0; i < NAME_COUNT; i++) {
        at = next_value(at, value);
        buffer_add(sql, *value ? ", " : "");
        if (*value)
            add_set_config(sql, names[i], value, local);
    }
}

void dialect_add_return(struct buffer *sql, const struct libpq *pq, const PGresult *row, bool local)
{
    for (int i = 0; i < NAME_COUNT; i++) {
        buffer_add(sql, i ? ", " : "");
        add_set_config(sql, names[i], pq->PQgetvalue(row, 0, i), local);
    }
}

/* A new backend takes far longer over its first call of a function than over a SET. */
static void add_assignment(struct buffer *sql, const char *name, const char *value, bool local)
{
    if (literal_is_portable(value, strlen(value)) && !strchr(value, '\'')) {
        buffer_format(sql, "SET %s%s = '%s';", local ? "LOCAL " : "", name, value);
        return;
    }
    buffer_add(sql, "SELECT ");
    add_set_config(sql, name, value, local);
    buffer_add(sql, ";");
}

void dialect_add_change(struct buffer *sql, const struct dialect *from, const struct dialect *to,
                        bool local)
{
    char old[VALUE_SIZE], new[VALUE_SIZE];
    const char *old_at = from->entry.key, *new_at = to->entry.key;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        old_at = next_value(old_at, old);
        new_at = next_value(new_at, new);
        if (*new &&strcmp(old, new) != 0)
            add_assignment(sql, names[i], new, local);
    }
}
