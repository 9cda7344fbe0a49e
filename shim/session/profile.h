/* What the routines of one name do, as read from the catalog once for the whole process. A profile
 * may be out of date, so a heal compares its fingerprints with the catalog. */
#pragma once

#include "base/buffer.h"
#include "sql/classify.h"

#include <stdint.h>
#include <string.h>

/* The first byte of a fact. A mention has the letter of its kind, counted from 'a'. */
enum profile_fact {
    PROFILE_FINGERPRINT = 'F',
    PROFILE_CALLEE = 'C',
    PROFILE_SETTING = 'S',
    PROFILE_LOCAL_SETTING = 'L',
};

struct profile {
    const char *encoding; /* of the facts */
    unsigned acquires;    /* enum sql_state */
    unsigned releases;
    bool creates; /* in whichever schema the search path gives */
    bool is_unreadable;
    bool is_opaque;
    bool changes_data;
    struct buffer facts;    /* terminated strings */
    struct buffer mentions; /* the same */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares fact */
#define PROFILE_EACH(fact, facts)                                                                  \
    for (const char *fact = (facts)->data; fact && fact < (facts)->data + (facts)->length;         \
         fact += strlen(fact) + 1)
/* NOLINTEND(bugprone-macro-parentheses) */

void profile_add_fact(struct buffer *facts, char kind, const char *text);
bool profile_has_fact(const struct profile *profile, enum profile_fact kind, const char *text);

/* database tells apart the databases that the process uses. A published profile never changes and
 * is never freed. Publishing copies the draft, and gives NULL once the process has no more room. */
const struct profile *profile_find(uint64_t database, const char *name);
const struct profile *profile_publish(uint64_t database, const char *name,
                                      const struct profile *draft);

/* The routine has changed, so its next call looks it up again. Ignores NULL. */
void profile_expire(const struct profile *profile);
bool profile_is_expired(const struct profile *profile);

void profile_free_draft(struct profile *draft);
