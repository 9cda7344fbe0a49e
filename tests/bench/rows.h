/* What is measured, and against which target. */
#pragma once

#include "bench/sitting.h"

enum comparison {
    RATIO,
    DIFFERENCE,
    WORST /* the samples themselves, judged by the largest */
};

enum goal {
    NO_TARGET,
    AT_MOST,
    AT_LEAST,
    NOT_SHOWN_ABOVE /* for "no slower": missed only if the whole interval lies above */
};

struct unit {
    const char *name;
    double size; /* in the samples' own unit */
    int decimals;
};

struct row {
    const char *name;
    const char *title;
    void (*sit)(struct sitting *);
    const char *work;
    const char *bare_work; /* for those without pgheal, if they cannot do the work */
    unsigned size;
    unsigned baseline_size; /* if set, each contender is compared with itself at this size */
    unsigned contenders;    /* a bit for each to which the row applies */
    bool is_cold; /* more processes take turns than are compared, so that no cache stays warm */
    unsigned sittings;
    unsigned rounds;
    enum placement placement;
    const struct unit *unit;
    enum comparison comparison;
    enum goal goal;
    double target; /* for the default policy; a difference is in the row's unit */
};

extern const struct row rows[];
extern const size_t row_count;
