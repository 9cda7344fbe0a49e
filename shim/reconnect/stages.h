/* The stages that a connected candidate goes through, in order. */
#pragma once

#include "reconnect/candidate.h"

enum stage_group {
    STAGE_IDENTIFIES, /* under the host's own timeout; a server that passes counts as up */
    STAGE_SETTLES,    /* the last that SEARCH_OUTCOME needs */
    STAGE_RESTORES,
    STAGE_READY, /* ends the table */
};

struct stage {
    enum stage_group group;
    /* Sends the stage's next query, or returns false if it has none left. */
    bool (*ask)(struct candidate *candidate);
    /* Gets that query's first error, or else its last result. NULL if it does not matter. */
    void (*take)(struct candidate *candidate, const PGresult *answer);
};

extern const struct stage stages[];
