/* If no transaction has written since the latest survey, that survey is the catalog. A new backend
 * takes milliseconds to open the catalogs, so a lead that the survey shows to be empty is dropped.
 */
#pragma once

#include "query/catalog_walk.h"

bool catalog_lead_is_empty(const struct catalog_lookup *lookup, const struct lead *lead);
