/* The record of prepared statements names them as the server does, and knows which backend has
 * each. */
#include "session/prepared.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct prepared *define(struct prepared_set *set, const char *name, const char *sql)
{
    struct prepared *prepared = prepared_create(
        name, &(struct request){.kind = REQUEST_PREPARE, .name = name, .sql = sql}, 0);
    prepared->backend = set->backend;
    assert_true(prepared_define(set, prepared));
    prepared_release(prepared);
    return prepared_find(set, name);
}

static void names_are_cut_where_the_server_cuts_them(void **state)
{
    (void)state;
    struct prepared_set set = {.backend = 1};
    char name[80] = "";
    memset(name, 'n', sizeof name - 1);
    struct prepared *prepared = define(&set, name, "SELECT 1");
    name[63] = 'x';
    assert_ptr_equal(prepared_find(&set, name), prepared);
    name[62] = 'x';
    assert_null(prepared_find(&set, name));
    prepared_forget_named(&set);
}

static void deallocate_all_spares_the_unnamed_statement(void **state)
{
    (void)state;
    struct prepared_set set = {.backend = 1};
    define(&set, "", "SELECT 1");
    define(&set, "named", "SELECT 2");
    prepared_forget_named(&set);
    assert_null(prepared_find(&set, "named"));
    assert_string_equal(prepared_find(&set, "")->body, "SELECT 1");
    prepared_forget(&set, "");
    assert_null(prepared_find(&set, ""));
}

static void own_query_takes_the_unnamed_statement_and_a_heal_takes_all(void **state)
{
    (void)state;
    struct prepared_set set = {.backend = 1};
    struct prepared *unnamed = define(&set, "", "SELECT 1");
    struct prepared *named = define(&set, "named", "SELECT 2");
    assert_false(prepared_is_absent(&set, unnamed));
    prepared_displace_unnamed(&set);
    assert_true(prepared_is_absent(&set, unnamed));
    assert_false(prepared_is_absent(&set, named));
    set.backend++;
    assert_true(prepared_is_absent(&set, named));
    prepared_forget(&set, "");
    prepared_forget_named(&set);
}

static void retained_statement_outlives_its_replacement(void **state)
{
    (void)state;
    struct prepared_set set = {.backend = 1};
    struct prepared *first = prepared_retain(define(&set, "named", "SELECT 1"));
    assert_string_equal(define(&set, "named", "SELECT 2")->body, "SELECT 2");
    assert_string_equal(first->body, "SELECT 1");
    assert_true(prepared_is_absent(&set, first));
    assert_int_equal(first->references, 1);
    prepared_release(first);
    prepared_forget_named(&set);
}

static void text_over_the_limit_is_not_kept(void **state)
{
    (void)state;
    struct prepared_set set = {.backend = 1};
    char *sql = calloc(REQUEST_COPY_LIMIT + 1, 1);
    memset(sql, ' ', REQUEST_COPY_LIMIT);
    assert_null(define(&set, "large", sql)->definition);
    assert_non_null(define(&set, "large", sql + 100)->definition);
    free(sql);
    prepared_forget_named(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_cut_where_the_server_cuts_them),
        cmocka_unit_test(deallocate_all_spares_the_unnamed_statement),
        cmocka_unit_test(own_query_takes_the_unnamed_statement_and_a_heal_takes_all),
        cmocka_unit_test(retained_statement_outlives_its_replacement),
        cmocka_unit_test(text_over_the_limit_is_not_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
