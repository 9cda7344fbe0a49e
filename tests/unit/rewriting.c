/* What a replay reads of SQL, and the INSERTs that it writes. */
#include "query/insert_text.h"
#include "sql/generated.h"
#include "sql/moment.h"
#include "sql/portal.h"
#include "sql/span.h"

#include <pg_query.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define EACH(row, rows)                                                                            \
    for (const __typeof__((rows)[0]) *(row) = (rows);                                              \
         (row) < (rows) + sizeof(rows) / sizeof *(rows); (row)++)

static struct sql_lexer text_of(const char *sql)
{
    return (struct sql_lexer){.at = sql, .end = sql + strlen(sql)};
}

/* Gives the column id, which is the table's second, the values 7 and 8. */
static void assert_rewritten(const char *sql, const char *expected)
{
    static const struct plain_value values[] = {{"7"}, {"8"}};
    struct sql_insert insert;
    struct buffer written = {0};
    assert_true(sql_read_insert(text_of(sql), &insert));
    struct supply supply = {"id", sql_insert_place(&insert, "id", 1), .type = "integer"};
    buffer_append(&supply.values, values, sizeof values);
    insert_text_add(&written, sql, &insert, &supply, 1);
    assert_string_equal(written.data, expected);
    PgQueryParseResult parsed = pg_query_parse(written.data);
    assert_null(parsed.error);
    pg_query_free_parse_result(parsed);
    buffer_free(&supply.values);
    buffer_free(&written);
}

static void insert_gets_its_values_in_every_form(void **state)
{
    (void)state;
    assert_rewritten("INSERT INTO s.t AS x (a /* , */) VALUES (f(1, 2)), (ARRAY[1, 2]) RETURNING *",
                     "INSERT INTO s.t AS x (a /* , */, \"id\") OVERRIDING SYSTEM VALUE "
                     "VALUES (f(1, 2), '7'), (ARRAY[1, 2], '8') RETURNING *");
    assert_rewritten("insert into t(ID, a)overriding system value values(default,'),' -- (\n)",
                     "insert into t (ID, a) OVERRIDING SYSTEM VALUE VALUES ('7', '),')");
    assert_rewritten("INSERT INTO t VALUES (1)",
                     "INSERT INTO t OVERRIDING SYSTEM VALUE VALUES (1, '7')");
    assert_rewritten("INSERT INTO t DEFAULT VALUES RETURNING id",
                     "INSERT INTO t (\"id\") OVERRIDING SYSTEM VALUE VALUES ('7') RETURNING id");
    assert_rewritten(
        "INSERT INTO t (a) SELECT b IS DISTINCT FROM c AS from FROM u",
        "INSERT INTO t (a, \"id\") OVERRIDING SYSTEM VALUE SELECT b IS DISTINCT FROM c "
        "AS from, ('{\"7\",\"8\"}'::integer[])[pg_catalog.row_number() OVER ()]  FROM u");
}

static void insert_of_another_form_is_not_read(void **state)
{
    static const char *const others[] = {
        "WITH x AS (SELECT) INSERT INTO t VALUES (1)",
        "INSERT INTO t (a[1]) VALUES (1)",
        "INSERT INTO t (a.b) VALUES (1)",
        "INSERT INTO t (SELECT 1)",
        "INSERT INTO t TABLE u",
        "INSERT INTO t OVERRIDING USER VALUE VALUES (1)",
        "INSERT INTO t VALUES (2), (1) ORDER BY 1",
        "INSERT INTO t (a, b) VALUES ((f()).*)",
        "INSERT INTO t (a) SELECT DISTINCT v FROM u",
        "INSERT INTO t (a) SELECT 1 UNION SELECT 2",
        "INSERT INTO t (a) VALUES (1",
    };
    struct sql_insert insert;
    (void)state;
    EACH(sql, others)
    {
        if (sql_read_insert(text_of(*sql), &insert))
            fail_msg("%s", *sql);
    }
}

static void generator_reads_no_data(void **state)
{
    static const struct {
        const char *sql;
        enum sql_generator_kind kind;
        bool is_transaction_time;
    } rows[] = {
        {"nextval('s'::regclass)", SQL_GENERATOR_SEQUENCE, false},
        {"(pg_catalog.nextval('s'))::integer", SQL_GENERATOR_SEQUENCE, false},
        {"now()", SQL_GENERATOR_CLOCK, true},
        {"(CURRENT_TIMESTAMP)", SQL_GENERATOR_CLOCK, true},
        {"CURRENT_TIMESTAMP(3)", SQL_GENERATOR_CLOCK, false},
        {"now()::date", SQL_GENERATOR_CLOCK, false},
        {"(now() AT TIME ZONE 'utc'::text)", SQL_GENERATOR_CLOCK, false},
        {"statement_timestamp()", SQL_GENERATOR_CLOCK, false},
        {"extensions.uuid_generate_v4()", SQL_GENERATOR_UUID, false},
        {"nextval('s') * 2", SQL_GENERATOR_NONE, false},
        {"nextval(name)", SQL_GENERATOR_NONE, false},
        {"nextval(f('s'))", SQL_GENERATOR_NONE, false},
        {"public.now()", SQL_GENERATOR_NONE, false},
        {"now() - (SELECT max(d) FROM t)", SQL_GENERATOR_NONE, false},
        {"now() + f()", SQL_GENERATOR_NONE, false},
        {"now", SQL_GENERATOR_NONE, false},
        {"'2001-01-01'::date", SQL_GENERATOR_NONE, false},
    };
    (void)state;
    EACH(row, rows)
    {
        struct sql_generator found = sql_read_generator(text_of(row->sql));
        if (found.kind != row->kind || found.is_transaction_time != row->is_transaction_time)
            fail_msg("%s", row->sql);
    }
}

static void sequence_select_does_nothing_else(void **state)
{
    static const struct {
        const char *sql;
        enum sql_sequence_call call;
    } rows[] = {
        {"select nextval('s') as nextval_1", SQL_SEQUENCE_NEXTVAL},
        {"SELECT nextval($1) FROM generate_series(1, $2::int) AS i", SQL_SEQUENCE_NEXTVAL},
        {"SELECT CURRVAL(pg_get_serial_sequence('t', 'id')) id", SQL_SEQUENCE_CURRVAL},
        {"SELECT pg_catalog.lastval()", SQL_SEQUENCE_LASTVAL},
        {"SELECT nextval('s'), f()", SQL_SEQUENCE_NO_CALL},
        {"SELECT nextval('s') + 1", SQL_SEQUENCE_NO_CALL},
        {"SELECT nextval('s') FROM t", SQL_SEQUENCE_NO_CALL},
        {"SELECT nextval('s') FROM generate_series(1, f())", SQL_SEQUENCE_NO_CALL},
        {"SELECT nextval('s') INTO t", SQL_SEQUENCE_NO_CALL},
    };
    struct sql_lexer sequence;
    (void)state;
    EACH(row, rows)
    {
        if (sql_read_sequence_select(text_of(row->sql), &sequence) != row->call)
            fail_msg("%s", row->sql);
    }
}

static void time_is_replaced_only_where_it_is_a_value(void **state)
{
    static const struct {
        const char *sql;
        const char *types; /* a question mark where no constant can stand */
    } rows[] = {
        {"UPDATE t SET a = now(), b = LOCALTIME(2) RETURNING (current_date)",
         "timestamptz time date "},
        {"SELECT now() FROM t WHERE a < pg_catalog.\"now\"()", "timestamptz timestamptz "},
        {"SELECT 1 localtime, a current_date, (1) current_time, 1 AS localtime", "? ? ? ? "},
        {"SELECT CASE current_date WHEN current_date THEN current_date ELSE current_date END",
         "date date date date "},
        {"SELECT current_date WHERE a BETWEEN current_date AND current_date ORDER BY current_date",
         "date date date date "},
        {"SELECT 'See you, today, at the inn', 'today, 4 pm', '{a,b,c,d,now}'", "? ? "},
        {"DELETE FROM t WHERE age(a) > ' Today 10:00' OR s.now() IS NULL", "? ? ? "},
        {"UPDATE t SET age = 1, now = age(a, b), note = 'known'", ""},
    };
    (void)state;
    EACH(row, rows)
    {
        struct sql_lexer rest = text_of(row->sql);
        struct buffer types = {0};
        for (struct sql_time_reading reading; sql_next_time_reading(&rest, &reading);)
            buffer_format(&types, "%s ", reading.type ? reading.type : "?");
        assert_string_equal(buffer_text(&types), row->types);
        buffer_free(&types);
    }
}

static void cursor_statement_gives_its_name(void **state)
{
    static const struct {
        const char *sql;
        enum sql_portal_verb verb;
        const char *name;
    } rows[] = {
        {"DECLARE \"C\" BINARY NO SCROLL CURSOR WITH HOLD FOR TABLE t", SQL_PORTAL_DECLARE_HELD,
         "C"},
        {"declare No cursor without hold for table t", SQL_PORTAL_DECLARE, "no"},
        {"FETCH FORWARD 2000 FROM c;", SQL_PORTAL_FETCH, "c"},
        {"MOVE next", SQL_PORTAL_FETCH, "next"},
        {"CLOSE \"all\"", SQL_PORTAL_CLOSE, "all"},
        {"CLOSE ALL", SQL_PORTAL_CLOSE_ALL, ""},
        {"SELECT c", SQL_PORTAL_NONE, ""},
    };
    char name[SQL_NAME_SIZE];
    (void)state;
    EACH(row, rows)
    {
        assert_int_equal(sql_read_portal_statement(text_of(row->sql), name), row->verb);
        assert_string_equal(name, row->name);
    }
}

static void returned_value_becomes_text_that_needs_no_quoting(void **state)
{
    static const struct {
        struct returned_column column;
        struct returned_cell cell;
        const char *text; /* NULL if it is of no use */
    } rows[] = {
        {{.type = 21, .is_binary = true}, {2, "\xff\xfe"}, "-2"},
        {{.type = 20, .is_binary = true},
         {8, "\x7f\xff\xff\xff\xff\xff\xff\xff"},
         "9223372036854775807"},
        {{.type = 1082, .is_binary = true}, {4, "\0\0\0\x3b"}, "2000-02-29"},
        {{.type = 1082, .is_binary = true}, {4, "\0\0\x8e\xe8"}, "2100-03-01"},
        {{.type = 1184, .is_binary = true},
         {8, "\0\0\0\x14\x1d\xd7\x5f\xff"},
         "2000-01-01 23:59:59.999999+00"},
        {{.type = 1184, .is_binary = true}, {8, "\x7f\xff\xff\xff\xff\xff\xff\xff"}, NULL},
        {{.type = 1700, .is_binary = true}, {2, "12"}, NULL},
        {{.type = 25}, {3, "1'2"}, NULL},
        {{.type = 1184}, {23, "29.12.2026 10:13:02 IST"}, NULL},
        {{.type = 23}, {0, ""}, NULL},
    };
    struct plain_value value;
    (void)state;
    EACH(row, rows)
    {
        assert_int_equal(plain_value_of(&row->column, &row->cell, &value), row->text != NULL);
        if (row->text)
            assert_string_equal(value.text, row->text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(insert_gets_its_values_in_every_form),
        cmocka_unit_test(insert_of_another_form_is_not_read),
        cmocka_unit_test(generator_reads_no_data),
        cmocka_unit_test(sequence_select_does_nothing_else),
        cmocka_unit_test(time_is_replaced_only_where_it_is_a_value),
        cmocka_unit_test(cursor_statement_gives_its_name),
        cmocka_unit_test(returned_value_becomes_text_that_needs_no_quoting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
