/* What in the catalog reads the transaction's time: defaults, and the functions, views, triggers
 * and the like through which a statement may reach it. It goes by the first word of each name. */
#pragma once

#include "query/questions.h"

/* What a statement does with a name. The writes are the bits of pg_trigger.tgtype. */
enum time_use {
    TIME_USE_MENTION = 1,
    TIME_USE_INSERT = 4,
    TIME_USE_DELETE = 8,
    TIME_USE_UPDATE = 16,
    TIME_USE_TRUNCATE = 32,
    TIME_USE_DEFAULT = 128, /* it leaves a column to a default that reads the time itself */
};

struct time_default {
    const char *table;
    const char *column;
    const char *ordinal; /* from 0, in decimal */
    const char *expression;
    const char *schema;     /* empty if every table of that name has this default */
    bool is_visible;        /* by the search path of the time */
    bool has_column_grants; /* so another role may not be allowed to write it out */
};

/* Fills in the journal's first time, and is false while it waits for an answer. time is a
 * timestamp or empty, and counts if the journal does not have the transaction's own. */
bool time_readers_learn(struct questions *questions, const char *time);

/* What the statement may do with the names in it, as enum time_use. */
unsigned time_uses_in(struct sql_lexer text);

/* Whether any name in the text may read the time, if it is used in one of these ways. */
bool time_readers_are_named(const struct first_time *first, struct sql_lexer text, unsigned uses);

/* Gives each default that reads the time itself. Start at 0. */
bool time_readers_next_default(const struct first_time *first, size_t *offset,
                               struct time_default *found);
