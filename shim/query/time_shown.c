#include "query/time_shown.h"

#include "query/time_readers.h"
#include "sql/moment.h"
#include "sql/span.h"

#define ANSWERING_WORDS "select with values table ( call declare execute explain"

/* Moves past a name that may be qualified, and gives its last part. */
static bool read_last_name(struct sql_cursor *at, char name[SQL_NAME_SIZE])
{
    do {
        if (at->symbol < SYM_WORD || !sql_name_of(at->token, at->lexer.dialect, name))
            return false;
        sql_move(at);
    } while (sql_move_over(at, SYM_DOT));
    return true;
}

/* The least that is known of the columns which a write returns. */
static enum time_in_column judge_returning(const struct first_time *first, struct sql_lexer text)
{
    char table[SQL_NAME_SIZE], column[SQL_NAME_SIZE];
    struct sql_cursor at = sql_cursor_at(text);
    if (!sql_move_over_word(&at, "insert update delete"))
        return TIME_IN_COLUMN_UNKNOWN;
    sql_move_over_word(&at, "into from");
    sql_move_over_word(&at, "only");
    if (!read_last_name(&at, table))
        return TIME_IN_COLUMN_UNKNOWN;
    while (!sql_at(&at, "returning"))
        if (at.symbol == SYM_END_OF_TEXT || !sql_move_over_term(&at))
            return TIME_IN_COLUMN_UNKNOWN;

    enum time_in_column least = TIME_IN_COLUMN_NEVER;
    struct sql_lexer item;
    for (struct sql_lexer list = at.lexer; sql_next_item(&list, &item);) {
        at = sql_cursor_at(item);
        if (!read_last_name(&at, column) || !(sql_at_terminator(&at) || at.symbol == SYM_AS))
            return TIME_IN_COLUMN_UNKNOWN;
        enum time_in_column found = time_in_column(first, table, column);
        least = found < least ? found : least;
    }
    return least;
}

bool time_may_be_shown(const struct first_time *first, struct sql_lexer statement, bool is_passed)
{
    struct sql_cursor verb = sql_cursor_at(statement);
    struct sql_time_reading reading;
    if (sql_at(&verb, "fetch"))
        return first->may_be_in_a_cursor;
    bool reads = is_passed ||
                 sql_next_time_reading(&(struct sql_time_scan){.rest = statement}, &reading) ||
                 time_readers_are_named(first, statement, TIME_USE_MENTION);
    /* A reader that is made from here on would not be known for one. */
    if (sql_at(&verb, "create alter"))
        return reads || sql_has_word(statement, "function procedure trigger");
    if (!sql_has_word(statement, "returning"))
        return reads && (sql_at(&verb, ANSWERING_WORDS) || sql_has_word(statement, "stdout"));
    if (reads)
        return judge_returning(first, statement) < TIME_IN_COLUMN_NEVER;
    return time_readers_are_named(first, statement, time_uses_in(statement)) &&
           judge_returning(first, statement) < TIME_IN_COLUMN_IF_GIVEN;
}
