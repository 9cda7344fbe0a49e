/* Decides how each statement of a replay is run, so that it stores the generated values that the
 * program has seen. A value that cannot be kept is left to be generated again, and the digest
 * decides. */
#pragma once

#include "query/kept_insert.h"
#include "query/kept_step.h"

struct kept_values {
    struct questions questions;
    struct kept_numbers numbers;
    /* After a conflict the connection is healthy, so nothing is kept at the risk of a later loss.
     * currval and lastval still have their first values, unless the replay draws again. */
    bool is_on_same_backend;
    struct last_number last; /* kept, and still to be read by currval or lastval */
    bool owes_discard;
    bool has_failure;      /* a statement has failed, perhaps after a draw that does not matter */
    bool has_other_writes; /* one has run with no number kept */
    /* Of the last INSERT whose number pgheal had read. */
    bool has_redrawn;
    Oid drawn_from;
    bool has_kept;
    bool is_confirmed;
};

/* Call it again after each answer. With KEPT_RUN, substitute is NULL or a request for free(). */
enum kept_step kept_values_step(struct kept_values *kept, size_t index,
                                struct request **substitute);

/* The entry has been run or skipped. */
void kept_values_pass(struct kept_values *kept, size_t index);

/* The last steps, while the transaction can still run them: KEPT_ASK, KEPT_RUN or KEPT_REFUSE. */
enum kept_step kept_values_confirm(struct kept_values *kept);

void kept_values_free(struct kept_values *kept);
