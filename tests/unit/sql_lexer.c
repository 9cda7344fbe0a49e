/* What the oracle cannot tell: other dialects, newer syntax, broken text, and tokens' values. */
#include "unit/sql/example.h"

#include <string.h>

#define TEN "abcdefghij"
#define SIXTY TEN TEN TEN TEN TEN TEN

static const struct sql_dialect escaping = {.backslash_escapes = true};
static const struct sql_dialect sjis = {.encoding = SQL_ENCODING_SJIS};
static const struct sql_dialect gbk = {SQL_ENCODING_DOUBLE_BYTE, true};
static const struct sql_dialect gb18030 = {SQL_ENCODING_GB18030, true};

/* Each token as a letter for its kind, and its text in brackets. */
static void tokens(FILE *out, struct sql_lexer text)
{
    for (struct sql_token token; (token = sql_next_token(&text)).kind != SQL_TOKEN_END;)
        fprintf(out, "%c[%.*s]", " wqsn$opu"[token.kind], (int)token.length, token.start);
}

static void name(FILE *out, struct sql_lexer text)
{
    char found[SQL_NAME_SIZE];
    fputs(sql_name_of(sql_next_token(&text), text.dialect, found) ? found : "unknown", out);
}

static void value(FILE *out, struct sql_lexer text)
{
    char found[SQL_NAME_SIZE];
    struct sql_token token = sql_next_token(&text);
    fputs(sql_string_of(token, text.dialect, found, token.length) ? found : "unknown", out);
}

TEST(each_kind_of_token_is_told_apart)
{
    CHECK(tokens, {
                      {"", ""},
                      {" \t\r\n\f\v-- a\n/* b /* c */ d */", ""},
                      {"a$1 \"b\"\"c\" 'd''e' 1.5e3 $12 <= ::",
                       "w[a$1]q[\"b\"\"c\"]s['d''e']n[1.5e3]$[$12]o[<=]p[::]"},
                      {"a=-1", "w[a]o[=]o[-]n[1]"},
                      {"a@-1", "w[a]o[@-]n[1]"},
                      {"1..2", "n[1]p[..]n[2]"},
                      {"$a$ $$ $b$ $a$$$;$$", "s[$a$ $$ $b$ $a$]s[$$;$$]"},
                      {"N'a' U&'!0061' UESCAPE '!' x", "s[N'a']s[U&'!0061' UESCAPE '!']w[x]"},
                      {"'a' -- b\n 'c' 'd'", "s['a' -- b\n 'c']s['d']"},
                  });
}

TEST(numbers_are_read_as_the_newest_server_reads_them)
{
    CHECK(tokens,
          {
              {"0xFF 0o17 0b101 1_000_000 1_0.0_1", "n[0xFF]n[0o17]n[0b101]n[1_000_000]n[1_0.0_1]"},
              {"1from", "n[1]w[from]"},
              {"0x", "n[0]w[x]"},
          });
}

TEST(what_never_closes_is_one_token_to_the_end)
{
    CHECK(tokens, {
                      {"a 'b; c", "w[a]u['b; c]"},
                      {"\"b\"\"", "u[\"b\"\"]"},
                      {"E'b\\'", "u[E'b\\']"},
                      {"$a$ b $A$", "u[$a$ b $A$]"},
                      {"/* /* */ a", "u[/* /* */ a]"},
                  });
}

TEST(a_backslash_escapes_only_where_the_dialect_says_so)
{
    CHECK(tokens, {
                      {"'a\\';'", "s['a\\']p[;]u[']"},
                      {"E'a'\n'\\';'", "s[E'a'\n'\\';']"},
                  });
    CHECK_IN(escaping, tokens,
             {
                 {"'a\\';'", "s['a\\';']"},
                 {"'a\\\\';", "s['a\\\\']p[;]"},
                 {"\"a\\\";", "q[\"a\\\"]p[;]"},
             });
}

TEST(a_trailing_byte_is_never_taken_for_ascii)
{
    CHECK_IN(sjis, tokens,
             {
                 {"E'\x95\\';", "s[E'\x95\\']p[;]"},
                 {"E'\xB1\\'';", "s[E'\xB1\\'']p[;]"},
                 {"\x83\x7C\x83\x40 1", "w[\x83\x7C\x83\x40]n[1]"},
             });
    CHECK_IN(gbk, tokens,
             {
                 {"'\xBF\\';", "s['\xBF\\']p[;]"},
             });
    CHECK_IN(gb18030, tokens,
             {
                 {"'\x81\x30\x81\x30\\'';", "s['\x81\x30\x81\x30\\'']p[;]"},
             });
    CHECK_IN(sjis, name,
             {
                 {"A\x83\x41Z", "a\x83\x41z"},
             });
    CHECK_IN(sjis, value,
             {
                 {"E'\x95\\n'", "\x95\\n"},
             });
}

TEST(encodings_are_known_by_the_servers_names)
{
    assert_int_equal(sql_encoding_named("UTF8"), SQL_ENCODING_ASCII_SAFE);
    assert_int_equal(sql_encoding_named("EUC_JP"), SQL_ENCODING_ASCII_SAFE);
    assert_int_equal(sql_encoding_named("SHIFT_JIS_2004"), SQL_ENCODING_SJIS);
    assert_int_equal(sql_encoding_named("BIG5"), SQL_ENCODING_DOUBLE_BYTE);
    assert_int_equal(sql_encoding_named("GB18030"), SQL_ENCODING_GB18030);
}

TEST(names_are_folded_unquoted_and_cut_as_the_server_does)
{
    CHECK(name, {
                    {"MiXed", "mixed"},
                    {"\"Mi\"\"Xed\"", "Mi\"Xed"},
                    {"ÉTÉ", "ÉtÉ"},
                    {"U&\"\\0061\\+000062\\\\\"", "ab\\"},
                    {"u&\"!0061\" uescape '!'", "a"},
                    {"U&\"\\00e9\"", "unknown"},
                    {SIXTY "12345", SIXTY "123"},
                    {"é" SIXTY SIXTY SIXTY SIXTY SIXTY, "unknown"},
                    {"'a'", "unknown"},
                });
}

TEST(strings_give_their_value_or_admit_that_they_cannot)
{
    CHECK(value, {
                     {"''", ""},
                     {"'o''brien\\'", "o'brien\\"},
                     {"'a'\n'b' -- c\n'd'", "abd"},
                     {"$x$'$$\\$x$", "'$$\\"},
                     {"E'\\t\\x41\\101\\u0041\\U00000041\\'\\q'", "\tAAAA'q"},
                     {"U&'\\0041'''", "A'"},
                     {"E'\\xe9'", "unknown"},
                     {"E'\\0'", "unknown"},
                     {"E'\\v'", "unknown"},
                     {"U&'\\00'", "unknown"},
                     {"a", "unknown"},
                 });
}

TEST(a_value_that_does_not_fit_is_refused)
{
    char found[4];
    struct sql_lexer text = lexer_over("'abc' 'abcd' 'ab''c'");
    assert_true(sql_string_of(sql_next_token(&text), text.dialect, found, sizeof found));
    assert_string_equal(found, "abc");
    assert_false(sql_string_of(sql_next_token(&text), text.dialect, found, sizeof found));
    assert_false(sql_string_of(sql_next_token(&text), text.dialect, found, sizeof found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_token_is_told_apart),
        cmocka_unit_test(numbers_are_read_as_the_newest_server_reads_them),
        cmocka_unit_test(what_never_closes_is_one_token_to_the_end),
        cmocka_unit_test(a_backslash_escapes_only_where_the_dialect_says_so),
        cmocka_unit_test(a_trailing_byte_is_never_taken_for_ascii),
        cmocka_unit_test(encodings_are_known_by_the_servers_names),
        cmocka_unit_test(names_are_folded_unquoted_and_cut_as_the_server_does),
        cmocka_unit_test(strings_give_their_value_or_admit_that_they_cannot),
        cmocka_unit_test(a_value_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
