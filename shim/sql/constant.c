#include "sql/constant.h"

#include <stdint.h>

/* One bit for each parenthesis around a constant says whether CAST opened it. */
enum {
    MAX_WRAPPERS = 64
};

static enum sql_cast read_type_name(struct sql_cursor *cursor)
{
    if (sql_move_over(cursor, SYM_PG_CATALOG))
        sql_move_over(cursor, SYM_DOT);
    enum sql_cast cast = sql_at(cursor, "text varchar")   ? SQL_CAST_TEXT
                         : sql_at(cursor, "bool boolean") ? SQL_CAST_BOOLEAN
                                                          : SQL_CAST_OTHER;
    bool character = sql_at(cursor, "character char");
    sql_move(cursor);
    while (sql_move_over(cursor, SYM_DOT)) {
        sql_move(cursor);
        cast = SQL_CAST_OTHER;
    }
    return sql_move_over_word(cursor, "varying precision") && character ? SQL_CAST_TEXT : cast;
}

/* Returns the enum sql_cast that the type amounts to, or 0 if it is no type. */
static unsigned read_type(struct sql_cursor *cursor)
{
    if (!sql_at_name(cursor))
        return 0;
    unsigned cast = read_type_name(cursor);
    if (sql_move_over(cursor, SYM_OPEN)) {
        while (cursor->symbol == SYM_NUMBER || cursor->symbol == SYM_COMMA)
            sql_move(cursor);
        if (!sql_move_over(cursor, SYM_CLOSE))
            return 0;
        cast = SQL_CAST_OTHER;
    }
    struct sql_cursor zone = *cursor;
    if (sql_move_over_word(&zone, "with without") && sql_move_over_word(&zone, "time") &&
        sql_move_over_word(&zone, "zone"))
        *cursor = zone;
    while (sql_move_over_word(cursor, "[")) {
        sql_move_over(cursor, SYM_NUMBER);
        if (!sql_move_over_word(cursor, "]"))
            return 0;
        cast = SQL_CAST_OTHER;
    }
    return cast;
}

static bool read_cast_type(struct sql_cursor *cursor, struct sql_constant *constant)
{
    unsigned cast = read_type(cursor);
    constant->casts |= cast;
    return cast != 0;
}

static bool read_literal(struct sql_cursor *cursor, struct sql_constant *constant)
{
    bool bare = cursor->symbol == SYM_STRING || cursor->symbol == SYM_NUMBER ||
                cursor->symbol == SYM_PARAMETER || sql_at(cursor, "true false null");
    if (!bare && !(read_cast_type(cursor, constant) && cursor->symbol == SYM_STRING))
        return false;
    constant->token = cursor->token;
    sql_move(cursor);
    return true;
}

static bool read_wrapped(struct sql_cursor *cursor, struct sql_constant *constant)
{
    uint64_t opened_by_cast = 0;
    unsigned open = 0;
    bool has_sign = false;
    for (;; sql_move(cursor)) {
        if (cursor->symbol == SYM_OPERATOR && sql_at(cursor, "- +")) {
            has_sign = true;
            constant->negative ^= *cursor->token.start == '-';
            continue;
        }
        bool cast = sql_move_over(cursor, SYM_CAST);
        if (cursor->symbol != SYM_OPEN && !cast)
            break;
        if (cursor->symbol != SYM_OPEN || open++ == MAX_WRAPPERS)
            return false;
        opened_by_cast = opened_by_cast << 1 | cast;
    }
    if (!read_literal(cursor, constant) || (has_sign && constant->token.kind != SQL_TOKEN_NUMBER))
        return false;
    for (;; open--, opened_by_cast >>= 1) {
        while (sql_move_over(cursor, SYM_TYPECAST))
            if (!read_cast_type(cursor, constant))
                return false;
        if (open == 0)
            return true;
        if ((opened_by_cast & 1) &&
            !(sql_move_over(cursor, SYM_AS) && read_cast_type(cursor, constant)))
            return false;
        if (!sql_move_over(cursor, SYM_CLOSE))
            return false;
    }
}

bool sql_read_constant(struct sql_cursor *cursor, struct sql_constant *constant)
{
    struct sql_cursor ahead = *cursor;
    *constant = (struct sql_constant){0};
    bool found = read_wrapped(&ahead, constant);
    if (found)
        *cursor = ahead;
    else
        *constant = (struct sql_constant){0};
    return found;
}
