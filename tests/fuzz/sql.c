/* libFuzzer's target for shim/sql. The first byte picks the dialect, and the rest is SQL. */
#include "base/hash.h"
#include "sql/classify.h"
#include "sql/rule.h"
#include "sql/shape.h"

#include <assert.h>
#include <sanitizer/allocator_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static _Thread_local size_t allocations;

/* libFuzzer's own thread calls these too, at moments that no seed repeats. */
__attribute__((no_sanitize("coverage"))) static void on_malloc(const volatile void *memory,
                                                               size_t size)
{
    (void)memory;
    (void)size;
    allocations++;
}

__attribute__((no_sanitize("coverage"))) static void on_free(const volatile void *memory)
{
    (void)memory;
}

static bool holds(struct sql_lexer text, const char *start, size_t length)
{
    return start >= text.at && start <= text.end && length <= (size_t)(text.end - start);
}

static void check_tokens(struct sql_lexer text, char *room)
{
    for (;;) {
        struct sql_lexer before = text;
        struct sql_token token = sql_next_token(&text);
        assert(holds(before, token.start, token.length));
        assert(text.at == token.start + token.length);
        assert((token.length == 0) == (token.kind == SQL_TOKEN_END));
        if (token.kind == SQL_TOKEN_END)
            break;
        char name[SQL_NAME_SIZE];
        if (sql_name_of(token, text.dialect, name))
            assert(strlen(name) <= token.length);
        /* More room than the token's length never helps. */
        bool known = sql_string_of(token, text.dialect, room, token.length);
        bool known_with_more = sql_string_of(token, text.dialect, room, token.length + 1);
        assert(known == known_with_more);
    }
    assert(text.at == text.end);
}

static void on_name(void *context, const char *name)
{
    (void)context;
    assert(strlen(name) < SQL_NAME_SIZE);
}

static void on_mention(void *context, enum sql_mention kind, const char *name)
{
    (void)kind;
    on_name(context, name);
}

/* The context is the text, or NULL in a body. */
static void on_setting(void *context, const struct sql_setting *setting)
{
    const struct sql_lexer *text = context;
    assert(!setting->name != !setting->name_parameter);
    assert(text || (setting->form == SQL_SETTING_COMPUTED && setting->name));
    if (setting->name)
        on_name(context, setting->name);
    if (setting->form == SQL_SETTING_VALUE) {
        assert(holds(*text, setting->value.start, setting->value.length));
        assert(setting->value.kind == SQL_TOKEN_STRING ||
               setting->value.kind == SQL_TOKEN_PARAMETER);
    }
}

/* A statement is the same alone as among others. */
static void check_alone(const struct sql_statement *statement, struct sql_dialect dialect)
{
    struct sql_lexer text = {statement->start, statement->start + statement->length, dialect};
    struct sql_visitor visitor = {.mention = on_mention};
    struct sql_statement alone;
    bool found = sql_next_statement(&text, &visitor, &alone);
    assert(found && alone.length == statement->length && alone.kind == statement->kind);
    assert(alone.traits == statement->traits);
    assert(alone.acquires == statement->acquires && alone.releases == statement->releases);
}

static void check_statements(struct sql_lexer text)
{
    struct sql_lexer before = text;
    struct sql_visitor visitor = {&before, on_name, on_setting, on_mention, NULL};
    for (struct sql_statement statement; sql_next_statement(&text, &visitor, &statement);) {
        struct sql_lexer own = {.at = statement.start, .end = statement.start + statement.length};
        assert(statement.length > 0 && holds(before, statement.start, statement.length));
        assert(text.at >= own.end);
        assert(!statement.name.length || holds(own, statement.name.start, statement.name.length));
        assert(statement.kind != SQL_PREPARE || holds(own, statement.body, 1));
        check_alone(&statement, text.dialect);
        before = text;
    }
    assert(text.at == text.end);
}

/* A sequence is named in a literal, so the shape of a text that mentions one is never remembered.
 */
static void hash_mention(void *hash, enum sql_mention kind, const char *name)
{
    *(uint64_t *)hash =
        hash_text(*(uint64_t *)hash + kind, kind == SQL_MENTION_SEQUENCE ? "" : name);
}

/* 0 for a text in which a literal may be SQL. A call of set_config is a SET or a read by its
 * literals. */
static uint64_t hash_of_mentions(struct sql_lexer text)
{
    uint64_t hash = HASH_START;
    struct sql_visitor visitor = {&hash, .mention = hash_mention};
    for (struct sql_statement statement; sql_next_statement(&text, &visitor, &statement);)
        if ((statement.kind != SQL_READ && statement.kind != SQL_SET) ||
            statement.traits & SQL_DYNAMIC)
            return 0;
    return hash;
}

/* Changes one byte. If the shape stays the same, so must the names. */
static void check_shape(struct sql_lexer text)
{
    size_t length = (size_t)(text.end - text.at);
    if (!length || memchr(text.at, '\0', length))
        return;
    char *changed = malloc(length);
    assert(changed);
    memcpy(changed, text.at, length);
    uint64_t choice = hash_bytes(HASH_START, text.at, length) >> 16;
    changed[choice % length] = "07a '\"\\$-*&"[(choice >> 24) % 11];
    if (sql_shape_of(changed, length) == sql_shape_of(text.at, length))
        assert(hash_of_mentions(text) ==
               hash_of_mentions((struct sql_lexer){changed, changed + length, text.dialect}));
    free(changed);
}

static void check_body(struct sql_lexer text)
{
    struct sql_visitor visitor = {NULL, on_name, on_setting, on_mention, "a,t"};
    struct sql_statement summary;
    sql_read_body(&text, &visitor, &summary);
    assert(!(summary.traits & SQL_MALFORMED));
}

static void check_rules(struct sql_lexer text, const char *as_rules)
{
    struct sql_rule_error error;
    struct sql_rule_match match;
    const char *rules = as_rules;
    if (!sql_rules_check(rules, &error)) {
        assert(error.problem && error.offset <= strlen(rules));
        rules = "SELECT $1; DELETE FROM t WHERE a = $2 AND b <> $1";
    }
    if (!sql_rules_match(rules, text, &match))
        return;
    assert(match.count > 0 && match.count <= SQL_RULE_MAX_VALUES);
    for (unsigned i = 0; i < match.count; i++) {
        struct sql_token value = match.values[i].token;
        assert(value.kind == SQL_TOKEN_END || holds(text, value.start, value.length));
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* libpq takes SQL as a C string. */
    if (size == 0 || memchr(data + 1, '\0', size - 1))
        return 0;
    struct sql_dialect dialect = {(enum sql_encoding)(data[0] & 3U), (data[0] & 4U) != 0};
    struct sql_lexer text = {(const char *)data + 1, (const char *)data + size, dialect};
    char *terminated = strndup(text.at, size - 1);
    char *room = malloc(size);
    assert(terminated && room && allocations > 0);

    allocations = 0;
    check_tokens(text, room);
    check_rules(text, terminated);
    assert(allocations == 0);
    /* Bodies are read on the heap, where the sanitizer looks for leaks. */
    check_statements(text);
    check_shape(text);
    check_body(text);
    free(room);
    free(terminated);
    return 0;
}
