/* The one table of variables. Parsing, error messages, the info line, pgheal-check, the man page
 * and docs/policy.md all come from it. */
#pragma once

#include "policy/policy.h"
#include "policy/span.h"

enum {
    POLICY_VARIABLE_COUNT = 20,
    POLICY_MAX_CHOICES = 4,
};

/* A message or a value for people to read. What does not fit is cut. */
struct policy_text {
    char text[256];
};

struct policy_choice {
    const char *word;
    const char *meaning;
};

struct policy_variable;

struct policy_type {
    /* value is trimmed and not empty. A failure may say in problem what and where, and a
     * success what is doubtful. */
    bool (*parse)(const struct policy_variable *variable, struct span value, struct policy *policy,
                  struct policy_text *problem);
    /* Never shows SQL. */
    void (*show)(const struct policy_variable *variable, const struct policy *policy,
                 struct policy_text *shown);
    const char *accepts; /* besides the variable's choices, or NULL */
};

/* In meanings, `backquotes` mark what is typed. */
struct policy_variable {
    const char *name;
    const char *preset; /* the default, as it would be typed, or NULL for none */
    const struct policy_type *type;
    size_t field;             /* offset in struct policy */
    bool is_only_for_logging; /* so a bad value does not turn pgheal off */
    const char *meaning;
    struct policy_choice choices[POLICY_MAX_CHOICES + 1]; /* in the order of the field's values */
};

extern const struct policy_variable policy_variables[POLICY_VARIABLE_COUNT];

extern const struct policy_type policy_flag;
extern const struct policy_type policy_enumeration;
extern const struct policy_type policy_count;
extern const struct policy_type policy_duration;
extern const struct policy_type policy_duration_or_zero_for_off;
extern const struct policy_type policy_host_list;
extern const struct policy_type policy_name_list;
extern const struct policy_type policy_rules;
extern const struct policy_type policy_log_target;

#define POLICY_FIELD(type, policy, variable) (*(type *)((char *)(policy) + (variable)->field))

/* The index of the choice that value names, by its word or a synonym, or -1. */
int policy_find_choice(const struct policy_variable *variable, struct span value);

/* Numbers with ever smaller units, or one bare number of seconds. */
bool policy_read_duration(struct span text, int64_t *milliseconds, struct policy_text *problem);

__attribute__((format(printf, 2, 3))) void policy_text_add(struct policy_text *text,
                                                           const char *format, ...);

/* For a value that is kept: programs overwrite their environment, as setproctitle does. */
char *policy_copy(struct span value, struct policy_text *problem);

/* Such as "unsent, safe, always or exact". */
struct policy_text policy_accepts(const struct policy_variable *variable);

/* The value in effect; empty for none. */
struct policy_text policy_show(const struct policy_variable *variable, const struct policy *policy);
