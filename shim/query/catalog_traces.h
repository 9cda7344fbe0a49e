/* Tells when the catalog hints at an object that came and went between two surveys. */
#pragma once

#include "query/catalog_walk.h"

/* Has the lookup ask whether an object that the session knew by this name is still there. */
void catalog_expect(struct catalog_lookup *lookup, const struct name *name);

/* Whether the relation, which is flagged as having triggers or rules, got its first during the
 * session, and no survey saw it. */
bool catalog_past_lacks_part(const struct catalog_lookup *lookup, uint32_t relation,
                             enum lead_kind part);

/* Whether a survey saw a foreign key of the relation with this OID, which explains such a flag. It
 * reads all that was surveyed. */
bool catalog_past_has_foreign_key(const struct catalog_lookup *lookup, const char *relation);
