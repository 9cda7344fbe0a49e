#include "unit/sql/example.h"

#include <stdlib.h>
#include <string.h>

struct sql_lexer lexer_over(const char *sql)
{
    return (struct sql_lexer){.at = sql, .end = sql + strlen(sql)};
}

char *description_of(describer *describe, struct sql_lexer text)
{
    char *description;
    size_t length;
    FILE *out = open_memstream(&description, &length);
    assert_non_null(out);
    describe(out, text);
    assert_int_equal(fclose(out), 0);
    return description;
}

void check_examples(describer *describe, struct sql_dialect dialect, const struct example *examples,
                    size_t count)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        /* With no terminator, so that a sanitizer sees any read past the end. */
        size_t length = strlen(examples[i].sql);
        char *sql = malloc(length ? length : 1);
        assert_non_null(sql);
        memcpy(sql, examples[i].sql, length);
        char *found = description_of(describe, (struct sql_lexer){sql, sql + length, dialect});
        if (strcmp(found, examples[i].expected) != 0) {
            print_error("%s\n  expected: %s\n     found: %s\n", examples[i].sql,
                        examples[i].expected, found);
            wrong++;
        }
        free(found);
        free(sql);
    }
    assert_int_equal(wrong, 0);
}

static void print_routine(void *out, const char *name)
{
    fprintf(out, " %s()", name);
}

static void print_setting(void *out, const struct sql_setting *setting)
{
    fputs(setting->local ? " local(" : " set(", out);
    if (setting->name)
        fputs(setting->name, out);
    else
        fprintf(out, "$%u", setting->name_parameter);
    if (setting->form == SQL_SETTING_VALUE)
        fprintf(out, "=%.*s", (int)setting->value.length, setting->value.start);
    else if (setting->form == SQL_SETTING_COMPUTED)
        fputs("=?", out);
    if (setting->local_parameter)
        fprintf(out, ",$%u", setting->local_parameter);
    fputs(")", out);
}

static void print_flags(FILE *out, const char *prefix, const char *const *names, unsigned flags)
{
    for (; flags; flags >>= 1, names++)
        if (flags & 1)
            fprintf(out, " %s%s", prefix, *names);
}

static void print_findings(FILE *out, const struct sql_statement *statement)
{
    static const char *const traits[] = {
        "chains",
        "malformed",
        "creates",
        "names_pg_temp",
        "read_only?",
        "reads_prepared",
        "own_text",
        "large_object",
        "unreadable",
        "may_commit",
        "runs_prepared",
        "dynamic",
        "irrevocable",
        [__builtin_ctz(SQL_COMPUTED)] = "computed",
        [__builtin_ctz(SQL_ALTERS_MODES)] = "alters_modes",
        [__builtin_ctz(SQL_REWRITES_TABLE)] = "rewrites_table",
        [__builtin_ctz(SQL_READS_LAST_DRAW)] = "last_draw",
        [__builtin_ctz(SQL_CATCHES_NO_DRAW)] = "catches",
    };
    static const char *const states[] = {
        "lock", "temp", "cursor", "listen", "library", "setting", "prepared", "transaction_lock",
    };
    /* What is unreadable may be computed too, which adds nothing. */
    unsigned hidden = SQL_FORM_TRAITS | (statement->traits & SQL_UNREADABLE ? SQL_COMPUTED : 0);
    print_flags(out, "", traits, statement->traits & ~hidden);
    print_flags(out, "+", states, statement->acquires);
    print_flags(out, "-", states, statement->releases);
}

static const char *const kinds[] = {
    [SQL_READ] = "read",
    [SQL_SHOW] = "show",
    [SQL_WRITE] = "write",
    [SQL_CALL] = "call",
    [SQL_COPY] = "copy",
    [SQL_OTHER] = "other",
    [SQL_BEGIN] = "begin",
    [SQL_COMMIT] = "commit",
    [SQL_ROLLBACK] = "rollback",
    [SQL_PREPARE_TRANSACTION] = "prepare_transaction",
    [SQL_SAVEPOINT] = "savepoint",
    [SQL_RELEASE] = "release",
    [SQL_ROLLBACK_TO] = "rollback_to",
    [SQL_SET] = "set",
    [SQL_SET_TRANSACTION] = "set_transaction",
    [SQL_RESET_ALL] = "reset_all",
    [SQL_DISCARD_ALL] = "discard_all",
    [SQL_PREPARE] = "prepare",
    [SQL_EXECUTE] = "execute",
    [SQL_DEALLOCATE] = "deallocate",
    [SQL_DEALLOCATE_ALL] = "deallocate_all",
};

void statements(FILE *out, struct sql_lexer text)
{
    struct sql_visitor visitor = {out, print_routine, .setting = print_setting};
    struct sql_lexer ahead = text;
    struct sql_statement statement;
    /* The kind is printed first but known last, so each statement is read twice. */
    for (bool first = true; sql_next_statement(&ahead, NULL, &statement); first = false) {
        char name[SQL_NAME_SIZE];
        fprintf(out, "%s%s", first ? "" : " | ", kinds[statement.kind]);
        if (sql_name_of(statement.name, text.dialect, name))
            fprintf(out, ":%s", name);
        assert_true(sql_next_statement(&text, &visitor, &statement));
        print_findings(out, &statement);
    }
}

void body(FILE *out, struct sql_lexer text)
{
    struct sql_visitor visitor = {out, print_routine, .setting = print_setting};
    struct sql_statement summary;
    fputs("body", out);
    sql_read_body(&text, &visitor, &summary);
    print_findings(out, &summary);
}
