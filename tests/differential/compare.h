/* Compares two runs. Generated values may differ, as long as they correspond one to one. */
#pragma once

#include "differential/transcript.h"

struct difference {
    bool exists;
    unsigned step; /* the script's length if only the end differs */
    struct text description;
};

/* Neither run had a loss, so every step must have ended alike. */
struct difference compare_whole(const struct script *script, const struct transcript *wanted,
                                const struct transcript *got);
/* Compares the tables, and the answers of all but the lost requests. */
struct difference compare_explained(const struct script *script, const struct transcript *wanted,
                                    const struct transcript *got);
/* Whether the first lost request gave nothing that it would not have given anyway. */
struct difference compare_first_lost(const struct script *script, const struct transcript *wanted,
                                     const struct transcript *got);
