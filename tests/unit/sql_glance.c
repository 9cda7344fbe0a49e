/* A glance may pass over a plain read, but never takes anything else for one. */
#include "sql/glance.h"
#include "unit/sql/example.h"
#include "unit/sql/generator.h"

#include <stdlib.h>
#include <string.h>

static bool is_plain(const char *sql)
{
    return sql_is_plain_read(sql, strlen(sql));
}

TEST(everyday_reads_are_told)
{
    assert_true(is_plain("SELECT 1"));
    assert_true(is_plain("select abalance from pgbench_accounts where aid = 5;"));
    assert_true(is_plain("SELECT \"users\".* FROM \"users\" WHERE platform = $1 LIMIT $2"));
    assert_false(is_plain(""));
    assert_false(is_plain(";"));
    assert_false(is_plain("SELECTED 1"));
}

TEST(clue_is_found_wherever_it_stands)
{
    static const char *const clues[] = {"f()",           "; DELETE FROM t",   ";;",
                                        "InTo t",        "1into t",           "FOR UPDATE",
                                        "'a'fOr SHARE",  "/**/for key share", "PG_TEMP.t",
                                        "0xFFpg_temp.t", "\"pg_settings\"",   "U&\"\\0070g_temp\""};
    for (size_t i = 0; i < COUNT(clues); i++) {
        for (int before = 0; before < 50; before++) {
            for (int after = 0; after < 50; after++) {
                char sql[200];
                snprintf(sql, sizeof sql, "SELECT %*s%s%*s", before, "", clues[i], after, "");
                if (is_plain(sql))
                    fail_msg("<%s> is no plain read", sql);
            }
        }
    }
}

/* Frees the text. Returns whether the glance had an answer to compare. */
static bool compare(const char *start, char *rest)
{
    char *sql = NULL;
    assert_true(asprintf(&sql, "%s%s", start, rest) >= 0);
    bool is_told = is_plain(sql);
    char *found = description_of(statements, lexer_over(sql));
    if (is_told && strcmp(found, "read") != 0 && strcmp(found, "read malformed") != 0)
        fail_msg("<%s>\nis %s", sql, found);
    free(found);
    free(sql);
    free(rest);
    return is_told;
}

TEST(classifier_agrees_on_generated_text)
{
    unsigned compared = 0;
    for (unsigned seed = 0; seed < 20000; seed++)
        compared +=
            compare("SELECT ", generate_fragments(seed)) + compare("", generate_statements(seed));
    assert_in_range(compared, 2000, 40000);
    assert_true(compare("SELECT ", strdup("a::time with time zone, b, c with d delete")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everyday_reads_are_told),
        cmocka_unit_test(clue_is_found_wherever_it_stands),
        cmocka_unit_test(classifier_agrees_on_generated_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
