/* Takes the catalog's answers into a lookup. */
#pragma once

#include "query/catalog_walk.h"

void catalog_take_objects(struct catalog_lookup *lookup, const PGresult *answer);

/* conn is the one that answered. */
void catalog_take_functions(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer);
