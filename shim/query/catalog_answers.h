/* Takes the catalog's answers into a lookup. */
#pragma once

#include "query/catalog_walk.h"

void catalog_take_objects(struct catalog_lookup *lookup, const PGresult *answer);

/* conn is the one that answered. */
void catalog_take_functions(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer);

/* Reads the body of a routine. */
void catalog_read_body(struct catalog_lookup *lookup, PGconn *conn, const char *body);

/* The default of this setting has changed, and the lost backend's value is not known. */
void catalog_take_default(struct catalog_lookup *lookup, const char *name);
