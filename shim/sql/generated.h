/* Expressions whose value comes from a sequence, the clock or chance, and from no data. */
#pragma once

#include "sql/lexer.h"

enum sql_generator_kind {
    SQL_GENERATOR_NONE,
    SQL_GENERATOR_SEQUENCE,
    SQL_GENERATOR_CLOCK,
    SQL_GENERATOR_UUID,
};

/* All the functions that count. */
#define SQL_CLOCK_FUNCTIONS "now transaction_timestamp statement_timestamp clock_timestamp"
#define SQL_UUID_FUNCTIONS                                                                         \
    "gen_random_uuid uuidv4 uuidv7 uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4"
#define SQL_GENERATOR_FUNCTIONS "nextval " SQL_CLOCK_FUNCTIONS " " SQL_UUID_FUNCTIONS

struct sql_generator {
    enum sql_generator_kind kind;
    struct sql_token function;
    struct sql_lexer sequence; /* the argument of nextval */
    bool is_bare;              /* it has nothing around it but casts */
    bool is_transaction_time;  /* the whole of it, unrounded */
};

struct sql_generator sql_read_generator(struct sql_lexer expression);

/* Whether it calls nextval, or a function that may. */
bool sql_may_draw(struct sql_lexer expression);

enum sql_sequence_call {
    SQL_SEQUENCE_NO_CALL,
    SQL_SEQUENCE_NEXTVAL,
    SQL_SEQUENCE_CURRVAL,
    SQL_SEQUENCE_LASTVAL,
};

/* Reads a SELECT of one such call and nothing else, but for nextval over generate_series.
 * sequence is the argument: constants, parameters and pg_get_serial_sequence. */
enum sql_sequence_call sql_read_sequence_select(struct sql_lexer text, struct sql_lexer *sequence);
