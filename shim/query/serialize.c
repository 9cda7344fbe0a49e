#include "query/serialize.h"

#include "query/canonical.h"
#include "session/literal.h"
#include "sql/rule.h"

#include <stdlib.h>
#include <string.h>

struct lock {
    const struct serializer *serializer;
    struct sql_rule_match match;
    struct sql_dialect lexing;
    const struct request *values; /* of the statement's parameters, or NULL */
    const struct request *types;

    /* Binary values that only the server can read. */
    int count;
    Oid parameter_types[SQL_RULE_MAX_VALUES];
    const char *parameter_values[SQL_RULE_MAX_VALUES];
    int parameter_lengths[SQL_RULE_MAX_VALUES];
    int parameter_formats[SQL_RULE_MAX_VALUES];
};

static unsigned number_of(struct sql_token parameter)
{
    return (unsigned)strtoul(parameter.start + 1, NULL, 10);
}

static bool match_prepared(struct lock *lock, const struct prepared *prepared)
{
    if (!prepared || !prepared->body)
        return false;
    struct sql_lexer body = {prepared->body, prepared->body + strlen(prepared->body), lock->lexing};
    return sql_rules_match(lock->serializer->rules, body, &lock->match);
}

/* The arguments of an EXECUTE are found by matching it against a rule made for the purpose. */
static bool match_arguments(struct sql_lexer statement, struct sql_token name,
                            struct sql_rule_match *arguments)
{
    bool matches = false;
    struct buffer rule = {0};
    buffer_format(&rule, "EXECUTE %.*s ($1)", (int)name.length, name.start);
    for (unsigned count = 1; !rule.failed && !matches && count <= SQL_RULE_MAX_VALUES; count++) {
        matches = sql_rules_match(rule.data, statement, arguments);
        rule.length--;
        buffer_format(&rule, ", $%u)", count + 1);
    }
    buffer_free(&rule);
    return matches;
}

static bool match_text(struct lock *lock, struct sql_lexer statement)
{
    struct sql_lexer lexer = statement;
    lock->lexing = statement.dialect;
    if (!sql_is_word(sql_next_token(&lexer), "execute"))
        return sql_rules_match(lock->serializer->rules, statement, &lock->match);

    char name[SQL_NAME_SIZE];
    struct sql_token name_token = sql_next_token(&lexer);
    struct sql_rule_match arguments = {0};
    if (!sql_name_of(name_token, lexer.dialect, name) ||
        !match_prepared(lock, prepared_find(&lock->serializer->session->prepared, name)))
        return false;
    if (!match_arguments(statement, name_token, &arguments))
        arguments.count = 0;
    for (unsigned i = 0; i < lock->match.count; i++) {
        struct sql_rule_value *value = &lock->match.values[i];
        if (value->token.kind != SQL_TOKEN_PARAMETER)
            continue;
        if (number_of(value->token) - 1 >= arguments.count)
            return false;
        *value = arguments.values[number_of(value->token) - 1];
    }
    return true;
}

static void read_parameter(struct lock *lock, unsigned number, struct buffer *text,
                           struct buffer *sql)
{
    size_t length;
    const char *value = request_value(lock->values, number, &length);
    const struct request *types = lock->types;
    Oid type =
        types && types->types && number - 1 < (unsigned)types->count ? types->types[number - 1] : 0;
    if (!value) {
        buffer_add(sql, "NULL");
    } else if (!request_value_is_binary(lock->values, number)) {
        buffer_append(text, value, length);
    } else if (!canonical_read_binary(text, type, value, length)) {
        lock->parameter_types[lock->count] = type;
        lock->parameter_values[lock->count] = value;
        lock->parameter_lengths[lock->count] = (int)length;
        lock->parameter_formats[lock->count] = 1;
        buffer_format(sql, "$%d", ++lock->count);
    }
}

/* Gives either the value's text, or SQL for it. */
static void read_value(struct lock *lock, struct sql_rule_value value, struct buffer *text,
                       struct buffer *sql)
{
    struct sql_token token = value.token;
    buffer_add(text, value.negative ? "-" : "");
    if (token.kind == SQL_TOKEN_PARAMETER) {
        read_parameter(lock, number_of(token), text, sql);
    } else if (token.kind == SQL_TOKEN_END || sql_is_word(token, "null")) {
        buffer_add(sql, "NULL");
    } else if (token.kind != SQL_TOKEN_STRING) {
        buffer_append(text, token.start, token.length);
    } else {
        char *room = buffer_extend(text, token.length);
        if (room && !sql_string_of(token, lock->lexing, room, token.length))
            buffer_append(sql, token.start, token.length);
    }
}

/* The server does the hashing, so that clients agree whatever their encodings. */
static void add_query(struct lock *lock, struct buffer *sql)
{
    buffer_add(sql, "SELECT pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtextextended("
                    "pg_catalog.concat_ws(pg_catalog.chr(31), 'pgheal'");
    for (unsigned i = 0; i < lock->match.count; i++) {
        struct buffer text = {0}, canonical = {0};
        buffer_add(sql, ", ");
        size_t before = sql->length;
        read_value(lock, lock->match.values[i], &text, sql);
        canonical_add(&canonical, buffer_text(&text));
        if (sql->length == before)
            literal_add(sql, buffer_text(&canonical),
                        dialect_encoding(lock->serializer->session->pq, lock->serializer->conn));
        sql->failed |= text.failed || canonical.failed;
        buffer_free(&text);
        buffer_free(&canonical);
    }
    buffer_add(sql, "), 0))");
}

bool serialize_add_lock(const struct serializer *serializer, struct sql_lexer statement,
                        struct buffer *sql)
{
    struct lock lock = {.serializer = serializer};
    if (!match_text(&lock, statement))
        return false;
    add_query(&lock, sql);
    return true;
}

struct request *serialize_lock_for(const struct serializer *serializer,
                                   const struct request *request, const struct plan *plan,
                                   const struct prepared *prepared)
{
    if (plan->outline.statements != 1 ||
        !(plan->outline.kinds & (KIND(SQL_WRITE) | KIND(SQL_READ) | KIND(SQL_CALL))))
        return NULL;
    struct lock lock = {.serializer = serializer, .values = request, .types = request};
    if (request->kind == REQUEST_EXECUTE) {
        lock.types = prepared ? prepared->definition : NULL;
        if (prepared && prepared->dialect)
            lock.lexing = prepared->dialect->lexing;
    }
    if (request->kind == REQUEST_EXECUTE
            ? !match_prepared(&lock, prepared)
            : !match_text(&lock,
                          dialect_lexer(serializer->session->pq, serializer->conn, request->sql)))
        return NULL;

    struct buffer sql = {0};
    add_query(&lock, &sql);
    struct request query = {REQUEST_PARAMS,
                            lock.count,
                            .sql = sql.data,
                            .types = lock.parameter_types,
                            .values = lock.parameter_values,
                            .lengths = lock.parameter_lengths,
                            .formats = lock.parameter_formats};
    struct request *copy = sql.failed ? NULL : request_copy(&query);
    if (!copy)
        session_give_up(serializer->session, REASON_OUT_OF_MEMORY);
    buffer_free(&sql);
    return copy;
}
