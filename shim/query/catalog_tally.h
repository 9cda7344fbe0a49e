/* The server counts the rows that are deleted from each catalog. A deletion of a row that no survey
 * had counted tells of a definition that came and went between two of them. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum tallied {
    TALLIED_DEFAULT,
    TALLIED_CONSTRAINT,
    TALLIED_INDEX,
    TALLIED_TRIGGER,
    TALLIED_RULE, /* and view */
    TALLIED_POLICY,
    TALLIED_CHILD,
    TALLIED_ROUTINE,
    TALLIED_ROUTINE_VERSION, /* which a GRANT makes too */
    TALLIED_OPERATOR,
    TALLIED_CAST,
    TALLIED_EVENT_TRIGGER,
    TALLIED_COUNT,
};

#define TALLIED(catalog) (1U << (catalog))

struct catalog_count {
    int64_t deleted; /* as the server counts */
    int64_t rows;
    int64_t last_oid;
    int64_t remains; /* dead index entries of objects with higher OIDs */

    /* Since the process's first tally. */
    int64_t gone;    /* rows that one tally had and the next had not */
    int64_t balance; /* other deletions; it dips while a backend has yet to report its own */
    int64_t unseen;  /* the highest that the balance has been */
};

struct catalog_tally {
    const struct catalog_tally *previous;
    int64_t made_at; /* by clock_roughly_now */
    int64_t epoch;   /* differs after a crash and on another server; 0 if it counts nothing */
    int64_t breaks;  /* how often the server's counts did not carry on from the tally before */
    uint32_t next_xid;
    uint32_t settled_before; /* the earlier tallies have the deletions of all xids before this */
    struct catalog_count of[TALLIED_COUNT];
};

/* Each adds one expression, in which no name depends on the search path. The first asks only for
 * the server's counts, which is cheap. The second also counts rows. previous may be NULL. */
void tally_add_glance(struct buffer *sql, const struct catalog_tally *previous);
void tally_add_query(struct buffer *sql, const struct catalog_tally *previous);

/* Adds a test of whether the server has counted more since a tally that had this total. */
void tally_add_test(struct buffer *sql, int64_t total);
int64_t tally_total(const struct catalog_tally *tally);

/* Each takes the value of its expression. The first returns false if rows must be counted. */
bool tally_take_glance(struct catalog_tally *tally, const struct catalog_tally *previous,
                       const char *answer);
void tally_take(struct catalog_tally *tally, const struct catalog_tally *previous,
                const char *answer);

/* Whether it says nothing that the previous one did not. */
bool tally_is_unchanged(const struct catalog_tally *tally);

/* The last one that was made by then, or else the first. */
const struct catalog_tally *tally_as_of(const struct catalog_tally *latest, int64_t time);

/* A TALLIED() for each catalog that lost an uncounted row between the two. */
unsigned tally_unseen(const struct catalog_tally *from, const struct catalog_tally *to);
