/* Reports the names in a statement, each with what the statement does to it. */
#include "sql/reader.h"

#include <string.h>

void sql_mention(struct sql_reader *reader, enum sql_mention kind, const char *name)
{
    const struct sql_visitor *visitor = reader->scope.visitor;
    if (visitor->mention)
        visitor->mention(visitor->context, kind, name);
}

void sql_mention_token(struct sql_reader *reader, enum sql_mention kind, struct sql_token token)
{
    char name[SQL_NAME_SIZE];
    if (!reader->scope.visitor->mention)
        return;
    if (kind == SQL_MENTION_OPERATOR) {
        memcpy(name, token.start, token.length);
        name[token.length] = '\0';
        sql_mention(reader, kind, strcmp(name, "!=") == 0 ? "<>" : name);
    } else {
        bool is_told = sql_name_of(token, reader->cursor.lexer.dialect, name);
        sql_mention(reader, kind, is_told ? name : SQL_HOLE);
    }
}

/* Whether the token is part of the table's name after INSERT, UPDATE, DELETE or MERGE. */
static bool follow_target(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    struct sql_target *target = &reader->clues.target;
    if (target->progress == SQL_TARGET_AWAITED && sql_at(cursor, "into from only ("))
        return false;
    if (target->progress == SQL_TARGET_NAMED && cursor->symbol == SYM_DOT) {
        target->progress = SQL_TARGET_AWAITED;
        return false;
    }
    bool is_target = target->progress == SQL_TARGET_AWAITED && sql_at_name(cursor);
    target->progress = is_target ? SQL_TARGET_NAMED : SQL_TARGET_NONE;
    if (is_target && target->kind == SQL_MENTION_INSERTED)
        target->inserted = cursor->token;
    return is_target;
}

static void note_verb(struct sql_reader *reader)
{
    struct sql_target *target = &reader->clues.target;
    switch (reader->cursor.symbol) {
    case SYM_INSERT:
        target->kind = SQL_MENTION_INSERTED;
        break;
    case SYM_UPDATE:
        if (reader->place.previous == SYM_DO && target->inserted.length) {
            sql_mention_token(reader, SQL_MENTION_UPDATED, target->inserted);
            return;
        }
        target->kind = SQL_MENTION_UPDATED;
        break;
    case SYM_DELETE:
        target->kind = SQL_MENTION_DELETED;
        break;
    case SYM_MERGE:
        target->kind = SQL_MENTION_MERGED;
        break;
    default:
        return;
    }
    target->progress = SQL_TARGET_AWAITED;
}

/* Unquoted text is taken for a name only where a table's must stand, and more text follows. */
static void note_raw_hole(struct sql_reader *reader, bool is_target)
{
    struct sql_token token = reader->cursor.token;
    if (token.kind != SQL_TOKEN_WORD ||
        !memmem(token.start, token.length, SQL_RAW_HOLE, strlen(SQL_RAW_HOLE)))
        return;
    struct sql_cursor next = sql_peek(&reader->cursor);
    bool is_table = is_target || reader->place.lead == SYM_TABLE;
    bool only_starts =
        !memmem(token.start + 1, token.length - 1, SQL_RAW_HOLE, strlen(SQL_RAW_HOLE));
    if (reader->clues.names_are != SQL_MENTION_TRUNCATED &&
        (!is_table || !only_starts || sql_at_terminator(&next)))
        reader->statement->traits |= SQL_COMPUTED;
}

/* An operator's function has no parenthesis after it. */
void sql_note_stored_call(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    enum sql_symbol lead = reader->place.lead, next = sql_peek(cursor).symbol;
    bool is_operators = lead == SYM_OPERATOR && reader->clues.defines_operator && next != SYM_DOT;
    if (sql_at_name(cursor) && (next == SYM_OPEN || is_operators) && lead != SYM_REFERENCES)
        sql_mention_token(reader, SQL_MENTION_STORED_CALL, cursor->token);
}

void sql_note_mention(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    const struct sql_place *place = &reader->place;
    bool is_target = reader->clues.target.progress != SQL_TARGET_NONE && follow_target(reader);
    if (cursor->symbol == SYM_OPERATOR)
        sql_mention_token(reader, SQL_MENTION_OPERATOR, cursor->token);
    if (reader->scope.visitor->mention)
        sql_note_relation(reader);
    if (cursor->symbol == SYM_DOT)
        sql_note_dot(reader);
    reader->clues.after_cast |= cursor->symbol == SYM_CAST;
    if (!sql_at_name(cursor))
        return;
    if (sql_in_body(reader) && !reader->clues.stored)
        note_raw_hole(reader, is_target);
    /* Generated labels and aliases would only fill the session's record. */
    if (place->previous != SYM_AS || (reader->depth > 0 && reader->clues.after_cast))
        sql_mention_token(reader, is_target ? reader->clues.target.kind : reader->clues.names_are,
                          cursor->token);
    if ((place->lead == SYM_TYPECAST ||
         (place->lead == SYM_AS && reader->depth > 0 && reader->clues.after_cast)) &&
        sql_peek(cursor).symbol != SYM_DOT)
        sql_mention_token(reader, SQL_MENTION_LIKELY_TYPE, cursor->token);
    note_verb(reader);
}
