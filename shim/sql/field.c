/* The server reads value.name as name(value) if the value has no such field. Any name may be a
 * function of a row. This finds those that may be one of another type. */
#include "base/hash.h"
#include "sql/decode.h"
#include "sql/reader.h"

/* Names that share a bit only cost a look-up. */
__attribute__((noinline)) static uint64_t name_bit(const struct sql_cursor *cursor)
{
    char name[SQL_NAME_SIZE];
    if (!sql_name_of(cursor->token, cursor->lexer.dialect, name))
        return UINT64_MAX;
    return UINT64_C(1) << hash_text(HASH_START, name) % 61;
}

static void mention_unless_called(struct sql_reader *reader, const struct sql_cursor *name)
{
    if (name->symbol >= SYM_WORD && sql_peek(name).symbol != SYM_OPEN)
        sql_mention_token(reader, SQL_MENTION_FIELD, name->token);
}

/* The select list came before it. Each bit causes one more pass at most. */
__attribute__((noinline)) void sql_note_scalar_alias(struct sql_reader *reader)
{
    uint64_t added = name_bit(&reader->cursor) & ~reader->clues.scalar_names;
    struct sql_lexer earlier = reader->cursor.lexer;
    earlier.at = reader->statement->start;
    earlier.end = added ? reader->cursor.token.start : earlier.at;
    reader->clues.scalar_names |= added;
    for (struct sql_cursor at = sql_cursor_at(earlier); at.symbol != SYM_END_OF_TEXT;) {
        struct sql_cursor qualifier = at;
        sql_move(&at);
        if (sql_at_name(&qualifier) && sql_move_over(&at, SYM_DOT) && name_bit(&qualifier) & added)
            mention_unless_called(reader, &at);
    }
}

/* In a body in SQL, any name may be that of a parameter. */
static bool may_be_scalar(const struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    if (cursor->symbol < SYM_WORD)
        return cursor->symbol == SYM_CLOSE || cursor->symbol == SYM_PARAMETER ||
               cursor->symbol == SYM_PUNCTUATION;
    return (sql_in_body(reader) && !reader->scope.procedural) ||
           (reader->clues.scalar_names && name_bit(cursor) & reader->clues.scalar_names);
}

__attribute__((noinline)) void sql_note_field(struct sql_reader *reader)
{
    struct sql_clues *clues = &reader->clues;
    if (reader->cursor.symbol == SYM_DOT)
        return;
    if (reader->place.previous == SYM_DOT && clues->after_scalar)
        mention_unless_called(reader, &reader->cursor);
    else
        clues->after_scalar = may_be_scalar(reader);
}
