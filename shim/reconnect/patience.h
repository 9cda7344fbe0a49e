/* How long a heal, a connect or a reset waits for a server, in ms. */
#pragma once

#include "libpq/copy.h"
#include "policy/policy.h"

/* Whether the driver would reach another host by itself, if only it were given the failure. */
bool patience_is_cut_by_host_list(const struct policy *policy, const PQconninfoOption *options);

int64_t patience_of_heal(const struct policy *policy, const PQconninfoOption *options);
int64_t patience_of_connect(const struct policy *policy, const PQconninfoOption *options);
