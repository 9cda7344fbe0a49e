/* Which variable an operator could set to be rid of a refusal. */
#pragma once

#include "base/reason.h"
#include "policy/policy.h"

/* NULL if no variable lifts this reason, or if the one that does is set so already. */
const char *hint_for(enum reason reason, const struct policy *policy);

/* The same for a connect, a reset or a write, which PGHEAL_STANDBY does not concern. */
const char *hint_without_standby(enum reason reason, const struct policy *policy);
