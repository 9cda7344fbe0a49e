/* The statements in PGHEAL_SERIALIZE. */
#include "policy/variables.h"
#include "sql/rule.h"

#include <stdlib.h>
#include <string.h>

/* Counts characters, as an editor does, and quotes nothing: the log holds no SQL. */
static void point_at(const char *rules, struct sql_rule_error error, struct policy_text *problem)
{
    unsigned line = 1;
    unsigned column = 1;
    for (size_t i = 0; i < error.offset; i++) {
        if (rules[i] == '\n') {
            line++;
            column = 1;
        } else if (((unsigned char)rules[i] & 0xc0) != 0x80) {
            column++;
        }
    }
    policy_text_add(problem, "line %u, column %u: %s", line, column, error.problem);
}

/* Text pasted from a web page or a word processor. SQL takes these characters for letters, so the
 * rule would be good and never match. */
static bool is_plainly_typed(const char *rules, struct sql_rule_error *error)
{
    static const char *const lookalikes[] = {"\u00a0", "\u200b", "\u2018", "\u2019",
                                             "\u201c", "\u201d", "\u202f", "\ufeff"};
    struct sql_lexer lexer = {.at = rules, .end = rules + strlen(rules)};
    for (struct sql_token token; (token = sql_next_token(&lexer)).kind != SQL_TOKEN_END;) {
        for (size_t at = 0; token.kind == SQL_TOKEN_WORD && at < token.length; at++) {
            for (size_t i = 0; i < sizeof lookalikes / sizeof *lookalikes; i++) {
                if (strncmp(token.start + at, lookalikes[i], strlen(lookalikes[i])) != 0)
                    continue;
                *error = (struct sql_rule_error){(size_t)(token.start - rules) + at,
                                                 "this is not a plain space or a straight quote"};
                return false;
            }
        }
    }
    return true;
}

static bool parse_rules(const struct policy_variable *variable, struct span value,
                        struct policy *policy, struct policy_text *problem)
{
    (void)variable;
    char *rules = policy_copy(value, problem);
    if (!rules)
        return false;
    struct sql_rule_error error;
    if (!is_plainly_typed(rules, &error) || !sql_rules_check(rules, &error)) {
        point_at(rules, error, problem);
        free(rules);
        return false;
    }
    policy->serialize = rules;
    return true;
}

static void show_rules(const struct policy_variable *variable, const struct policy *policy,
                       struct policy_text *shown)
{
    (void)variable;
    if (policy->serialize)
        policy_text_add(shown, "set");
}

const struct policy_type policy_rules = {
    parse_rules, show_rules, "SQL statements with $1, $2 and so on, separated by semicolons"};
