#include "sql/generated.h"

#include "sql/built_in.h"
#include "sql/span.h"

#define TYPE_WORDS                                                                                 \
    "timestamp timestamptz date time with without zone interval uuid text varchar character "      \
    "varying smallint integer bigint int int2 int4 int8 numeric double precision regclass"
#define CLOCK_KEYWORDS "current_timestamp localtimestamp current_date current_time localtime"
#define CALL_LIKE_WORDS "cast coalesce nullif greatest least extract trim row in and or not"
#define CLOCK_ARITHMETIC                                                                           \
    "cast as at timezone date_trunc date_part extract epoch from floor round + - * / ( ) , ::"

static bool at_constant(const struct sql_cursor *cursor)
{
    return cursor->symbol == SYM_STRING || cursor->symbol == SYM_NUMBER;
}

static bool is_constant_argument(struct sql_lexer argument, bool takes_parameters)
{
    struct sql_cursor cursor = sql_cursor_at(argument);
    bool has_value = false;
    for (; cursor.symbol != SYM_END_OF_TEXT; sql_move(&cursor)) {
        if (at_constant(&cursor) || (takes_parameters && cursor.symbol == SYM_PARAMETER))
            has_value = true;
        else if (!sql_at(&cursor, "pg_catalog pg_get_serial_sequence cast as regclass text varchar "
                                  "character varying . :: ( ) ,"))
            return false;
    }
    return has_value;
}

/* Moves over one call or keyword of these kinds, and otherwise not at all. */
static bool read_source(struct sql_cursor *cursor, struct sql_generator *generator)
{
    struct sql_cursor at = *cursor, next = sql_peek(cursor);
    struct sql_lexer arguments = {0};
    bool is_built_in = true;
    if (at.symbol >= SYM_WORD && next.symbol == SYM_DOT) {
        is_built_in = at.symbol == SYM_PG_CATALOG;
        at = sql_peek(&next);
    }
    bool is_keyword = next.symbol != SYM_DOT && sql_at(&at, CLOCK_KEYWORDS);
    struct sql_generator found = {
        .function = at.token,
        .is_transaction_time =
            sql_at(&at, "now transaction_timestamp current_timestamp localtimestamp")};
    if (sql_at(&at, SQL_UUID_FUNCTIONS))
        found.kind = SQL_GENERATOR_UUID;
    else if (is_keyword || (is_built_in && sql_at(&at, SQL_CLOCK_FUNCTIONS)))
        found.kind = SQL_GENERATOR_CLOCK;
    else if (is_built_in && sql_at(&at, "nextval"))
        found.kind = SQL_GENERATOR_SEQUENCE;
    else
        return false;

    sql_move(&at);
    if ((!is_keyword || at.symbol == SYM_OPEN) && !sql_move_over_parentheses(&at, &arguments))
        return false;
    bool has_arguments = arguments.at && sql_count_items(arguments);
    if (found.kind == SQL_GENERATOR_SEQUENCE ? !is_constant_argument(arguments, false)
                                             : has_arguments && !is_keyword)
        return false;
    found.sequence = arguments;
    found.is_transaction_time &= !has_arguments;
    *generator = found;
    *cursor = at;
    return true;
}

struct sql_generator sql_read_generator(struct sql_lexer expression)
{
    struct sql_generator generator = {0};
    bool is_alone = true, is_bare = true, is_cast = false;
    for (struct sql_cursor cursor = sql_cursor_at(expression); cursor.symbol != SYM_END_OF_TEXT;) {
        if (!generator.kind && read_source(&cursor, &generator))
            continue;
        is_cast |= generator.kind && cursor.symbol == SYM_TYPECAST;
        bool is_parenthesis = cursor.symbol == SYM_OPEN || cursor.symbol == SYM_CLOSE;
        bool is_type = cursor.symbol == SYM_NUMBER || sql_at(&cursor, TYPE_WORDS " ::");
        if (!is_type && !at_constant(&cursor) && !sql_at(&cursor, CLOCK_ARITHMETIC))
            return (struct sql_generator){0};
        is_alone &= is_parenthesis;
        is_bare &= is_parenthesis || (is_cast && is_type);
        sql_move(&cursor);
    }
    if (!is_bare && generator.kind != SQL_GENERATOR_CLOCK)
        return (struct sql_generator){0};
    generator.is_bare = is_bare;
    generator.is_transaction_time &= is_alone;
    return generator;
}

bool sql_may_draw(struct sql_lexer expression)
{
    char name[SQL_NAME_SIZE];
    for (struct sql_cursor at = sql_cursor_at(expression); at.symbol != SYM_END_OF_TEXT;
         sql_move(&at)) {
        if (at.symbol < SYM_WORD || sql_peek(&at).symbol != SYM_OPEN ||
            sql_at(&at, SQL_UUID_FUNCTIONS " " CLOCK_KEYWORDS " " TYPE_WORDS " " CALL_LIKE_WORDS))
            continue;
        if (!sql_name_of(at.token, expression.dialect, name) || !sql_is_built_in(name) ||
            sql_at(&at, "nextval setval"))
            return true;
    }
    return false;
}

static bool move_over_alias(struct sql_cursor *cursor)
{
    if (!sql_move_over_word(cursor, "as") && !sql_at_name(cursor))
        return true;
    return !sql_at(cursor, "from") ? sql_move_over_term(cursor) != NULL : true;
}

static bool move_over_series(struct sql_cursor *cursor)
{
    struct sql_lexer bounds;
    if (sql_move_over(cursor, SYM_PG_CATALOG) && !sql_move_over(cursor, SYM_DOT))
        return false;
    if (!sql_move_over_word(cursor, "generate_series") ||
        !sql_move_over_parentheses(cursor, &bounds))
        return false;
    for (struct sql_cursor at = sql_cursor_at(bounds); at.symbol != SYM_END_OF_TEXT; sql_move(&at))
        if (!at_constant(&at) && at.symbol != SYM_PARAMETER && !sql_at(&at, TYPE_WORDS " :: ,"))
            return false;
    return move_over_alias(cursor);
}

enum sql_sequence_call sql_read_sequence_select(struct sql_lexer text, struct sql_lexer *sequence)
{
    struct sql_cursor cursor = sql_cursor_at(text);
    if (!sql_move_over_word(&cursor, "select") ||
        (sql_move_over(&cursor, SYM_PG_CATALOG) && !sql_move_over(&cursor, SYM_DOT)))
        return SQL_SEQUENCE_NO_CALL;
    enum sql_sequence_call call = sql_at(&cursor, "nextval")   ? SQL_SEQUENCE_NEXTVAL
                                  : sql_at(&cursor, "currval") ? SQL_SEQUENCE_CURRVAL
                                                               : SQL_SEQUENCE_LASTVAL;
    if (!sql_move_over_word(&cursor, "nextval currval lastval") ||
        !sql_move_over_parentheses(&cursor, sequence) ||
        (call == SQL_SEQUENCE_LASTVAL ? sql_count_items(*sequence) != 0
                                      : !is_constant_argument(*sequence, true)))
        return SQL_SEQUENCE_NO_CALL;
    if (sql_move_over(&cursor, SYM_TYPECAST) &&
        !sql_move_over_word(&cursor, "bigint integer int int4 int8 text"))
        return SQL_SEQUENCE_NO_CALL;
    if (!move_over_alias(&cursor) ||
        (call == SQL_SEQUENCE_NEXTVAL && sql_move_over_word(&cursor, "from") &&
         !move_over_series(&cursor)))
        return SQL_SEQUENCE_NO_CALL;
    return cursor.symbol == SYM_END_OF_TEXT ? call : SQL_SEQUENCE_NO_CALL;
}
