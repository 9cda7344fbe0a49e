#include "query/columns.h"

#include <stdlib.h>
#include <string.h>

static const char *column_text(const struct libpq *pq, const PGresult *result, int column)
{
    const char *text = pq->PQgetvalue(result, 0, column);
    return text ? text : "";
}

static uint64_t leading_number(const char *text, size_t digits, int base)
{
    char copy[sizeof "00000000"] = {0};
    memcpy(copy, text, strnlen(text, digits));
    return strtoull(copy, NULL, base);
}

/* bytea_output may be hex or escape. */
int64_t column_time(const struct libpq *pq, const PGresult *result, int column)
{
    const char *text = column_text(pq, result, column);
    if (text[0] == '\\' && text[1] == 'x')
        return (int64_t)strtoull(text + 2, NULL, 16);
    uint64_t time = 0;
    while (*text) {
        bool is_octal = text[0] == '\\' && text[1] != '\\';
        time = time << 8 | (is_octal ? leading_number(text + 1, 3, 8) : (unsigned char)*text);
        text += strnlen(text, is_octal ? 4 : 1 + (*text == '\\'));
    }
    return (int64_t)time;
}

uint64_t column_position(const struct libpq *pq, const PGresult *result, int column)
{
    char *slash;
    uint64_t high = strtoull(column_text(pq, result, column), &slash, 16);
    return *slash == '/' ? high << 32 | strtoull(slash + 1, NULL, 16) : 0;
}

uint64_t column_number(const struct libpq *pq, const PGresult *result, int column)
{
    return (uint64_t)strtoll(column_text(pq, result, column), NULL, 10);
}

uint32_t column_timeline(const struct libpq *pq, const PGresult *result, int column)
{
    return (uint32_t)leading_number(column_text(pq, result, column), 8, 16);
}
