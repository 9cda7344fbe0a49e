/* Reads a policy out of an environment, and logs nothing. */
#pragma once

#include "policy/variables.h"

struct policy_finding {
    bool given;
    bool bad;
    struct policy_text problem; /* what and where, if there is more to say than what is accepted */
};

struct policy_reading {
    struct policy policy;                                  /* owns copies of what it points to */
    bool switched_off;                                     /* by PGHEAL=off, not by a bad value */
    struct policy_finding findings[POLICY_VARIABLE_COUNT]; /* in the order of the table */
};

/* environment is laid out as environ is, and may be NULL. */
void policy_read(char *const *environment, struct policy_reading *reading);

void policy_free(struct policy *policy);

/* Whether this NAME=value sets a PGHEAL_ name that the table lacks. If so, gives the name. */
bool policy_is_unknown(const char *assignment, struct policy_text *name);
