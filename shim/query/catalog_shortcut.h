/* A new backend takes milliseconds to open the catalogs, so a lead that is known to be empty is not
 * asked about. If nothing has been written since the latest survey, that survey tells. */
#pragma once

#include "query/catalog_walk.h"

bool catalog_lead_is_empty(const struct catalog_lookup *lookup, const struct lead *lead);
