/* Tells when the catalog hints at an object that came and went between two surveys. */
#pragma once

#include "query/catalog_walk.h"

/* Whether a survey has seen a relation of this name. */
bool catalog_past_has_relation(const struct catalog_lookup *lookup, const char *name);

/* Whether the relation, which is flagged as having triggers or rules, got its first during the
 * session, and no survey saw it. */
bool catalog_past_lacks_part(const struct catalog_lookup *lookup, uint32_t relation,
                             enum lead_kind part);
