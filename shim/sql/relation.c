/* Finds the names in a statement that stand where only a relation can. If one of those is no
 * relation by the time of a heal, it may have been a view. */
#include "sql/reader.h"

static const char ends_from_list[] = "where group having window order limit offset fetch for union "
                                     "intersect except returning set into select do when loop";

/* These may stand where a relation is awaited, and are none. */
static const char starts_other_source[] = "select values with lateral rows";

/* A source of these forms gets a name that is not among its words, as btrim is for TRIM. */
static const char names_source_otherwise[] = "trim cast treat extract collation user rows";

static uint64_t depth_bit(const struct sql_reader *reader)
{
    return reader->depth < 64 ? UINT64_C(1) << reader->depth : 0;
}

/* Without IS or NOT before it, DISTINCT is a label or a column. */
static bool is_comparison(const struct sql_reader *reader)
{
    return reader->place.previous == SYM_DISTINCT && reader->clues.after_is;
}

/* FROM also comes before a value, as in extract() and IS DISTINCT FROM. */
static bool introduces_relation(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    struct sql_clues *clues = &reader->clues;
    enum sql_symbol previous = reader->place.previous;
    uint64_t here = depth_bit(reader);
    if (cursor->symbol == SYM_COMMA)
        return clues->from_lists & here && !clues->open_brackets;
    if (cursor->symbol < SYM_WORD || previous == SYM_DOT || previous == SYM_AS)
        return false;
    if (clues->from_lists & here && sql_at(cursor, ends_from_list))
        clues->from_lists &= ~here;
    switch (cursor->symbol) {
    case SYM_SELECT:
    case SYM_DELETE:
        clues->queries |= here;
        return false;
    case SYM_UPDATE:
        clues->queries |= here;
        return previous == SYM_OPEN || previous == SYM_CLOSE ||
               cursor->token.start == reader->statement->start;
    case SYM_TABLE:
        return !clues->defines;
    case SYM_JOIN:
    case SYM_INTO:
        return true;
    default:
        break;
    }
    if (reader->scope.procedural && sql_at(cursor, "perform"))
        clues->queries |= here;
    bool starts_list = clues->queries & here && !is_comparison(reader) && sql_at(cursor, "from");
    clues->from_lists |= starts_list ? here : 0;
    return starts_list || (clues->from_lists & here && sql_at(cursor, "using") &&
                           sql_peek(cursor).symbol != SYM_OPEN);
}

/* Returns whether a relation is still awaited. */
static bool note_awaited(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    const struct sql_clues *clues = &reader->clues;
    if (cursor->symbol == SYM_OPEN || sql_at(cursor, ". only table"))
        return true;
    if (!sql_at_name(cursor) ||
        (reader->place.previous != SYM_DOT && sql_at(cursor, starts_other_source)))
        return false;
    enum sql_symbol next = sql_peek(cursor).symbol;
    if (next == SYM_DOT ||
        (clues->selects_into && sql_at(cursor, "global local temp temporary unlogged")))
        return true;
    if (next == SYM_OPEN && reader->place.lead != SYM_INTO)
        return false;
    if (clues->is_plain_query)
        sql_mention_token(reader, clues->selects_into ? SQL_MENTION_DEFINED : SQL_MENTION_RELATION,
                          cursor->token);
    else if (!clues->selects_into)
        sql_mention_token(reader, SQL_MENTION_LIKELY_RELATION, cursor->token);
    return false;
}

static void note_common_table(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    enum sql_symbol lead = reader->place.lead;
    if (!sql_at_name(cursor) || (lead != SYM_WITH && lead != SYM_COMMA))
        return;
    struct sql_cursor next = sql_peek(cursor), after = sql_peek(&next);
    if (next.symbol == SYM_OPEN || (next.symbol == SYM_AS && sql_at(&after, "( not materialized")))
        sql_mention_token(reader, SQL_MENTION_COMMON_TABLE, cursor->token);
}

static void note_nesting(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    struct sql_clues *clues = &reader->clues;
    if (cursor->symbol == SYM_CLOSE) {
        clues->queries &= ~depth_bit(reader);
        clues->from_lists &= ~depth_bit(reader);
        clues->in_scalar_source &= ~depth_bit(reader);
    } else if (cursor->symbol == SYM_PUNCTUATION) {
        clues->open_brackets += *cursor->token.start == '[';
        clues->open_brackets -= *cursor->token.start == ']' && clues->open_brackets;
    }
}

/* An expression of PL/pgSQL may have a FROM with no SELECT before it. */
static bool is_in_expression(const struct sql_reader *reader)
{
    return reader->scope.procedural && !reader->depth && !reader->clues.queries &&
           !reader->clues.target.kind;
}

/* A source that is no table and no query may give a scalar, as a function or CURRENT_USER does. */
static bool starts_scalar_source(const struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    const struct sql_clues *clues = &reader->clues;
    /* These have sources that no FROM list of a query introduces. */
    if (!clues->awaits_relation)
        return (clues->target.kind == SQL_MENTION_MERGED && sql_at(cursor, "using")) ||
               (is_in_expression(reader) && !is_comparison(reader) && sql_at(cursor, "from"));
    if (cursor->symbol < SYM_WORD || reader->place.lead == SYM_INTO ||
        sql_at(cursor, "select values with only table"))
        return false;
    bool precedes_group = sql_peek(cursor).symbol == SYM_OPEN;
    if (sql_at(cursor, "lateral"))
        return !precedes_group;
    return precedes_group || !sql_at_name(cursor) || sql_at(cursor, "rows");
}

/* A source's alias is among its words, up to the next source or clause. */
static void note_source(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    struct sql_clues *clues = &reader->clues;
    uint64_t here = depth_bit(reader);
    clues->in_scalar_source |= starts_scalar_source(reader) ? here : 0;
    if (!(clues->in_scalar_source & here))
        return;
    if (cursor->roles & (SQL_ROLE_NAME | SQL_ROLE_ROUTINE))
        sql_note_scalar_source_word(reader);
    if (sql_at(cursor, names_source_otherwise))
        clues->sources.is_incomplete = clues->may_call_fields = true;
    bool ends = cursor->symbol == SYM_COMMA
                    ? clues->from_lists & here
                    : reader->place.previous != SYM_AS &&
                          ((sql_at(cursor, "on join") && !is_in_expression(reader)) ||
                           sql_at(cursor, ends_from_list));
    if (ends)
        clues->in_scalar_source &= ~here;
}

__attribute__((noinline)) void sql_note_relation(struct sql_reader *reader)
{
    const struct sql_cursor *cursor = &reader->cursor;
    struct sql_clues *clues = &reader->clues;
    if (cursor->token.start == reader->statement->start)
        clues->is_plain_query = !sql_in_body(reader) &&
                                sql_at(cursor, "select table insert update delete with values (");
    clues->has_with |= cursor->symbol == SYM_WITH;
    if (clues->has_with && clues->is_plain_query)
        note_common_table(reader);
    note_nesting(reader);
    if (cursor->symbol != SYM_DISTINCT && reader->place.previous != SYM_DISTINCT)
        clues->after_is = sql_at(cursor, "is not");
    note_source(reader);
    if (clues->awaits_relation && note_awaited(reader))
        return;
    clues->selects_into = cursor->symbol == SYM_INTO && reader->place.previous != SYM_INSERT &&
                          reader->place.previous != SYM_MERGE;
    clues->awaits_relation = introduces_relation(reader);
}
