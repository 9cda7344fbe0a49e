/* Reads a policy out of an environment, and logs nothing. */
#pragma once

#include "policy/variables.h"

/* Not part of the policy: pgheal-check names the file that it shares with its command. */
#define POLICY_TRIAL_VARIABLE "PGHEAL_CHECK_FILE"

/* Each is laid out as environ is, and may be NULL. */
struct policy_sources {
    char *const *current;
    char *const *startup; /* for a name that current lacks */
};

struct policy_finding {
    bool given;
    bool bad;
    /* What and where, if there is more to say than what is accepted. For a good value, a doubt. */
    struct policy_text problem;
};

struct policy_reading {
    struct policy policy;                                  /* owns copies of what it points to */
    bool switched_off;                                     /* by PGHEAL=off, not by a bad value */
    struct policy_finding findings[POLICY_VARIABLE_COUNT]; /* in the order of the table */
};

/* NULL if name is unset. */
const char *policy_look_up(struct policy_sources sources, const char *name);

void policy_read(struct policy_sources sources, struct policy_reading *reading);

/* The value of the variable with this index, as given or by default. */
struct policy_text policy_show_reading(const struct policy_reading *reading, size_t index);

void policy_free(struct policy *policy);

/* Whether this NAME=value sets a PGHEAL_ name that the table lacks. If so, gives the name. */
bool policy_is_unknown(const char *assignment, struct policy_text *name);
