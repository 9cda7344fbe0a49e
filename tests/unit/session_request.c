/* A request is read as libpq reads it, and its copy owes nothing to the program's memory. */
#include "session/request.h"
#include "unit/session/real_libpq.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void copy_keeps_text_binary_and_null_values(void **state)
{
    (void)state;
    char sql[] = "SELECT $1, $2, $3";
    char text[] = "text";
    char binary[] = {1, 0, 2};
    Oid types[] = {25, 17, 0};
    int lengths[] = {-1, sizeof binary, 99};
    int formats[] = {0, 1, 1};
    struct request *copy =
        request_copy(&(struct request){.kind = REQUEST_PARAMS,
                                       .count = 3,
                                       .result_format = 1,
                                       .sql = sql,
                                       .types = types,
                                       .values = (const char *[]){text, binary, NULL},
                                       .lengths = lengths,
                                       .formats = formats});
    sql[0] = text[0] = binary[0] = 'x';
    types[0] = lengths[1] = formats[1] = 0;

    size_t length;
    assert_string_equal(copy->sql, "SELECT $1, $2, $3");
    assert_null(copy->name);
    assert_int_equal(copy->types[0], 25);
    assert_int_equal(copy->result_format, 1);
    assert_string_equal(request_value(copy, 1, &length), "text");
    assert_int_equal(length, 4);
    assert_memory_equal(request_value(copy, 2, &length), "\1\0\2", 3);
    assert_int_equal(length, 3);
    assert_true(request_value_is_binary(copy, 2));
    assert_null(request_value(copy, 3, &length));
    free(copy);
}

static void missing_arrays_and_numbers_give_no_value(void **state)
{
    (void)state;
    size_t length;
    struct request one = {
        .kind = REQUEST_EXECUTE, .name = "", .count = 1, .values = (const char *[]){"a"}};
    assert_null(request_value(NULL, 1, &length));
    assert_null(request_value(&one, 0, &length));
    assert_null(request_value(&one, 2, &length));
    assert_false(request_value_is_binary(&one, 1));

    struct request *nulls =
        request_copy(&(struct request){.kind = REQUEST_EXECUTE, .name = "p", .count = 2});
    assert_int_equal(nulls->count, 2);
    assert_null(request_value(nulls, 2, &length));
    free(nulls);
}

static void size_counts_the_text_and_every_value(void **state)
{
    (void)state;
    struct request request = {.kind = REQUEST_PARAMS,
                              .sql = "SELECT",
                              .count = 2,
                              .values = (const char *[]){"abc", "\0\0"},
                              .lengths = (int[]){0, 2},
                              .formats = (int[]){0, 1}};
    assert_int_equal(request_size(&request), sizeof "SELECT" + sizeof "abc" + sizeof "\0\0");
}

static void what_libpq_rejects_is_not_valid(void **state)
{
    (void)state;
    const char *values[] = {"a"};
    const int binary[] = {1};
    const struct request rejected[] = {
        {.kind = REQUEST_QUERY},
        {.kind = REQUEST_PREPARE, .sql = "SELECT"},
        {.kind = REQUEST_PREPARE, .name = "p"},
        {.kind = REQUEST_EXECUTE},
        {.kind = REQUEST_PARAMS, .sql = "SELECT", .count = -1},
        {.kind = REQUEST_PARAMS, .sql = "SELECT", .count = 65536},
        {.kind = REQUEST_EXECUTE, .name = "", .count = 1, .values = values, .formats = binary},
    };
    for (size_t i = 0; i < sizeof rejected / sizeof *rejected; i++)
        assert_false(request_is_valid(real_libpq(), &rejected[i]));
    assert_true(request_is_valid(
        real_libpq(), &(struct request){.kind = REQUEST_PARAMS, .sql = "", .count = 65535}));
    assert_int_equal(
        request_is_valid(real_libpq(), &(struct request){.kind = REQUEST_CLOSE, .name = "p"}),
        PQlibVersion() >= 170000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copy_keeps_text_binary_and_null_values),
        cmocka_unit_test(missing_arrays_and_numbers_give_no_value),
        cmocka_unit_test(size_counts_the_text_and_every_value),
        cmocka_unit_test(what_libpq_rejects_is_not_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
