/* Reads the body of a routine or DO block: finds where its statements start, and sums them up. */
#include "sql/reader.h"

#include <string.h>

/* Where a body stands between two statements. */
struct body {
    struct sql_reader reader;
    bool declaring;
    bool has_handlers;
};

void sql_merge(struct sql_statement *summary, const struct sql_statement *part)
{
    unsigned unreadable = SQL_MALFORMED | SQL_RUNS_PREPARED;
    summary->traits |= part->traits & ~(unreadable | SQL_CHAINS | SQL_FORM_TRAITS);
    if (part->traits & unreadable)
        summary->traits |= SQL_UNREADABLE;
    if (part->traits & SQL_USES_CURSOR)
        summary->traits |= SQL_BODY_USES_CURSOR;
    summary->acquires |= part->acquires;
    summary->releases |= part->releases;
    /* It may have put pg_temp in the search path, or in a computed name. */
    if (summary->traits & SQL_NAMES_PG_TEMP && summary->traits & SQL_CREATES)
        summary->acquires |= SQL_STATE_TEMP;
    /* It would swallow the error by which a heal's loss of that number is reported. */
    if (summary->traits & SQL_READS_LAST_DRAW && summary->traits & SQL_CATCHES_NO_DRAW)
        summary->acquires |= SQL_STATE_LIBRARY;
}

/* The engine follows these by their kind, which a summary does not have. */
static void note_kind(struct sql_statement *statement)
{
    switch (statement->kind) {
    case SQL_COMMIT:
    case SQL_ROLLBACK:
    case SQL_CALL:
        statement->traits |= SQL_MAY_COMMIT;
        break;
    case SQL_RESET_ALL:
    case SQL_DISCARD_ALL:
        statement->acquires |= SQL_STATE_SETTING;
        break;
    case SQL_PREPARE:
    case SQL_DEALLOCATE:
    case SQL_DEALLOCATE_ALL:
        statement->acquires |= SQL_STATE_PREPARED;
        break;
    default:
        break;
    }
}

/* Reads up to and over a word of the list, as PL/pgSQL does: only outside all brackets. */
static void scan_through(struct sql_reader *reader, const char *list)
{
    size_t brackets = 0;
    while (!sql_at_end(reader)) {
        bool outermost = reader->depth == 0 && brackets == 0;
        if (outermost && sql_accept(reader, list))
            return;
        if (outermost && sql_accept(reader, "in for")) {
            if (reader->cursor.symbol == SYM_EXECUTE)
                sql_read_dynamic(reader);
        } else if (sql_accept(reader, "[")) {
            brackets++;
        } else if (sql_accept(reader, "]")) {
            brackets -= brackets > 0;
        } else {
            sql_scan_token(reader);
        }
    }
}

static const char after_variable[] = ":= = . [";

/* SQL has a DECLARE too, but only in PL/pgSQL does a block follow. */
static bool block_follows(struct sql_cursor cursor)
{
    bool first = true;
    for (sql_move(&cursor); cursor.symbol != SYM_END_OF_TEXT; sql_move(&cursor)) {
        if (first && cursor.symbol == SYM_BEGIN)
            return true;
        first = cursor.symbol == SYM_SEMICOLON;
    }
    return false;
}

static bool is_procedural(struct sql_cursor first)
{
    if (sql_at(&first, "declare"))
        return block_follows(first);
    if (sql_move_over(&first, SYM_BEGIN))
        return !sql_move_over_word(&first, "atomic") || sql_at(&first, after_variable);
    return sql_at(&first, "<< #");
}

/* Whether a handler's statements lead to a bare RAISE, with no other error on the way. */
static bool raises_again(struct sql_cursor *at)
{
    for (;; sql_move(at)) {
        bool raises = sql_move_over_word(at, "raise");
        if (raises && at->symbol == SYM_SEMICOLON)
            return true;
        if (!sql_at(at, raises ? "debug log info notice warning" : "get"))
            return false;
        while (!sql_at_terminator(at))
            sql_move(at);
    }
}

/* Takes the place of WHEN. */
__attribute__((noinline)) static bool may_catch_no_draw(struct sql_cursor at)
{
    bool catches = false;
    for (; !sql_at_terminator(&at) && !sql_move_over_word(&at, "then"); sql_move(&at))
        catches |= at.token.kind == SQL_TOKEN_QUOTED_NAME ||
                   sql_at(&at, "others object_not_in_prerequisite_state") ||
                   (at.symbol == SYM_STRING &&
                    memmem(at.token.start, at.token.length, "55000", strlen("55000")));
    return catches && !raises_again(&at);
}

static bool read_block_structure(struct body *body)
{
    struct sql_reader *reader = &body->reader;
    if (sql_at(&reader->cursor, "<< #")) {
        /* A label and a compiler option have three tokens each. */
        for (int i = 0; i < 3 && !sql_at_terminator(&reader->cursor); i++)
            sql_move(&reader->cursor);
    } else if (sql_accept(reader, "declare")) {
        body->declaring = true;
    } else if (sql_accept(reader, "begin")) {
        body->declaring = false;
    } else if (!body->declaring && sql_accept(reader, "exception")) {
        body->has_handlers = true;
    } else if (body->declaring) {
        sql_advance(reader);
        sql_scan_rest(reader);
    } else {
        return false;
    }
    return true;
}

static bool read_control_flow(struct sql_reader *reader)
{
    if (sql_accept(reader, "if elsif elseif case when"))
        scan_through(reader, "then");
    else if (sql_accept(reader, "while for foreach"))
        scan_through(reader, "loop");
    else if (sql_accept(reader, "open"))
        scan_through(reader, ";");
    else if (sql_accept(reader, "end perform assert raise"))
        sql_scan_rest(reader);
    else
        return sql_accept(reader, "else loop");
    return true;
}

static void read_return(struct sql_reader *reader)
{
    if (reader->scope.procedural && sql_accept(reader, "query next") &&
        reader->cursor.symbol == SYM_EXECUTE)
        sql_read_dynamic(reader);
    sql_scan_rest(reader);
}

/* Whether a word that could start a statement is here a variable, a column or a function. */
static bool starts_expression(const struct sql_cursor *cursor, const struct sql_cursor *next)
{
    switch (cursor->symbol) {
    case SYM_COMMIT:
    case SYM_ROLLBACK:
        return next->symbol < SYM_WORD && !sql_at_terminator(next);
    case SYM_COPY:
    case SYM_EXPLAIN:
        return next->symbol < SYM_WORD && next->symbol != SYM_OPEN;
    case SYM_LOAD:
        return next->symbol != SYM_STRING && !sql_at(next, SQL_HOLE " " SQL_RAW_HOLE);
    case SYM_UNLISTEN:
        return next->symbol < SYM_WORD && !sql_at(next, "*");
    default:
        return sql_at_name(cursor) && next->symbol < SYM_WORD;
    }
}

/* Whether the holes in a statement leave open what it does. */
static bool is_computed(const struct sql_reader *reader, struct sql_cursor next)
{
    if (sql_has_hole(reader, reader->cursor.token))
        return true;
    if (!sql_at(&reader->cursor, "select call prepare") || !sql_has_hole(reader, next.token))
        return false;
    sql_move(&next);
    return sql_at_terminator(&next);
}

static void read_part(struct body *body)
{
    struct sql_reader *reader = &body->reader;
    struct sql_cursor next = sql_peek(&reader->cursor);
    bool assigns = sql_at_name(&reader->cursor) && sql_at(&next, after_variable);
    if (body->has_handlers && sql_at(&reader->cursor, "when") && may_catch_no_draw(reader->cursor))
        reader->statement->traits |= SQL_CATCHES_NO_DRAW;
    if (reader->scope.procedural && !assigns &&
        (read_block_structure(body) || read_control_flow(reader)))
        return;
    if (is_computed(reader, next))
        reader->statement->traits |= SQL_UNREADABLE;

    if (sql_accept_phrase(reader, "begin", "atomic") || sql_accept(reader, "end"))
        return;
    if (!assigns && sql_accept(reader, "return")) {
        read_return(reader);
    } else if (!assigns && reader->cursor.symbol == SYM_EXECUTE) {
        sql_read_dynamic(reader);
        sql_scan_rest(reader);
    } else if (starts_expression(&reader->cursor, &next)) {
        sql_scan_rest(reader);
    } else {
        if (reader->cursor.symbol == SYM_DO)
            reader->statement->traits |= SQL_MAY_COMMIT;
        sql_read_statement(reader);
        note_kind(reader->statement);
    }
}

void sql_read_parts(struct sql_scope scope, struct sql_lexer text, struct sql_statement *summary)
{
    struct body body = {.reader = {.cursor = sql_cursor_at(text), .scope = scope}};
    struct sql_reader *reader = &body.reader;
    reader->scope.procedural = is_procedural(reader->cursor);
    while (reader->cursor.symbol != SYM_END_OF_TEXT) {
        if (sql_move_over(&reader->cursor, SYM_SEMICOLON))
            continue;
        struct sql_statement part;
        sql_begin_statement(reader, &part);
        read_part(&body);
        sql_note_fields(reader);
        /* An open parenthesis may have hidden the start of a statement. */
        if (reader->depth > 0)
            part.traits |= SQL_UNREADABLE;
        sql_merge(summary, &part);
    }
}

__attribute__((noinline)) static bool names_plpgsql(const struct sql_cursor *cursor)
{
    char language[SQL_NAME_SIZE];
    return (sql_name_of(cursor->token, cursor->lexer.dialect, language) ||
            sql_string_of(cursor->token, cursor->lexer.dialect, language, sizeof language)) &&
           strcmp(language, "plpgsql") == 0;
}

void sql_read_do(struct sql_reader *reader)
{
    struct sql_statement *statement = reader->statement;
    struct sql_cursor code = {0};
    bool readable = true;
    for (sql_advance(reader); !sql_at_end(reader); sql_advance(reader)) {
        if (sql_accept(reader, "language"))
            readable = readable && names_plpgsql(&reader->cursor);
        else if (reader->cursor.symbol == SYM_STRING && code.symbol != SYM_STRING)
            code = reader->cursor;
        else
            readable = false;
    }
    if (!readable)
        statement->traits |= SQL_UNREADABLE;
    else
        sql_read_quoted(reader->scope, code.token, code.lexer.dialect, statement);
    if (!(statement->traits & (SQL_UNREADABLE | SQL_MAY_COMMIT)))
        statement->kind = SQL_WRITE;
}

void sql_read_body(struct sql_lexer *lexer, const struct sql_visitor *visitor,
                   struct sql_statement *summary)
{
    static const struct sql_visitor nobody;
    struct sql_scope scope = {.visitor = visitor ? visitor : &nobody};
    *summary = (struct sql_statement){
        .kind = SQL_OTHER,
        .start = lexer->at,
        .length = (size_t)(lexer->end - lexer->at),
    };
    sql_read_nested(scope, *lexer, summary);
    lexer->at = lexer->end;
}
