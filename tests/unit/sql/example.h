/* Tables of SQL texts, each with what the code under test must make of it, written out. */
#pragma once

#include "sql/classify.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct example {
    const char *sql;
    const char *expected;
};

typedef void describer(FILE *out, struct sql_lexer text);

/* Prints each example that is described otherwise, then fails if there was one. */
void check_examples(describer *describe, struct sql_dialect dialect, const struct example *examples,
                    size_t count);

#define CHECK_IN(dialect, describe, ...)                                                           \
    do {                                                                                           \
        static const struct example examples[] = __VA_ARGS__;                                      \
        check_examples(describe, dialect, examples, COUNT(examples));                              \
    } while (0)
#define CHECK(describe, ...) CHECK_IN((struct sql_dialect){0}, describe, __VA_ARGS__)

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Returns text for the caller to free. */
char *description_of(describer *describe, struct sql_lexer text);

struct sql_lexer lexer_over(const char *sql);

/* For each statement, with " | " between them:
 *   its kind, and :NAME if it has one
 *   f()              a routine
 *   set(a)           a setting that the statement's text restores; local(a) if it is local
 *   set(a='v')       one with a value; ? if that is computed; then ,$n if $n says whether local
 *   its traits, then +STATE for what it acquires and -STATE for what it releases */
describer statements;

/* The same, for a routine's body. */
describer body;
