/* The server reads value.name as name(value) if the value has no such field. Any name may be a
 * function of a row. This finds those that may be one of another type. */
#include "base/hash.h"
#include "base/list.h"
#include "sql/decode.h"
#include "sql/reader.h"

/* Only a body in SQL reads parameter.name that way, and not the SQL in its strings. */
static const char *parameters_in_scope(const struct sql_reader *reader)
{
    const struct sql_scope *scope = &reader->scope;
    return scope->nesting == 1 && !scope->procedural ? scope->visitor->parameters : NULL;
}

/* How the server folds and cuts a name beyond ASCII depends on its encoding. */
__attribute__((noinline)) static bool may_be_parameter(const struct sql_cursor *cursor,
                                                       const char *parameters)
{
    char name[SQL_NAME_SIZE];
    if (!sql_name_of(cursor->token, cursor->lexer.dialect, name))
        return true;
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at >= 0x80)
            return true;
    return list_has(parameters, name);
}

__attribute__((noinline)) static uint32_t source_key(const struct sql_cursor *cursor)
{
    char name[SQL_NAME_SIZE];
    bool is_told = sql_name_of(cursor->token, cursor->lexer.dialect, name);
    return (uint32_t)(hash_text(HASH_START, is_told ? name : NULL) >> 32);
}

static bool has_source(const struct sql_sources *sources, uint32_t key)
{
    for (unsigned i = 0; i < sources->count; i++)
        if (sources->keys[i] == key)
            return true;
    return false;
}

void sql_note_scalar_source_word(struct sql_reader *reader)
{
    struct sql_sources *sources = &reader->clues.sources;
    uint32_t key = source_key(&reader->cursor);
    if (has_source(sources, key))
        return;
    if (sources->count < SQL_SOURCE_WORDS)
        sources->keys[sources->count++] = key;
    else
        sources->is_incomplete = true;
    reader->clues.may_call_fields = true;
}

static bool is_scalar_expression(enum sql_symbol last)
{
    return last == SYM_CLOSE || last == SYM_PARAMETER || last == SYM_PUNCTUATION;
}

void sql_note_dot(struct sql_reader *reader)
{
    reader->clues.may_call_fields |=
        is_scalar_expression(reader->place.previous) || parameters_in_scope(reader);
}

/* The server tries a parameter if a table of the same name lacks the column. */
static bool may_be_scalar(const struct sql_reader *reader, const struct sql_cursor *qualifier)
{
    const struct sql_sources *sources = &reader->clues.sources;
    if (qualifier->symbol < SYM_WORD)
        return is_scalar_expression(qualifier->symbol);
    const char *parameters = parameters_in_scope(reader);
    return sources->is_incomplete || has_source(sources, source_key(qualifier)) ||
           (parameters && may_be_parameter(qualifier, parameters));
}

/* It takes a second pass, since a select list comes before its sources. */
__attribute__((noinline)) void sql_note_fields(struct sql_reader *reader)
{
    if (!reader->clues.may_call_fields)
        return;
    struct sql_lexer text = reader->cursor.lexer;
    text.at = reader->statement->start;
    text.end = reader->read_to;
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT;) {
        struct sql_cursor name = at;
        sql_move(&at);
        bool is_scalar = at.symbol == SYM_DOT && may_be_scalar(reader, &name);
        while (is_scalar && sql_move_over(&at, SYM_DOT) && at.symbol >= SYM_WORD) {
            name = at;
            sql_move(&at);
            if (at.symbol != SYM_OPEN)
                sql_note_field_call(reader, &name);
        }
    }
}
