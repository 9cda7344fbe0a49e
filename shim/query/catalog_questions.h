/* The questions by which a lookup gets from names to objects, and from objects to what they run.
 * Most read one catalog with no join, which a new backend answers soonest. None takes a lock on the
 * user's tables. */
#pragma once

#include "query/catalog_objects.h"

/* In a question, $ stands for "= ANY (the leads)" or for "LIKE the pattern", # for the least OID of
 * an object that is found by name, ? for a routine's fingerprint, ` for whether it is recent, @ for
 * the session's first transaction id, ^ for the age of the latest survey, | and % for began and
 * unsettled of struct catalog_xids, and a backslash for whether its deleted is out of date. */
struct question {
    enum lead_kind kind;
    unsigned verbs; /* for which it is worth asking */
    const char *sql;
};

/* The last has no SQL. */
extern const struct question catalog_questions[];

/* Asked only for a proof. */
extern const struct question catalog_volatile_built_ins;
