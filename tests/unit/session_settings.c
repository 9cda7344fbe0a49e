/* The record of settings follows the server's rules for transactions and savepoints. */
#include "session/settings.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void set(struct settings *settings, const char *name, const char *value)
{
    struct setting *setting = settings_name(settings, name, "UTF8");
    assert_true(settings_change(settings, setting, value ? SETTING_VALUE : SETTING_UNKNOWN, value));
}

static const char *committed(const struct settings *settings, const char *name)
{
    static const char *const forms[] = {[SETTING_UNTOUCHED] = "untouched",
                                        [SETTING_NAMED] = "named",
                                        [SETTING_UNKNOWN] = "unknown"};
    const struct setting *setting = table_find(&settings->committed, name);
    return !setting        ? forms[SETTING_UNTOUCHED]
           : setting->text ? setting->text
                           : forms[setting->form];
}

/* A digit sets app.x to itself. "(a" makes savepoint a, ")a" releases it, and "<a" rolls back to
 * it.
 * "*" is RESET ALL, "." COMMIT, "!" ROLLBACK, and "?" an end that only the server knows. */
static void play(struct settings *settings, const char *moves)
{
    for (const char *move = moves; *move; move++) {
        char next[] = {move[1], '\0'};
        if (*move >= '0' && *move <= '9')
            set(settings, "app.x", (char[]){*move, '\0'});
        else if (*move == '(')
            assert_true(settings_savepoint(settings, next));
        else if (*move == ')')
            settings_release(settings, next);
        else if (*move == '<')
            settings_rollback_to(settings, next);
        else if (*move == '*')
            assert_true(settings_reset_all(settings));
        else if (*move == '.')
            settings_commit(settings);
        else if (*move == '!')
            settings_rollback(settings);
        else if (*move == '?')
            settings_doubt_changes(settings);
    }
}

static void only_what_commits_is_kept(void **state)
{
    (void)state;
    static const char *const stories[][2] = {
        {"1", "named"},
        {"1.", "1"},
        {"1!", "named"},
        {"1. 2!", "1"},
        {"1 2.", "2"},
        {"1 (a 2 <a .", "1"},
        {"1 (a 2 )a .", "2"},
        {"1 (a 2 <a 3 <a .", "1"},
        {"1 (a 2 (b 3 )b <a .", "1"},
        {"1 (a 2 (a 3 <a .", "2"},
        {"1 (a 2 (a 3 )a <a .", "1"},
        {"1 (a 2 (b 3 )a (b 4 <b .", "3"},
        {"1. * .", "named"},
        {"1. * !", "1"},
        {"1 * 2.", "2"},
        {"1 * 2 * .", "named"},
        {"1 (a * <a .", "1"},
        {"1. 2?", "unknown"},
        {"1. *?", "unknown"},
        {"1. ?", "1"},
        {"1? 2.", "2"},
    };
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        struct settings settings = {0};
        print_message("%s\n", stories[i][0]);
        play(&settings, stories[i][0]);
        assert_string_equal(committed(&settings, "app.x"), stories[i][1]);
        assert_int_equal(settings_are_known(&settings), strcmp(stories[i][1], "unknown") != 0);
        settings_free(&settings);
    }
}

static void role_outlives_reset_all_but_not_discard_all(void **state)
{
    (void)state;
    struct settings settings = {0};
    set(&settings, "role", "tenant");
    set(&settings, "work_mem", "9MB");
    play(&settings, ". * .");
    assert_string_equal(committed(&settings, "role"), "tenant");
    assert_string_equal(committed(&settings, "work_mem"), "untouched");
    settings_discard(&settings);
    assert_string_equal(committed(&settings, "role"), "untouched");
    settings_free(&settings);
}

static void session_authorization_ends_only_an_earlier_role(void **state)
{
    (void)state;
    struct settings settings = {0};
    set(&settings, "role", "earlier");
    set(&settings, "session_authorization", "tenant");
    settings_commit(&settings);
    assert_string_equal(committed(&settings, "role"), "untouched");
    set(&settings, "session_authorization", "tenant");
    set(&settings, "role", "later");
    settings_commit(&settings);
    assert_string_equal(committed(&settings, "role"), "later");
    settings_free(&settings);
}

static void computed_value_is_unknown_until_it_is_read_back(void **state)
{
    (void)state;
    struct settings settings = {0};
    set(&settings, "app.x", NULL);
    assert_true(settings_are_known(&settings));
    settings_commit(&settings);
    assert_false(settings_are_known(&settings));
    setting_learn(table_find(&settings.committed, "app.x"), strdup("42"));
    assert_true(settings_are_known(&settings));
    assert_string_equal(committed(&settings, "app.x"), "42");
    settings_free(&settings);
}

static void long_transaction_takes_no_more_memory(void **state)
{
    (void)state;
    struct settings settings = {0};
    play(&settings, "1 (a 2 )a");
    size_t length = settings.changes.length;
    for (int i = 0; i < 1000; i++)
        play(&settings, "1 (a 2 )a (b 3 <b )b");
    assert_int_equal(settings.changes.length, length);
    assert_false(settings_has_savepoint(&settings));
    settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_commits_is_kept),
        cmocka_unit_test(role_outlives_reset_all_but_not_discard_all),
        cmocka_unit_test(session_authorization_ends_only_an_earlier_role),
        cmocka_unit_test(computed_value_is_unknown_until_it_is_read_back),
        cmocka_unit_test(long_transaction_takes_no_more_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
