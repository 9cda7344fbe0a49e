/* Texts have the same shape only if they differ in nothing but the values of literals. */
#include "sql/shape.h"
#include "unit/sql/example.h"
#include "unit/sql/generator.h"

#include <stdlib.h>
#include <string.h>

static uint64_t shape_after(int spaces, const char *sql)
{
    char text[200];
    snprintf(text, sizeof text, "%*s%s", spaces, "", sql);
    return sql_shape_of(text, strlen(text));
}

static void compare(const char *const (*pairs)[2], size_t count, bool are_same)
{
    for (size_t i = 0; i < count; i++)
        for (int spaces = 0; spaces < 17; spaces++)
            if ((shape_after(spaces, pairs[i][0]) == shape_after(spaces, pairs[i][1])) != are_same)
                fail_msg("<%s> and <%s>", pairs[i][0], pairs[i][1]);
}

TEST(values_do_not_change_a_shape)
{
    static const char *const pairs[][2] = {
        {"SELECT a FROM t1 WHERE id = 5", "SELECT a FROM t1 WHERE id = 123456789012"},
        {"UPDATE \"t\" SET \"a\" = -1.5, b = 'x'", "UPDATE \"t\" SET \"a\" = -20.25, b = ''"},
        {"TABLE t /* trace='1f' */ -- a", "TABLE t /**/ -- it's \"b"},
        {"SELECT $1 / 2, 'a \" -- $$' FROM t", "SELECT $1 / 30, '\xc3\xa9' FROM t"},
    };
    compare(pairs, COUNT(pairs), true);
}

TEST(no_name_hides_in_what_looks_like_a_value)
{
    static const char *const pairs[][2] = {
        {"TABLE t1", "TABLE t2"},
        {"TABLE t10", "TABLE t11"},
        {"TABLE \x81[1", "TABLE \x81[2"},
        {"TABLE t$1", "TABLE t$2"},
        {"TABLE \"1\"", "TABLE \"2\""},
        {"TABLE \"a\"\" 1\"", "TABLE \"a\"\" 2\""},
        {"SELECT \"'\" FROM a, \"'\"", "SELECT \"'\" FROM b, \"'\""},
        {"SELECT -- '\n* FROM a -- '", "SELECT -- '\n* FROM b -- '"},
        {"SELECT /* ' */ * FROM a /* ' */", "SELECT /* ' */ * FROM b /* ' */"},
        {"SELECT $$'$$ FROM a, f($$'$$)", "SELECT $$'$$ FROM b, f($$'$$)"},
        {"SELECT E'\\'' FROM a, f('')", "SELECT E'\\'' FROM b, f('')"},
        {"TABLE U&\"!0061\" UESCAPE '!'", "TABLE U&\"!0061\" UESCAPE '?'"},
        {"SELECT /* /* */ ' */ * FROM a, f('')", "SELECT /* /* */ ' */ * FROM b, f('')"},
        {"SELECT /*/ ' */ * FROM a, f('')", "SELECT /*/ ' */ * FROM b, f('')"},
        {"SELECT $1", "SELECT $2"},
        {"SELECT 1", "SELECT '1'"},
    };
    compare(pairs, COUNT(pairs), false);
}

/* These were made to collide under a known key. */
TEST(a_chosen_value_does_not_give_another_statements_shape)
{
    static const char *const pairs[][2] = {
        {"SELECT 1", "SET ROLE tenant; SELECT 'a\\b000000037589qSizbiCt'"},
        {"SELECT 1", "SELECT pg_advisory_lock(7), 'a\\b000000000822YBEiQ2xy'"},
    };
    compare(pairs, COUNT(pairs), false);
}

static void tokens_but_values(FILE *out, struct sql_lexer text)
{
    for (struct sql_token token; (token = sql_next_token(&text)).kind != SQL_TOKEN_END;) {
        bool is_value = token.kind == SQL_TOKEN_STRING || token.kind == SQL_TOKEN_NUMBER ||
                        token.kind == SQL_TOKEN_UNTERMINATED;
        fprintf(out, "%d[%.*s]", token.kind, is_value ? 0 : (int)token.length, token.start);
    }
}

TEST(lexer_agrees_on_generated_text)
{
    unsigned compared = 0;
    for (unsigned seed = 0; seed < 3000; seed++) {
        char *sql = generate_fragments(seed), *changed = strdup(sql);
        size_t length = strlen(sql);
        for (size_t at = 0; at < length; at++) {
            changed[at] = "7a'\"\\ "[(seed + at) % 6];
            if (changed[at] != sql[at] &&
                sql_shape_of(changed, length) == sql_shape_of(sql, length)) {
                char *one = description_of(tokens_but_values, lexer_over(sql));
                char *other = description_of(tokens_but_values, lexer_over(changed));
                if (strcmp(one, other) != 0)
                    fail_msg("<%s>\n<%s>", sql, changed);
                compared++;
                free(one);
                free(other);
            }
            changed[at] = sql[at];
        }
        free(changed);
        free(sql);
    }
    assert_true(compared > 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_do_not_change_a_shape),
        cmocka_unit_test(no_name_hides_in_what_looks_like_a_value),
        cmocka_unit_test(a_chosen_value_does_not_give_another_statements_shape),
        cmocka_unit_test(lexer_agrees_on_generated_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
