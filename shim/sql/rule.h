/* The rules of PGHEAL_SERIALIZE: statements in which $n stands for a literal or a parameter. */
#pragma once

#include "sql/lexer.h"

enum {
    SQL_RULE_MAX_VALUES = 32
};

struct sql_rule_error {
    size_t offset; /* bytes into the rules */
    const char *problem;
};

/* What a statement has in the place of a rule's $n, without its casts. */
struct sql_rule_value {
    struct sql_token token; /* a string, number, parameter or word; END where $n is unused */
    bool negative;
};

struct sql_rule_match {
    unsigned count;
    struct sql_rule_value values[SQL_RULE_MAX_VALUES]; /* $1 first */
};

bool sql_rules_check(const char *rules, struct sql_rule_error *error);

/* Matches one statement against checked rules. */
bool sql_rules_match(const char *rules, struct sql_lexer statement, struct sql_rule_match *match);
