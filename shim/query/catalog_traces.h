/* Tells whether the session may have run a definition that came and went between two surveys. The
 * tally says of which kinds there were any, and the relations' own rows where they can have been.
 */
#pragma once

#include "query/catalog_walk.h"

/* These bring the tally up to date, before anything is added to the lookup. */
bool catalog_traces_ask(struct catalog_lookup *lookup, struct buffer *sql);
void catalog_traces_take(struct catalog_lookup *lookup, const PGresult *answer);

/* Has the lookup ask whether an object that the session knew by this name is still there. */
void catalog_expect(struct catalog_lookup *lookup, const struct name *name);

/* For each lead, each relation that the catalog gives for one, and each that a survey gives. */
void catalog_trace_lead(struct catalog_lookup *lookup, const struct lead *lead);
void catalog_trace_relation(struct catalog_lookup *lookup, const struct lead *lead,
                            const char *flags, uint32_t oid, unsigned verb);
void catalog_trace_sighting(struct catalog_lookup *lookup, const struct lead *lead,
                            const struct sighting *relation);

/* A relation has been altered lately, and nothing that it has now explains that. xid is the
 * transaction that did it, or 0 for a column. */
void catalog_trace_alteration(struct catalog_lookup *lookup, uint32_t xid);

/* A definition of this kind has been replaced, last by xid, while the session ran. */
void catalog_trace_replacement(struct catalog_lookup *lookup, enum tallied kind, uint32_t xid);

/* The session may have run such a definition. */
void catalog_find_unseen(struct catalog_lookup *lookup);
