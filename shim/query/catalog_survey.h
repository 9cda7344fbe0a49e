/* A dropped object leaves no trace in the catalog. So the process surveys each database before its
 * first statement there, and then once a minute, and remembers every object that can run code. */
#pragma once

#include "base/hash.h"
#include "query/catalog_objects.h"
#include "query/catalog_tally.h"

#include <stdatomic.h>

enum {
    SURVEY_BUCKETS = 1024,
    SURVEY_READ_KINDS = 3,    /* whose definitions are read a few at a time */
    REPORT_TAKES = 12 * 1000, /* ms by which an idle backend's deletions are in the counts */
};

/* The survey's SQL gives each as a letter, 't' or 'f', from the lowest bit up. */
enum sighting_trait {
    SIGHTING_TAKES_ROW = 1 << 0, /* a function that can be written as if it were a column */
    SIGHTING_OF_TRIGGER = 1 << 1,
    SIGHTING_IMMUTABLE = 1 << 2,

    SIGHTING_MATERIALIZED = 1 << 0, /* a relation */
    SIGHTING_HAS_TRIGGERS = 1 << 1,
    SIGHTING_HAS_RULES = 1 << 2,
    SIGHTING_HAS_POLICIES = 1 << 3,
};

/* One version of one object. It is never freed, and only its atomic members change. */
struct sighting {
    struct sighting *next_by_owner;
    struct sighting *next_by_name;
    uint64_t hash;
    _Atomic int64_t seen_at; /* by the latest survey that found it */
    /* The fields of its node tree that a lookup follows, or a function's body. NULL if unread. */
    _Atomic(const char *) definition;
    enum lead_kind kind; /* a relation, a domain, or one of those that ask whether it remains */
    uint32_t id;
    uint32_t version;
    uint32_t
        owner; /* the relation or domain of a part; else its own OID, or 0 if nobody uses that */
    unsigned char fires, does; /* as in enum object_column */
    unsigned char traits;      /* enum sighting_trait */
    char name[];               /* in the server's encoding; a part has none */
};

/* The definition of one that is too large to read. */
#define SURVEY_TOO_LARGE "?"

/* What the surveys of one database have found. Times are by clock_roughly_now. */
struct survey {
    _Atomic(struct sighting *) by_owner[SURVEY_BUCKETS];
    _Atomic(struct sighting *) by_name[SURVEY_BUCKETS];
    _Atomic int64_t first_made_at;
    _Atomic int64_t made_at;         /* when the latest whole one was asked for, or 0 */
    _Atomic uint32_t oldest_xid;     /* that was running then; written after the sightings */
    _Atomic uint32_t settling_xid;   /* the same, of one that was REPORT_TAKES before another */
    _Atomic uint32_t settled_xid;    /* that one, once the other's tally is in */
    _Atomic uint32_t first_next_xid; /* no transaction from this on had ended at the first */
    _Atomic(const struct catalog_tally *) tally; /* the latest, or NULL */
    _Atomic int64_t due_at;
    _Atomic uint32_t unread_from[SURVEY_READ_KINDS];
    _Atomic bool has_code_in_types; /* some survey found a cast, or a domain with a check */
    _Atomic bool has_gap;           /* there was no room for some sighting */
};

/* What the process has seen of the catalog while a backend lived. */
struct catalog_past {
    struct survey *survey; /* or NULL */
    int64_t since;         /* the time of the survey that the backend began with, or 0 */
    uint64_t user;         /* a hash of its session_user */
    bool is_other_postmaster;
    int server_version;
    bool is_present; /* nothing has been written since the survey or the backend began */
};

static inline size_t survey_bucket_of(const char *name)
{
    return (hash_text(HASH_START, name) >> 20) % SURVEY_BUCKETS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare item */
#define SURVEY_EACH_OF(item, past, oid)                                                            \
    for (const struct sighting *item = (past)->survey->by_owner[(oid) % SURVEY_BUCKETS]; item;     \
         item = item->next_by_owner)                                                               \
        if (item->owner == (oid) && item->seen_at >= (past)->since)
#define SURVEY_EACH_NAMED(item, past, text)                                                        \
    for (const struct sighting *item = (past)->survey->by_name[survey_bucket_of(text)]; item;      \
         item = item->next_by_name)                                                                \
        if (strcmp(item->name, text) == 0 && item->seen_at >= (past)->since)
/* NOLINTEND(bugprone-macro-parentheses) */

/* That of the database which was last reached at this address, or NULL. */
struct survey *survey_guess(uint64_t address);

/* NULL without memory. */
struct survey *survey_obtain(uint64_t address, uint64_t cluster, uint32_t database);

/* It is for NULL. */
bool survey_is_due(const struct survey *survey);

/* Makes the next one due at once. */
void survey_expire(struct survey *survey);

/* One connection surveys for all that use its address. Its claim lapses after a second, and each
 * further claim lasts twice as long, up to a minute, until one is released. */
bool survey_claim(uint64_t address);
int64_t survey_claimed_until(uint64_t address);
void survey_release(uint64_t address);

/* The survey has failed. Lets the claim last its full time again, from now. */
void survey_postpone(uint64_t address);

/* Takes the value of the expression that survey_query_add wrote. */
void survey_take(struct survey *survey, const char *answer, int64_t asked_at, uint32_t oldest_xid,
                 uint32_t next_xid);

/* The same for tally_add_query. */
void survey_take_tally(struct survey *survey, const char *answer, int64_t asked_at);

/* The same for tally_add_glance. It has no rows, so every deletion up to the next one is unseen. */
void survey_take_glance(struct survey *survey, const char *answer, int64_t asked_at);

/* Counts that are read at this time have the deletions of all transactions before this one, if it
 * is not 0. */
uint32_t survey_settled_xid(const struct survey *survey, int64_t time);

/* Whether the first survey found all that existed at this time, when this xid was the oldest. */
bool survey_covers(const struct survey *survey, int64_t time, uint32_t xid);

bool catalog_past_has_relation(const struct catalog_past *past, const char *name);
