/* Writes the query for one round of a lookup. */
#pragma once

#include "query/catalog_objects.h"

/* Adds the query for the leads that are due, of which at most one is a pattern. It needs pg_catalog
 * alone on the search path. Built-in objects are left out of answers by name unless a proof needs
 * their volatility. With 0 for first_xid, nothing is asked about what has changed. Defaults
 * and checks from before surveyed_xid, unless that is 0, are left out for LEAD_EVERY_NAME. */
void catalog_query_add(struct buffer *sql, const struct table *leads, bool with_built_ins,
                       int server_version, uint32_t first_xid, struct catalog_xids xids);
