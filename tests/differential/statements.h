/* The SQL that programs are made of. */
#pragma once

#include "chaos/dice.h"
#include "support/check.h"

/* A program uses a random few of these, so that rare combinations do come up, and so that a lock or
 * a temporary table does not keep most programs from being healed. */
enum topic {
    TOPIC_READS,
    TOPIC_WRITES,
    TOPIC_IDEMPOTENT_WRITES,
    TOPIC_GENERATED_VALUES,
    TOPIC_SETTINGS,
    TOPIC_ENCODING,
    TOPIC_ROLES,
    TOPIC_HIDDEN_STATE,
    TOPIC_LOCKS,
    TOPIC_TEMPORARY_TABLES,
    TOPIC_NOTIFICATIONS,
    TOPIC_HELD_CURSORS,
    TOPIC_SQL_PREPARE,
    TOPIC_DISCARD,
    TOPIC_ERRORS,
    TOPIC_STRAY_CONTROL,
    TOPIC_COPY_OUT,
    TOPIC_COPY_IN,
    TOPIC_COUNT,
};

/* The topics whose statements change something if they run twice. */
enum {
    TOPICS_NOT_IDEMPOTENT = 1U << TOPIC_WRITES | 1U << TOPIC_GENERATED_VALUES | 1U << TOPIC_COPY_IN
};

/* A statement, then " | " before each of its values. Choices are still to be made: {a~b} is a or
 * b, # is a number that the program uses only once, and @ is a number from 1 to 4. */
const char *statement_pattern(struct dice *dice, enum topic topic);

/* Makes a pattern's choices. numbers counts the uses of #. */
struct text pattern_expand(struct dice *dice, const char *pattern, unsigned *numbers);

/* Shows all that a heal could get wrong about the session. */
extern const char session_probe[];
