#include "sql/rule.h"

#include "sql/constant.h"
#include "sql/decode.h"

#include <string.h>

_Static_assert(SQL_RULE_MAX_VALUES == 32, "a message below states the limit");

static struct sql_lexer lexer_over(const char *rules)
{
    return (struct sql_lexer){.at = rules, .end = rules + strlen(rules)};
}

/* A word processor's spaces and quotes would be read as letters, and the rule would never match. */
static bool has_typography(struct sql_token word)
{
    static const char *const marks[] = {
        "\xC2\xA0",     /* no-break space */
        "\xE2\x80",     /* U+2000 to U+203F: spaces, dashes and quotes */
        "\xE3\x80\x80", /* ideographic space */
        "\xEF\xBB\xBF", /* byte order mark */
    };
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (memmem(word.start, word.length, marks[i], strlen(marks[i])))
            return true;
    return false;
}

static const char *problem_in_token(const struct sql_cursor *cursor)
{
    if (cursor->symbol == SYM_UNTERMINATED)
        return "this quote or comment is never closed";
    if (cursor->token.kind == SQL_TOKEN_WORD && has_typography(cursor->token))
        return "this word holds a typographic space, dash or quote; type a plain one";
    if (cursor->symbol == SYM_PUNCTUATION && !sql_at(cursor, "[ ] : := =>"))
        return "this character has no place in SQL";
    if (cursor->symbol != SYM_PARAMETER)
        return NULL;
    unsigned number = sql_parameter_number(cursor->token);
    return number == 0 || number > SQL_RULE_MAX_VALUES ? "values are numbered from $1 to $32"
                                                       : NULL;
}

/* Whether a write starts here, as opposed to a clause such as FOR UPDATE or THEN DELETE. */
static bool starts_write(struct sql_cursor cursor)
{
    if (sql_move_over(&cursor, SYM_DELETE))
        return sql_at(&cursor, "from");
    if (sql_move_over_word(&cursor, "insert merge"))
        return cursor.symbol == SYM_INTO;
    if (!sql_move_over(&cursor, SYM_UPDATE))
        return false;
    do
        sql_move(&cursor);
    while (sql_move_over(&cursor, SYM_DOT));
    return cursor.symbol == SYM_SET;
}

/* Returns the problem and leaves the cursor on it, or moves to the end of a good rule. */
static const char *check_rule(struct sql_cursor *cursor)
{
    struct sql_cursor first = *cursor;
    struct sql_cursor outermost_open = first;
    size_t depth = 0;
    bool has_value = false;
    bool may_write = first.symbol == SYM_WITH;
    if (!problem_in_token(cursor) &&
        !sql_at(cursor, "select insert update delete merge with values call execute"))
        return "a rule starts with SELECT, INSERT, UPDATE, DELETE, MERGE, WITH, VALUES, CALL or "
               "EXECUTE";
    for (; !sql_at_terminator(cursor); sql_move(cursor)) {
        const char *problem = problem_in_token(cursor);
        if (problem)
            return problem;
        if (depth == 0 && cursor->token.start != first.token.start && starts_write(*cursor)) {
            if (!may_write)
                return "a semicolon is missing before this statement";
            may_write = false;
        }
        if (cursor->symbol == SYM_OPEN && depth++ == 0)
            outermost_open = *cursor;
        if (cursor->symbol == SYM_CLOSE && depth-- == 0)
            return "this parenthesis closes nothing";
        has_value = has_value || cursor->symbol == SYM_PARAMETER;
    }
    if (depth > 0) {
        *cursor = outermost_open;
        return "this parenthesis is never closed";
    }
    if (!has_value) {
        *cursor = first;
        return "this rule has no $1 to tell one entity from another (in a shell, use single "
               "quotes)";
    }
    return NULL;
}

bool sql_rules_check(const char *rules, struct sql_rule_error *error)
{
    struct sql_cursor cursor = sql_cursor_at(lexer_over(rules));
    const char *problem = "there is no rule";
    while (cursor.symbol != SYM_END_OF_TEXT) {
        if (sql_move_over(&cursor, SYM_SEMICOLON))
            continue;
        problem = check_rule(&cursor);
        if (problem)
            break;
    }
    *error = (struct sql_rule_error){(size_t)(cursor.token.start - rules), problem};
    return !problem;
}

static bool same_name(const struct sql_cursor *rule, const struct sql_cursor *statement)
{
    char expected[SQL_NAME_SIZE];
    char found[SQL_NAME_SIZE];
    /* In quotes a reserved word is another thing: "user" is a column, user is the role. */
    return sql_at_name(rule) == sql_at_name(statement) &&
           sql_name_of(rule->token, rule->lexer.dialect, expected) &&
           sql_name_of(statement->token, statement->lexer.dialect, found) &&
           strcmp(expected, found) == 0;
}

static bool same_token(const struct sql_cursor *rule, const struct sql_cursor *statement)
{
    if (rule->token.length == statement->token.length &&
        memcmp(rule->token.start, statement->token.start, rule->token.length) == 0)
        return true;
    if (rule->symbol != statement->symbol && rule->token.kind == statement->token.kind)
        return false;
    if (rule->symbol == SYM_OPERATOR)
        return sql_at(rule, "<> !=") && sql_at(statement, "<> !=");
    return same_name(rule, statement);
}

/* Returns the n of a $n, with whatever casts the rule gives it, or 0. */
static unsigned read_placeholder(struct sql_cursor *rule)
{
    if (rule->symbol != SYM_PARAMETER && rule->symbol != SYM_CAST)
        return 0;
    struct sql_cursor ahead = *rule;
    struct sql_constant constant;
    if (!sql_read_constant(&ahead, &constant) || constant.token.kind != SQL_TOKEN_PARAMETER)
        return 0;
    *rule = ahead;
    return sql_parameter_number(constant.token);
}

/* Where a rule repeats a $n the first value counts, since drivers number each use anew. */
static void keep_value(struct sql_rule_match *match, unsigned number, struct sql_constant constant)
{
    while (match->count < number)
        match->values[match->count++] = (struct sql_rule_value){0};
    if (match->values[number - 1].token.kind == SQL_TOKEN_END)
        match->values[number - 1] = (struct sql_rule_value){constant.token, constant.negative};
}

static bool match_rule(struct sql_cursor *rule, struct sql_cursor statement,
                       struct sql_rule_match *match)
{
    match->count = 0;
    while (!sql_at_terminator(rule)) {
        unsigned number = read_placeholder(rule);
        if (number > 0) {
            struct sql_constant constant;
            if (number > SQL_RULE_MAX_VALUES || !sql_read_constant(&statement, &constant))
                return false;
            keep_value(match, number, constant);
        } else if (same_token(rule, &statement)) {
            sql_move(rule);
            sql_move(&statement);
        } else {
            return false;
        }
    }
    return match->count > 0 && sql_at_terminator(&statement);
}

static bool move_to_next_rule(struct sql_cursor *rule)
{
    if (!strchr(rule->token.start, ';'))
        return false;
    struct sql_token token = rule->token;
    while (token.kind != SQL_TOKEN_END && *token.start != ';')
        token = sql_next_token(&rule->lexer);
    *rule = sql_cursor_at(rule->lexer);
    return true;
}

bool sql_rules_match(const char *rules, struct sql_lexer statement, struct sql_rule_match *match)
{
    struct sql_cursor first = sql_cursor_at(statement);
    struct sql_cursor rule = sql_cursor_at(lexer_over(rules));
    do {
        if (match_rule(&rule, first, match))
            return true;
    } while (move_to_next_rule(&rule));
    return false;
}
