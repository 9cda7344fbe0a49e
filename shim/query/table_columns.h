/* The columns of an INSERT's target, and where each gets its value from when none is given. */
#pragma once

#include "query/questions.h"
#include "sql/generated.h"

struct table_columns {
    Oid table;
    int count; /* 0 for a view, a foreign table or a table with rules */
    const struct answer *answer;
};

struct table_column {
    const char *name;
    int number;
    const char *type;         /* without its modifier */
    struct sql_lexer initial; /* its default, or nextval for an identity; may be empty */
    bool takes_no_value;      /* a trigger assigns it, or the role may not */
    bool holds_whole_time;    /* a timestamp, to the microsecond */
};

/* False while it waits for an answer. The result lasts as long as answers about the schema. */
bool table_columns_find(struct questions *questions, struct sql_lexer name,
                        struct table_columns *columns);

struct table_column table_column_at(const struct questions *questions,
                                    const struct table_columns *columns, int ordinal);

/* Whether an INSERT fires one that may draw from a sequence. */
bool table_columns_trigger_may_draw(const struct table_columns *columns);

/* As sql_read_generator, unless a function of that name is written in SQL or the like. */
struct sql_generator table_columns_generator(const struct table_columns *columns,
                                             struct sql_lexer expression);
