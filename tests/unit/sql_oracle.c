/* Generated SQL is read as by libpg_query, which is PostgreSQL's own scanner and parser.
 * SQL_SEEDS=N tries more texts. */
#include "unit/sql/example.h"
#include "unit/sql/generator.h"

#include <assert.h>
#include <pg_query.h>
#include <stdlib.h>
#include <string.h>

static unsigned seeds = 2000;

/* Field numbers of the messages ScanResult and ScanToken in pg_query.proto */
enum {
    RESULT_TOKENS = 2,
    TOKEN_START = 1,
    TOKEN_END = 2,
};

static size_t read_varint(const char **at)
{
    size_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*at)++;
        value |= (size_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
}

/* Takes a message that holds only numbers. */
static size_t field_of(const char *at, const char *end, size_t wanted)
{
    while (at < end) {
        size_t field = read_varint(&at) >> 3U;
        size_t value = read_varint(&at);
        if (field == wanted)
            return value;
    }
    return 0;
}

static bool is_comment(const char *token)
{
    return strncmp(token, "--", 2) == 0 || strncmp(token, "/*", 2) == 0;
}

static void expect_token(const char *sql, struct sql_lexer *lexer, size_t start, size_t end)
{
    struct sql_token token = sql_next_token(lexer);
    /* The oracle gives no true end for a token with Unicode escapes. The next start checks it. */
    bool end_known = strncasecmp(sql + start, "u&", 2) != 0;
    if (token.kind == SQL_TOKEN_UNTERMINATED || token.start != sql + start ||
        (end_known && token.length != end - start))
        fail_msg("in <%s>\nexpected bytes %zu to %zu, found <%.*s> at %td", sql, start, end,
                 (int)token.length, token.start, token.start - sql);
}

static void expect_tokens(const char *sql, PgQueryProtobuf scan)
{
    struct sql_lexer lexer = lexer_over(sql);
    for (const char *at = scan.data; at < scan.data + scan.len;) {
        bool is_token = read_varint(&at) >> 3U == RESULT_TOKENS;
        size_t size = read_varint(&at);
        if (!is_token)
            continue;
        size_t start = field_of(at, at + size, TOKEN_START);
        size_t end = field_of(at, at + size, TOKEN_END);
        at += size;
        /* The oracle gives the N of N'' as a keyword, and we as a part of the string. */
        if (strncasecmp(sql + start, "n'", 2) == 0)
            lexer.at = sql + end;
        else if (!is_comment(sql + start))
            expect_token(sql, &lexer, start, end);
    }
    if (sql_next_token(&lexer).kind != SQL_TOKEN_END)
        fail_msg("in <%s>\nfound a token too many", sql);
}

static void expect_unterminated(const char *sql)
{
    struct sql_lexer lexer = lexer_over(sql);
    enum sql_token_kind kind;
    while ((kind = sql_next_token(&lexer).kind) != SQL_TOKEN_UNTERMINATED)
        if (kind == SQL_TOKEN_END)
            fail_msg("in <%s>\nfound nothing unterminated", sql);
}

/* Returns whether the oracle had an answer to compare. */
static bool compare_tokens(const char *sql)
{
    PgQueryScanResult scan = pg_query_scan(sql);
    bool unterminated = scan.error && strstr(scan.error->message, "unterminated");
    bool compared = !scan.error || unterminated;
    if (unterminated)
        expect_unterminated(sql);
    else if (compared)
        expect_tokens(sql, scan.pbuf);
    pg_query_free_scan_result(scan);
    return compared;
}

/* The server lets a string go on after a comment. The oracle, which keeps comments, does not. */
static bool may_continue_over_comment(const char *sql)
{
    for (const char *at = sql; (at = strchr(at, '\'')); at++)
        if (strncmp(at + 1 + strspn(at + 1, " \n\r\f"), "--", 2) == 0)
            return true;
    return false;
}

TEST(fragments_run_together_split_into_the_same_tokens)
{
    unsigned compared = 0;
    for (unsigned seed = 0; seed < 10 * seeds; seed++) {
        char *sql = generate_fragments(seed);
        compared += !may_continue_over_comment(sql) && compare_tokens(sql);
        free(sql);
    }
    assert_in_range(compared, 7 * seeds, 10 * seeds);
}

TEST(statements_split_into_the_same_tokens)
{
    for (unsigned seed = 0; seed < seeds; seed++) {
        char *sql = generate_statements(seed);
        assert_true(compare_tokens(sql));
        free(sql);
    }
}

/* The oracle counts the spaces and comments around a statement as a part of it. */
static struct sql_lexer trimmed(const char *sql, const PgQuerySplitStmt *split)
{
    const char *start = sql + split->stmt_location;
    struct sql_lexer text = {.at = start, .end = start + split->stmt_len};
    struct sql_token token = sql_next_token(&text);
    assert(token.start);
    struct sql_lexer inner = {.at = token.start};
    for (; token.kind != SQL_TOKEN_END; token = sql_next_token(&text))
        inner.end = text.at;
    return inner;
}

typedef void statement_check(const char *sql);

/* Checks where each statement starts and ends, then hands it to check. */
static void for_each_statement(statement_check *check)
{
    for (unsigned seed = 0; seed < seeds; seed++) {
        char *sql = generate_statements(seed);
        PgQuerySplitResult split = pg_query_split_with_parser(sql);
        if (split.error)
            fail_msg("in <%s>\n%s", sql, split.error->message);
        struct sql_lexer lexer = lexer_over(sql);
        struct sql_statement statement;
        for (int i = 0; i < split.n_stmts; i++) {
            struct sql_lexer expected = trimmed(sql, split.stmts[i]);
            if (!sql_next_statement(&lexer, NULL, &statement) || statement.start != expected.at ||
                statement.start + statement.length != expected.end)
                fail_msg("in <%s>\nstatement %d has other bounds", sql, i + 1);
            char *text = strndup(expected.at, (size_t)(expected.end - expected.at));
            check(text);
            free(text);
        }
        assert_false(sql_next_statement(&lexer, NULL, &statement));
        pg_query_free_split_result(split);
        free(sql);
    }
}

static bool holds_any(const char *tree, const char *const *nodes)
{
    while (*nodes && !strstr(tree, *nodes))
        nodes++;
    return *nodes != NULL;
}

static void check_kind(const char *sql)
{
    static const char *const queries[] = {"\"stmt\":{\"SelectStmt", "\"stmt\":{\"ExplainStmt",
                                          NULL};
    static const char *const writes[] = {"InsertStmt", "UpdateStmt",    "DeleteStmt",
                                         "intoClause", "LockingClause", NULL};
    PgQueryParseResult parsed = pg_query_parse(sql);
    assert_null(parsed.error);
    bool reads = holds_any(parsed.parse_tree, queries) && !holds_any(parsed.parse_tree, writes);
    struct sql_lexer lexer = lexer_over(sql);
    struct sql_statement statement;
    assert_true(sql_next_statement(&lexer, NULL, &statement));
    /* After WITH, a column or alias with one of these names may be taken for the verb. */
    bool may_doubt = strcasestr(sql, "with") && (strstr(sql, "update") || strstr(sql, "delete"));
    if (statement.kind == SQL_READ ? !reads : reads && !may_doubt)
        fail_msg("<%s>\nis %s", sql, reads ? "a read" : "no read");
    pg_query_free_parse_result(parsed);
}

TEST(statements_have_the_same_bounds_and_the_same_ones_are_reads)
{
    for_each_statement(check_kind);
}

static void check_calls(const char *sql)
{
    static const char *const definitions[] = {"ViewStmt", "PrepareStmt", "RuleStmt",
                                              "CreateFunctionStmt", NULL};
    PgQueryParseResult parsed = pg_query_parse(sql);
    assert_null(parsed.error);
    bool runs = !holds_any(parsed.parse_tree, definitions);
    char *found = description_of(statements, lexer_over(sql));
    for (const char *at = parsed.parse_tree; (at = strstr(at, "\"fn")); at++) {
        char call[32];
        snprintf(call, sizeof call, " %.*s()", (int)strcspn(at + 1, "\""), at + 1);
        if ((strstr(found, call) != NULL) != runs)
            fail_msg("in <%s>\n%s was %s", sql, call, runs ? "missed" : "reported");
    }
    free(found);
    pg_query_free_parse_result(parsed);
}

TEST(each_call_is_reported_unless_it_is_only_stored)
{
    for_each_statement(check_calls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fragments_run_together_split_into_the_same_tokens),
        cmocka_unit_test(statements_split_into_the_same_tokens),
        cmocka_unit_test(statements_have_the_same_bounds_and_the_same_ones_are_reads),
        cmocka_unit_test(each_call_is_reported_unless_it_is_only_stored),
    };
    const char *wanted = getenv("SQL_SEEDS");
    if (wanted)
        seeds = (unsigned)strtoul(wanted, NULL, 10);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
