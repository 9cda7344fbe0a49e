/* Reads the SQL that PL/pgSQL's EXECUTE runs, with a hole for each part that is computed. */
#include "sql/constant.h"
#include "sql/decode.h"
#include "sql/reader.h"

#include <string.h>

/* The text that an expression gives, as far as it has been read. */
struct outline {
    const char *start;
    struct sql_scratch free;
    bool incomplete;
    size_t format_depth; /* of the parentheses around the format string in hand, or 0 */
};

static bool open_string(struct sql_token token, struct sql_dialect dialect,
                        struct sql_scratch *scratch, struct sql_lexer *text)
{
    if (sql_string_in_place(token, dialect, text))
        return true;
    if (!sql_string_of(token, dialect, scratch->at, (size_t)(scratch->end - scratch->at)))
        return false;
    *text = (struct sql_lexer){scratch->at, scratch->at + strlen(scratch->at), dialect};
    scratch->at += text->end - text->at;
    return true;
}

static void append(struct outline *outline, const char *text, size_t length)
{
    if (length > (size_t)(outline->free.end - outline->free.at)) {
        outline->incomplete = true;
        return;
    }
    memmove(outline->free.at, text, length);
    outline->free.at += length;
}

static void append_text(struct outline *outline, const char *text)
{
    append(outline, text, strlen(text));
}

/* Text that carries on a name, as after "audit_" or a schema's dot, is taken for part of it. */
static void append_unquoted(struct outline *outline)
{
    const char *at = outline->free.at;
    size_t length = (size_t)(at - outline->start), hole = strlen(SQL_HOLE);
    bool follows_hole = length >= hole && memcmp(at - hole, SQL_HOLE, hole) == 0;
    bool continues_name = length > 0 && (at[-1] == '_' || at[-1] == '.') && !follows_hole;
    append_text(outline, continues_name ? SQL_HOLE : SQL_RAW_HOLE);
}

static void append_format(struct outline *outline, const char *at, const char *end)
{
    static const char modifiers[] = "0123456789$*-";
    while (at < end) {
        const char *percent = memchr(at, '%', (size_t)(end - at));
        append(outline, at, (size_t)((percent ? percent : end) - at));
        if (!percent)
            return;
        at = percent + 1;
        while (at < end && memchr(modifiers, *at, sizeof modifiers - 1))
            at++;
        if (at == end) {
            outline->incomplete = true;
            return;
        }
        char type = *at++;
        if (type == 's')
            append_unquoted(outline);
        else
            append_text(outline, type == '%' ? "%" : type == 'L' ? "'" SQL_HOLE "'" : SQL_HOLE);
    }
}

/* Decodes at the far end of the free space, from where the outline takes it. */
static void append_string(struct outline *outline, const struct sql_cursor *string)
{
    struct sql_scratch whole = outline->free;
    size_t room = (size_t)(whole.end - whole.at);
    size_t needed = string->token.length < room ? string->token.length : room;
    struct sql_scratch far_end = {whole.end - needed, whole.end};
    struct sql_lexer text;
    if (!open_string(string->token, string->lexer.dialect, &far_end, &text)) {
        outline->incomplete = true;
    } else if (outline->format_depth == 0) {
        append(outline, text.at, (size_t)(text.end - text.at));
    } else {
        if (far_end.at != whole.end - needed)
            outline->free.end -= needed;
        append_format(outline, text.at, text.end);
        outline->free.end = whole.end;
    }
}

/* A string within a computed part may be data or a piece of SQL, so only its calls count. */
static void read_fragment(struct sql_reader *outer, struct sql_scratch scratch)
{
    struct sql_lexer text;
    if (!open_string(outer->cursor.token, outer->cursor.lexer.dialect, &scratch, &text))
        return;
    struct sql_reader reader = {.cursor = sql_cursor_at(text), .scope = outer->scope};
    struct sql_statement fragment;
    sql_begin_statement(&reader, &fragment);
    do
        sql_scan_rest(&reader);
    while (sql_move_over(&reader.cursor, SYM_SEMICOLON));
    sql_note_fields(&reader);
    fragment.traits &= ~(unsigned)SQL_MALFORMED;
    sql_merge(outer->statement, &fragment);
}

static bool ends_expression(const struct sql_cursor *cursor, size_t depth)
{
    return sql_at_terminator(cursor) || (depth == 0 && sql_at(cursor, "into using loop"));
}

/* Reads to the end of the parentheses in hand, or to a token of the list within them. */
static void scan_computed(struct sql_reader *reader, const struct outline *outline,
                          const char *list)
{
    const struct sql_cursor *cursor = &reader->cursor;
    size_t depth = reader->depth;
    do {
        if (cursor->symbol == SYM_STRING)
            read_fragment(reader, outline->free);
        sql_scan_token(reader);
    } while (!ends_expression(cursor, reader->depth) &&
             !(reader->depth == depth && sql_at(cursor, list)));
}

static bool at_format_call(struct sql_cursor cursor)
{
    if (sql_move_over(&cursor, SYM_PG_CATALOG))
        sql_move_over(&cursor, SYM_DOT);
    return sql_move_over_word(&cursor, "format") && cursor.symbol == SYM_OPEN;
}

/* Some operands can only give one name or one value. */
static void append_operand(struct outline *outline, struct sql_cursor operand)
{
    if (sql_move_over(&operand, SYM_PG_CATALOG))
        sql_move_over(&operand, SYM_DOT);
    if (sql_at(&operand, "quote_literal quote_nullable"))
        append_text(outline, "'" SQL_HOLE "'");
    else if (sql_at(&operand, "quote_ident tg_table_name tg_table_schema tg_relname tg_relid"))
        append_text(outline, SQL_HOLE);
    else
        append_unquoted(outline);
}

static void read_operand(struct sql_reader *reader, struct outline *outline)
{
    const struct sql_cursor *cursor = &reader->cursor;
    if (cursor->symbol == SYM_STRING) {
        append_string(outline, cursor);
        sql_advance(reader);
    } else if (cursor->symbol == SYM_COMMA || cursor->symbol == SYM_CLOSE) {
        if (reader->depth == outline->format_depth)
            outline->format_depth = 0;
        if (!sql_accept(reader, ")"))
            scan_computed(reader, outline, ")");
    } else if (outline->format_depth == 0 && at_format_call(*cursor)) {
        while (cursor->symbol != SYM_OPEN)
            sql_scan_token(reader);
        outline->format_depth = reader->depth + 1;
    } else if (!sql_accept(reader, "( ||") && !sql_accept_phrase(reader, "::", "text varchar")) {
        append_operand(outline, *cursor);
        scan_computed(reader, outline, "|| , )");
    }
}

static bool read_constant_sql(struct sql_reader *reader)
{
    struct sql_cursor ahead = reader->cursor;
    struct sql_constant constant;
    if (!sql_read_constant(&ahead, &constant) || !ends_expression(&ahead, 0) ||
        (constant.casts & ~(unsigned)SQL_CAST_TEXT) || constant.token.kind != SQL_TOKEN_STRING)
        return false;
    sql_read_quoted(reader->scope, constant.token, ahead.lexer.dialect, reader->statement);
    while (reader->cursor.token.start < ahead.token.start && !sql_at_end(reader))
        sql_advance(reader);
    return true;
}

void sql_read_dynamic(struct sql_reader *reader)
{
    sql_advance(reader);
    if (read_constant_sql(reader))
        return;
    struct sql_scope scope = reader->scope;
    struct outline outline = {.start = scope.scratch.at, .free = scope.scratch};
    while (!ends_expression(&reader->cursor, reader->depth))
        read_operand(reader, &outline);

    struct sql_lexer text = {scope.scratch.at, outline.free.at, reader->cursor.lexer.dialect};
    reader->statement->traits |= SQL_DYNAMIC;
    if (outline.incomplete)
        reader->statement->traits |= SQL_UNREADABLE;
    else
        sql_read_nested(scope, text, reader->statement);
}
