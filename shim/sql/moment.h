/* What SQL can learn of the transaction and the backend that run it. */
#pragma once

#include "sql/lexer.h"

/* For the server's regular expressions, over text in lower case. */
#define SQL_TRANSACTION_TIME_PATTERN                                                               \
    "[[:<:]](now|transaction_timestamp|age)\"?[[:space:]]*[(]|''(now|today|tomorrow|yesterday)|"   \
    "[[:<:]](current_(timestamp|date|time)|localtime(stamp)?|xact_start)[[:>:]]"

/* One place where the text may read the transaction's time. */
struct sql_time_reading {
    struct sql_lexer span;
    const char *type;           /* static; NULL if a constant cannot simply stand in its place */
    struct sql_lexer precision; /* empty if none is given */
};

/* Moves rest past the reading. */
bool sql_next_time_reading(struct sql_lexer *rest, struct sql_time_reading *reading);

/* Whether a date or time that is made from this value, or from an element of it, may be the
 * transaction's, as 'now' is. */
bool sql_value_means_now(const char *value, size_t length);

/* The same for the data of a COPY, in which anything may part the values. */
bool sql_data_says_now(const char *data, size_t length);

/* Whether it may read the transaction's time, id or snapshot, or which backend this is, or may
 * leave a setting or the like in it. */
bool sql_reads_own_transaction(struct sql_lexer text);

/* Whether it may return what another clock shows, such as statement_timestamp. */
bool sql_shows_clock(struct sql_lexer text);

bool sql_locks_rows(struct sql_lexer text);
