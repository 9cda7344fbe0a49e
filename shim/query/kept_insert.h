/* Works out which values that an INSERT generated can be stored again, and writes that INSERT. */
#pragma once

#include "query/insert_text.h"
#include "query/sequences.h"

/* A number that a sequence gave out last. The sequence is 0 where lastval did not name it. */
struct last_number {
    Oid sequence;
    struct plain_value value; /* empty if there is none */
};

struct kept_insert {
    /* Given. */
    const struct journal_entry *entry;
    struct sql_lexer text; /* the statement, which is one of the entry's */
    unsigned ordinal;
    struct last_number shown; /* what currval or lastval told the program after it */
    bool ignores_earlier_draws;
    bool leaves_clock;

    /* Found. */
    struct buffer sql; /* empty if nothing can be kept */
    bool keeps_numbers;
    struct plain_value transaction_time; /* empty unless a kept value tells it */
    struct last_number last; /* shown, with its sequence, if the INSERT accounts for it */
};

/* False while it waits for an answer. Adds the numbers that it keeps. The caller frees sql. */
bool kept_insert_write(struct kept_insert *kept, struct questions *questions,
                       struct kept_numbers *numbers);
