/* The rules of PGHEAL_SERIALIZE: which are accepted, and what they match. */
#include "sql/rule.h"
#include "unit/sql/example.h"

#include <stdlib.h>
#include <string.h>

#define DELETE "DELETE FROM t WHERE "

static void verdict(FILE *out, struct sql_lexer text)
{
    char *rules = strndup(text.at, (size_t)(text.end - text.at));
    struct sql_rule_error error;
    if (sql_rules_check(rules, &error))
        fputs("good", out);
    else
        fprintf(out, "%zu: %s", error.offset, error.problem);
    free(rules);
}

static const char *rules;

static void values(FILE *out, struct sql_lexer text)
{
    struct sql_rule_error error;
    struct sql_rule_match match;
    assert_true(sql_rules_check(rules, &error));
    if (!sql_rules_match(rules, text, &match)) {
        fputs("no match", out);
        return;
    }
    for (const struct sql_rule_value *at = match.values; at < match.values + match.count; at++)
        fprintf(out, "[%s%.*s]", at->negative ? "-" : "", (int)at->token.length,
                at->token.start ? at->token.start : "");
}

TEST(case_spacing_quoting_and_comments_do_not_matter)
{
    rules = DELETE "a = $1 AND b <> $2";
    CHECK(values, {
                      {DELETE "a = 1 AND b <> 'x'", "[1]['x']"},
                      {"/* c */ delete\r\n\tfrom \"t\" where A=$2 and \"b\"!=$1; -- d", "[$2][$1]"},
                  });
}

TEST(a_value_is_found_inside_the_casts_that_drivers_add)
{
    rules = DELETE "a = $1";
    CHECK(values, {
                      {DELETE "a = -5", "[-5]"},
                      {DELETE "a =-5::int8", "[-5]"},
                      {DELETE "a = (-5.5)", "[-5.5]"},
                      {DELETE "a = 'x'::pg_catalog.uuid", "['x']"},
                      {DELETE "a = CAST($1 AS character varying(10))", "[$1]"},
                      {DELETE "a = '1'::timestamp(3) with time zone", "['1']"},
                      {DELETE "a = DATE '2020-01-01'", "['2020-01-01']"},
                      {DELETE "a = '{1}'::int[]", "['{1}']"},
                      {DELETE "a = TRUE", "[TRUE]"},
                  });
    rules = DELETE "a = $1::uuid AND b IN ($2)";
    CHECK(values, {
                      {DELETE "a = 'x' AND b IN (2)", "['x'][2]"},
                  });
}

TEST(any_other_difference_is_no_match)
{
    rules = DELETE "user = $1 AND kind = 'a'";
    CHECK(values, {
                      {DELETE "user = 1 AND kind = 'a'", "[1]"},
                      {DELETE "user = 1 AND kind = 'A'", "no match"},
                      {DELETE "user = 1 AND \"KIND\" = 'a'", "no match"},
                      {DELETE "\"user\" = 1 AND kind = 'a'", "no match"},
                      {DELETE "user = b AND kind = 'a'", "no match"},
                      {DELETE "user = 1 + 1 AND kind = 'a'", "no match"},
                      {DELETE "user = 1 AND kind = 'a' RETURNING *", "no match"},
                      {DELETE "user = 1", "no match"},
                      {"", "no match"},
                  });
}

TEST(each_rule_is_tried_and_values_go_by_their_number)
{
    rules = "SELECT ';' || $1;\r\n" DELETE "a = $3 AND b = $1;; UPDATE t SET a = $1 WHERE a = $1;";
    CHECK(values, {
                      {"SELECT ';' || 'x'", "['x']"},
                      {DELETE "a = 7 AND b = 8", "[8][][7]"},
                      {"UPDATE t SET a = $1 WHERE a = $2", "[$1]"},
                      {"DELETE FROM u", "no match"},
                  });
}

TEST(clauses_that_look_like_statements_are_accepted)
{
    CHECK(verdict,
          {
              {"SELECT a[1:2], f(b => $1) FROM été FOR UPDATE", "good"},
              {"INSERT INTO t VALUES ($1, '’') ON CONFLICT (a) DO UPDATE SET a = $32", "good"},
              {"WITH d AS (" DELETE "a = $1) INSERT INTO t TABLE s", "good"},
              {"MERGE INTO t USING s ON a = $1 WHEN MATCHED THEN DELETE", "good"},
          });
}

TEST(a_rule_that_could_never_match_is_refused_at_the_place)
{
    CHECK(
        verdict,
        {
            {" ; -- a", "7: there is no rule"},
            {"\"" DELETE "a = $1\"", "0: a rule starts with SELECT, INSERT, UPDATE, DELETE, MERGE, "
                                     "WITH, VALUES, CALL or EXECUTE"},
            {"SELECT $1; " DELETE "a = ", "11: this rule has no $1 to tell one entity from another "
                                          "(in a shell, use single quotes)"},
            {DELETE "a = $0", "24: values are numbered from $1 to $32"},
            {DELETE "a = $33", "24: values are numbered from $1 to $32"},
            {DELETE "a = $$1", "24: this quote or comment is never closed"},
            {DELETE "a = \\$1", "24: this character has no place in SQL"},
            {DELETE "(a = ($1)", "20: this parenthesis is never closed"},
            {DELETE "a = $1)", "26: this parenthesis closes nothing"},
            {DELETE "a\u00A0= $1",
             "20: this word holds a typographic space, dash or quote; type a plain one"},
            {DELETE "a = $1 AND b = ‘c’",
             "35: this word holds a typographic space, dash or quote; type a plain one"},
            {DELETE "a = $1\n" DELETE "b = $1", "27: a semicolon is missing before this statement"},
            {DELETE "a = $1, UPDATE s.u SET b = $1",
             "28: a semicolon is missing before this statement"},
        });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(case_spacing_quoting_and_comments_do_not_matter),
        cmocka_unit_test(a_value_is_found_inside_the_casts_that_drivers_add),
        cmocka_unit_test(any_other_difference_is_no_match),
        cmocka_unit_test(each_rule_is_tried_and_values_go_by_their_number),
        cmocka_unit_test(clauses_that_look_like_statements_are_accepted),
        cmocka_unit_test(a_rule_that_could_never_match_is_refused_at_the_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
