/* Huge and deeply nested text, on a small stack. In quadratic time these would run for hours. */
#include "unit/sql/example.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MEGABYTE = 1 << 20,
    STACK_SIZE = 128 * 1024,
};

struct pattern {
    const char *head;
    const char *repeated;
    const char *tail;
    size_t size;
};

struct reading {
    struct sql_lexer text;
    struct sql_statement last;
};

static void *read_all(void *argument)
{
    struct reading *reading = argument;
    while (sql_next_statement(&reading->text, NULL, &reading->last))
        continue;
    return NULL;
}

static struct sql_statement last_of(const char *sql)
{
    struct reading reading = {.text = lexer_over(sql)};
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_SIZE), 0);
    assert_int_equal(pthread_create(&thread, &attributes, read_all, &reading), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    return reading.last;
}

static struct sql_statement last_in(struct pattern pattern)
{
    char *sql = malloc(pattern.size + strlen(pattern.repeated) + strlen(pattern.tail) + 1);
    assert_non_null(sql);
    char *at = stpcpy(sql, pattern.head);
    while (at < sql + pattern.size)
        at = stpcpy(at, pattern.repeated);
    stpcpy(at, pattern.tail);
    struct sql_statement last = last_of(sql);
    free(sql);
    return last;
}

TEST(a_lock_is_found_after_a_hundred_megabytes)
{
    struct sql_statement last = last_in((struct pattern){
        "INSERT INTO t VALUES ",
        "(1, 'the text of a row, which is most of what a bulk insert holds: it''s long'),",
        "(pg_advisory_lock(1))", (size_t)100 * MEGABYTE});
    assert_int_equal(last.kind, SQL_WRITE);
    assert_int_equal(last.acquires, SQL_STATE_LOCK);
}

TEST(no_repetition_keeps_the_reader_from_the_end)
{
    static const char *const texts[][3] = {
        {"SELECT ", "(", ""},
        {"SELECT 1", "+", ""},
        {"SELECT ", "$a ", ""},
        {"SELECT ", "a.", "b"},
        {"SELECT $aaaa$", "$aaa", "$aaaa$"},
        {"SELECT E'", "\\'", "'"},
        {"SELECT ", "'a'\n", ""},
        {"SELECT ", "U&'a' UESCAPE ", ""},
        {"SELECT ", "/*", ""},
        {"SELECT ", "set_config('a', ", ""},
        {"SELECT ", "set_config('a', 'b', false), ", "1"},
        {"SELECT ", "current_setting((", ""},
        {"SELECT ", "pg_create_logical_replication_slot(", ""},
        {"SELECT ", "INTO a.b ", ""},
        {"SELECT k.a FROM ", "f(k.b) k, ", "t"},
        {"", "WITH a AS (", ""},
        {"", "EXPLAIN ", ""},
        {"", "UPDATE pg_settings SET setting = -(", ""},
        {"DO $$", "DECLARE a int; ", "$$"},
        {"DO $$BEGIN ", "IF a THEN BEGIN ", "$$"},
        {"DO $$BEGIN ", "EXECUTE 'DECLARE a;'; ", "$$"},
        {"DO $$BEGIN EXECUTE ", "format('%s' || ", "$$"},
        {"DO $$BEGIN FOR a ", "IN EXECUTE (", "$$"},
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        char tail[64];
        snprintf(tail, sizeof tail, "%s 'a", texts[i][2]);
        struct pattern pattern = {texts[i][0], texts[i][1], tail, MEGABYTE};
        if (!(last_in(pattern).traits & SQL_MALFORMED))
            fail_msg("the open quote after %s%s... was missed", pattern.head, pattern.repeated);
    }
}

TEST(a_body_in_dollar_quotes_is_read_at_any_size)
{
    struct sql_statement last =
        last_in((struct pattern){"DO $$BEGIN ", "a := ''; ", "LISTEN a; END$$", MEGABYTE});
    assert_int_equal(last.traits, 0);
    assert_int_equal(last.acquires, SQL_STATE_LISTEN);
}

TEST(a_body_with_escapes_is_read_at_any_size)
{
    struct pattern pattern = {"DO 'BEGIN ", "a := ''''; ", "LISTEN a; END'", 1 << 20};
    assert_int_equal(last_in(pattern).acquires, SQL_STATE_LISTEN);
}

TEST(dynamic_sql_near_the_limit_is_read_whole_or_is_unreadable)
{
    static const struct pattern patterns[] = {
        {"DO $$BEGIN EXECUTE 'SELECT ", "''a'',", "' || a || '; LISTEN a'; END$$", 0},
        {"DO $$BEGIN EXECUTE format('SELECT ", "%L, ''a'',", "1; LISTEN a'); END$$", 0},
    };
    for (size_t i = 0; i < COUNT(patterns); i++) {
        struct pattern pattern = patterns[i];
        unsigned outcomes = 0;
        for (pattern.size = 1000; pattern.size < (size_t)2 * SQL_MAX_DECODED; pattern.size += 997) {
            struct sql_statement last = last_in(pattern);
            bool unreadable = last.traits & SQL_UNREADABLE;
            assert_int_equal(last.acquires, unreadable ? 0 : SQL_STATE_LISTEN);
            outcomes |= 1U << unreadable;
        }
        assert_int_equal(outcomes, 3);
    }
}

static struct sql_statement listen_within(int blocks)
{
    char *sql = strdup("LISTEN a");
    for (int i = 0; i < blocks; i++) {
        char *inner = sql;
        assert_true(asprintf(&sql, "DO $b%d$BEGIN %s; END$b%d$", i, inner, i) > 0);
        free(inner);
    }
    struct sql_statement last = last_of(sql);
    free(sql);
    return last;
}

TEST(a_body_nested_too_deep_is_unreadable)
{
    struct sql_statement deepest = listen_within(SQL_MAX_NESTING);
    assert_int_equal(deepest.acquires, SQL_STATE_LISTEN);
    assert_false(deepest.traits & SQL_UNREADABLE);
    assert_true(listen_within(SQL_MAX_NESTING + 1).traits & SQL_UNREADABLE);
    assert_true(listen_within(1000).traits & SQL_UNREADABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lock_is_found_after_a_hundred_megabytes),
        cmocka_unit_test(no_repetition_keeps_the_reader_from_the_end),
        cmocka_unit_test(a_body_in_dollar_quotes_is_read_at_any_size),
        cmocka_unit_test(a_body_with_escapes_is_read_at_any_size),
        cmocka_unit_test(dynamic_sql_near_the_limit_is_read_whole_or_is_unreadable),
        cmocka_unit_test(a_body_nested_too_deep_is_unreadable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
