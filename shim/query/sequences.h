/* Proves that numbers which a lost transaction drew are still its own. A sequence hands each out
 * once, unless it is reset or a recovery loses the WAL that logged the draw. */
#pragma once

#include "query/questions.h"

struct sequence {
    Oid oid;
    Oid file; /* a reset gives it another */
    bool descends;
    bool is_unchanged; /* neither made nor reset in or since the transaction */
    bool is_logged;
    bool is_drawn; /* by the replay so far */
};

struct kept_numbers {
    struct buffer furthest; /* struct kept_number, one for each sequence */
};

/* Each of these returns false while it waits for an answer. */

/* name is an expression for a regclass. parameters may be NULL. */
bool sequence_find(struct questions *questions, struct sql_lexer name,
                   const struct source *parameters, Oid *oid);

/* table is one that is known to be older than the draw, or 0. */
bool sequence_describe(struct questions *questions, Oid oid, Oid table, struct sequence *sequence);

bool sequences_find_any_drawn(struct questions *questions, bool *is_any_drawn);

/* The last word, under the replay's locks: no sequence has been set back behind its numbers. */
bool kept_numbers_confirm(const struct kept_numbers *numbers, struct questions *questions,
                          bool *are_confirmed);

bool sequence_keeps_numbers(const struct sequence *sequence, enum journal_survival survival);

/* False if the text is no integer, or without memory. */
bool kept_numbers_add(struct kept_numbers *numbers, const struct sequence *sequence,
                      const char *text);
void kept_numbers_free(struct kept_numbers *numbers);
