/* Lets a lookup follow the objects that a survey saw and that the catalog no longer has. */
#pragma once

#include "query/catalog_walk.h"

/* Follows the objects that have turned out to be gone. For each that a new lead may have reached,
 * it has the next query ask whether it remains. */
void catalog_follow_past(struct catalog_lookup *lookup, PGconn *conn);
