/* A program of libpq calls, SQL and faults. README.md describes its text, one step on each line. */
#pragma once

#include "support/check.h"

#include <stdio.h>

enum {
    MOST_STEPS = 128,
    MOST_VALUES = 4,
    LONGEST_LINE = 600,
};

enum policy {
    POLICY_UNSENT,
    POLICY_SAFE,
    POLICY_ALWAYS,
    POLICY_EXACT,
    POLICY_REPLAY,
    POLICY_EXACT_REPLAY,
    POLICY_SAFE_OPTIONS,
    POLICY_EXACT_REPLAY_OPTIONS,
    POLICY_COUNT,
};

struct policy_variables {
    const char *name;
    const char *retry;
    const char *transactions;
    bool has_options; /* pings, conflict retries, a serialize rule and resumed LISTEN */
};

extern const struct policy_variables policies[POLICY_COUNT];

enum verb {
    /* The server answers these, which are called requests. */
    VERB_QUERY,
    VERB_PARAMS,
    VERB_PREPARE,
    VERB_EXECUTE,
    VERB_DESCRIBE,
    VERB_DESCRIBE_PORTAL,
    VERB_CLOSE,
    VERB_SYNC,

    VERB_PIPELINE,
    VERB_LEAVE,
    VERB_FLUSH_REQUEST,
    VERB_READ,
    VERB_TAKE,
    VERB_CONSUME,
    VERB_BLOCKING,
    VERB_POLLING,
    VERB_NONBLOCKING,
    VERB_RESET,
    VERB_FAULT,
};

enum modifier {
    MODIFIER_SEND = 1,
    MODIFIER_SINGLE = 2,
    MODIFIER_CHUNKED = 4,
    MODIFIER_BINARY = 8,
};

struct planned_fault {
    enum {
        HARM_CUT,
        HARM_TERMINATE,
        HARM_RESTART,
        HARM_CRASH
    } harm;
    enum {
        STRIKE_NOW,
        STRIKE_BEFORE,
        STRIKE_WITHIN,
        STRIKE_AFTER
    } timing;
    enum {
        SIDE_REQUEST,
        SIDE_REPLY
    } side;
    unsigned number; /* of the message, from 1 */
};

struct step {
    char line[LONGEST_LINE];
    enum verb verb;
    unsigned modifiers;
    char name[24];
    char sql[LONGEST_LINE];
    int value_count;
    char values[MOST_VALUES][32];
    struct planned_fault fault;
};

struct script {
    enum policy policy;
    unsigned count;
    struct step steps[MOST_STEPS];
};

/* These fail the test on text that they cannot read. */
enum policy policy_named(const char *name);
void step_parse(struct step *step, const char *line);
void script_add(struct script *script, const char *line);
void script_read(struct script *script, const char *path);

void script_print(const struct script *script, FILE *file);
void script_copy(struct script *to, const struct script *from);

struct text fault_line(struct planned_fault fault);

static inline bool step_is_request(const struct step *step)
{
    return step->verb <= VERB_SYNC;
}

/* Whether its line holds one of the words, which end with NULL. */
bool step_mentions(const struct step *step, const char *const *words);

/* A string's statements are separated by "; ". Any other request counts as one statement. */
unsigned step_statements(const struct step *step);
/* Where a statement starts in step->sql, or NULL past the last. */
const char *step_statement(const struct step *step, unsigned index);
