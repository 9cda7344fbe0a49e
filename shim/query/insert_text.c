#include "query/insert_text.h"

#include "session/literal.h"
#include "sql/span.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum type_oid {
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    TEXT = 25,
    BPCHAR = 1042,
    VARCHAR = 1043,
    DATE = 1082,
    TIMESTAMP = 1114,
    TIMESTAMPTZ = 1184,
    UUID = 2950,
};

enum {
    MICROSECONDS = 1000000,
    SECONDS_IN_A_DAY = 86400,
};

static void add_span(struct buffer *sql, struct sql_lexer span)
{
    buffer_append(sql, span.at, sql_span_length(span));
}

/* Returns the number of values in each row from now on. */
static size_t add_columns(struct buffer *sql, const struct sql_insert *insert,
                          struct supply *supplies, size_t count)
{
    size_t width = insert->width;
    bool has_list = sql_span_length(insert->columns) || insert->source == SQL_INSERT_DEFAULT_VALUES;
    if (!has_list) {
        for (size_t i = 0; i < count; i++)
            width = supplies[i].place < width ? width : supplies[i].place + 1;
        return width;
    }
    buffer_add(sql, " (");
    add_span(sql, insert->columns);
    for (size_t i = 0; i < count; i++) {
        if (supplies[i].place < insert->width)
            continue;
        buffer_add(sql, width ? ", " : "");
        literal_add_name(sql, supplies[i].column);
        supplies[i].place = width++;
    }
    buffer_add(sql, ")");
    return width;
}

/* Whether no data can change how many rows the functions in a select list make. */
static bool makes_fixed_rows(struct sql_lexer list)
{
    for (struct sql_cursor at = sql_cursor_at(list); at.symbol != SYM_END_OF_TEXT; sql_move(&at)) {
        bool is_name = at.token.kind == SQL_TOKEN_WORD || at.token.kind == SQL_TOKEN_QUOTED_NAME;
        if (sql_at(&at, "select table") ||
            (is_name && sql_peek(&at).symbol == SYM_OPEN &&
             !sql_at(&at, "unnest generate_series cast now numeric varchar")))
            return false;
    }
    return true;
}

/* The rows of a SELECT get their values in the order in which it makes them. If it inserts them in
 * another, they come back in another, and the digest differs. With no FROM, the rows come from
 * functions in its list, which run in step with each other and after the rows are numbered. One
 * that now made fewer would be padded with nulls, so any such gives each row the first value. */
static void add_value_for_each_row(struct buffer *sql, const struct sql_insert *insert,
                                   const struct supply *supply)
{
    struct sql_cursor tail = sql_cursor_at(insert->tail);
    bool is_numbered = sql_at(&tail, "from") || !makes_fixed_rows(insert->rows);
    buffer_add(sql, is_numbered ? "" : "pg_catalog.unnest");
    for (size_t i = 0; i < BUFFER_COUNT(&supply->values, struct plain_value); i++)
        buffer_format(sql, "%s\"%s\"", i ? "," : "('{",
                      BUFFER_ITEMS(&supply->values, struct plain_value)[i].text);
    buffer_format(sql, "}'::%s[])%s", supply->type,
                  is_numbered ? "[pg_catalog.row_number() OVER ()]" : "");
}

static bool add_supplied(struct buffer *sql, const struct sql_insert *insert,
                         const struct supply *supply, size_t row, bool is_default)
{
    size_t rows = BUFFER_COUNT(&supply->values, struct plain_value);
    const struct plain_value *values = BUFFER_ITEMS(&supply->values, struct plain_value);
    if (supply->expression && is_default)
        buffer_add(sql, supply->expression);
    else if (row >= rows || !*values[row].text)
        return false;
    else if (insert->source == SQL_INSERT_SELECT && rows > 1)
        add_value_for_each_row(sql, insert, supply);
    else
        buffer_format(sql, "'%s'", values[row].text);
    return true;
}

static void add_row(struct buffer *sql, const struct sql_insert *insert, struct sql_lexer values,
                    size_t row, size_t width, const struct supply *supplies, size_t count)
{
    if (insert->has_star)
        add_span(sql, values);
    for (size_t place = insert->has_star ? insert->width : 0; place < width; place++) {
        struct sql_lexer value;
        bool is_given = place < insert->width && sql_next_item(&values, &value);
        bool is_supplied = false;
        buffer_add(sql, place ? ", " : "");
        for (size_t i = 0; !is_supplied && i < count; i++)
            is_supplied =
                supplies[i].place == place &&
                add_supplied(sql, insert, &supplies[i], row, !is_given || sql_is_default(value));
        if (!is_supplied && is_given)
            add_span(sql, value);
        else if (!is_supplied)
            buffer_add(sql, "DEFAULT");
    }
}

void insert_text_add(struct buffer *sql, const char *start, const struct sql_insert *insert,
                     struct supply *supplies, size_t count)
{
    bool selects = insert->source == SQL_INSERT_SELECT, overrides = insert->overrides;
    for (size_t i = 0; i < count; i++)
        overrides |= !supplies[i].expression;
    buffer_append(sql, start, (size_t)(insert->head_end - start));
    size_t width = add_columns(sql, insert, supplies, count);
    buffer_add(sql, overrides ? " OVERRIDING SYSTEM VALUE" : "");
    buffer_add(sql, selects ? " SELECT " : " VALUES (");
    struct sql_lexer rows = insert->rows, values;
    for (size_t row = 0; sql_insert_next_row(insert, &rows, &values); row++) {
        buffer_add(sql, row ? "), (" : "");
        add_row(sql, insert, values, row, width, supplies, count);
    }
    buffer_add(sql, selects ? " " : ")");
    add_span(sql, insert->tail);
}

static int64_t big_endian(const struct returned_cell *cell)
{
    uint64_t number = cell->bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < cell->length; i++)
        number = number << 8 | (unsigned char)cell->bytes[i];
    return (int64_t)number;
}

/* gmtime_r would read the host's time zone files, and count leap seconds by some. */
static void write_date(struct plain_value *value, int64_t days)
{
    static const int months[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int year = 2000, month = 0;
    for (; days >= 0 && year <= 9999; year += month == 11, month = (month + 1) % 12) {
        bool is_leap = month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        if (days < months[month] + is_leap) {
            (void)snprintf(value->text, sizeof value->text, "%d-%02d-%02d", year, month + 1,
                           (int)days + 1);
            return;
        }
        days -= months[month] + is_leap;
    }
}

static void write_timestamp(struct plain_value *value, int64_t time, const char *zone)
{
    int64_t seconds = time / MICROSECONDS;
    int of_day = (int)(seconds % SECONDS_IN_A_DAY);
    write_date(value, time < 0 ? -1 : seconds / SECONDS_IN_A_DAY);
    size_t length = strlen(value->text);
    if (length)
        (void)snprintf(value->text + length, sizeof value->text - length, " %02d:%02d:%02d.%06d%s",
                       of_day / 3600, of_day / 60 % 60, of_day % 60, (int)(time % MICROSECONDS),
                       zone);
}

static void write_binary(struct plain_value *value, Oid type, const struct returned_cell *cell)
{
    if (type == INT2 || type == INT4 || type == INT8)
        (void)snprintf(value->text, sizeof value->text, "%" PRId64, big_endian(cell));
    else if (type == TIMESTAMP || type == TIMESTAMPTZ)
        write_timestamp(value, big_endian(cell), type == TIMESTAMPTZ ? "+00" : "");
    else if (type == DATE)
        write_date(value, big_endian(cell));
    for (size_t i = 0; type == UUID && cell->length == 16 && i < 16; i++)
        (void)snprintf(value->text + 2 * i, 3, "%02x", (unsigned char)cell->bytes[i]);
}

bool plain_value_of(const struct returned_column *column, const struct returned_cell *cell,
                    struct plain_value *value)
{
    *value = (struct plain_value){0};
    if (!column->is_binary || column->type == TEXT || column->type == VARCHAR ||
        column->type == BPCHAR)
        memcpy(value->text, cell->bytes, cell->length);
    else if (cell->length)
        write_binary(value, column->type, cell);
    return *value->text && !value->text[strspn(value->text, "0123456789abcdef-+:. ")];
}
