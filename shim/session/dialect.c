#include "session/dialect.h"

#include "session/literal.h"

#include <stdio.h>
#include <string.h>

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

/* A new backend takes far longer over its first call of a function than over a SET. */
static void add_assignment(struct buffer *sql, const char *name, const char *value, bool local)
{
    if (literal_is_portable(value, strlen(value)) && !strchr(value, '\'')) {
        buffer_format(sql, "SET %s%s = '%s';", local ? "LOCAL " : "", name, value);
        return;
    }
    buffer_format(sql, "SELECT pg_catalog.set_config('%s', ", name);
    literal_add(sql, value, "UTF8");
    buffer_add(sql, local ? ", true);" : ", false);");
}

void dialect_add_change(struct buffer *sql, const struct dialect *from, const struct dialect *to,
                        bool local)
{
    const char *old = from->entry.key, *new = to->entry.key;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        size_t length = strcspn(new, "\n");
        if (length && strncmp(old, new, length + 1) != 0) {
            char value[VALUE_SIZE];
            (void)snprintf(value, sizeof value, "%.*s", (int)length, new);
            add_assignment(sql, names[i], value, local);
        }
        old += strcspn(old, "\n") + 1;
        new += length + 1;
    }
}
