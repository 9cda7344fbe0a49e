#include "differential/script.h"

#include "support/process.h"

#include <stdlib.h>
#include <string.h>

const struct policy_variables policies[POLICY_COUNT] = {
    [POLICY_UNSENT] = {"unsent", "unsent", "abort", false},
    [POLICY_SAFE] = {"safe", "safe", "abort", false},
    [POLICY_ALWAYS] = {"always", "always", "abort", false},
    [POLICY_EXACT] = {"exact", "exact", "abort", false},
    [POLICY_REPLAY] = {"safe+replay", "safe", "replay", false},
    [POLICY_EXACT_REPLAY] = {"exact+replay", "exact", "replay", false},
    [POLICY_SAFE_OPTIONS] = {"safe+options", "safe", "abort", true},
    [POLICY_EXACT_REPLAY_OPTIONS] = {"exact+replay+options", "exact", "replay", true},
};

/* Each list is in the order of its enum, and ends with NULL. */
static const char *const verbs[] = {
    "query",           "params",      "prepare", "execute",  "describe",
    "describe-portal", "close",       "sync",    "pipeline", "leave",
    "flush-request",   "read",        "take",    "consume",  "blocking",
    "polling",         "nonblocking", "reset",   NULL,
};
static const char *const modifiers[] = {"send", "single", "chunked", "binary", NULL};
static const char *const harms[] = {"cut", "terminate", "restart", "crash", NULL};
static const char *const timings[] = {"now", "before", "within", "after", NULL};
static const char *const sides[] = {"request", "reply", NULL};

enum policy policy_named(const char *name)
{
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
        if (strcmp(name, policies[policy].name) == 0)
            return policy;
    FAIL("there is no policy called \"%s\"", name);
}

static void skip_word(const char **rest)
{
    *rest += strcspn(*rest, " ");
    *rest += strspn(*rest, " ");
}

/* The place of the next word in the list, or -1 with nothing consumed. */
static int accept_word(const char **rest, const char *const *words)
{
    size_t length = strcspn(*rest, " ");
    for (int i = 0; words[i]; i++) {
        if (strlen(words[i]) == length && memcmp(words[i], *rest, length) == 0) {
            skip_word(rest);
            return i;
        }
    }
    return -1;
}

static int expect_word(const char **rest, const char *const *words)
{
    int found = accept_word(rest, words);
    if (found < 0)
        FAIL("expected a word such as \"%s\" at \"%s\"", words[0], *rest);
    return found;
}

static void copy_part(char *to, size_t size, const char *from, size_t length)
{
    while (length > 0 && from[length - 1] == ' ')
        length--;
    if (length >= size)
        FAIL("longer than %zu bytes: %.*s", size - 1, (int)length, from);
    memcpy(to, from, length);
    to[length] = '\0';
}

static void parse_fault(struct planned_fault *fault, const char *rest)
{
    fault->timing = expect_word(&rest, timings);
    if (fault->timing == STRIKE_NOW)
        return;
    fault->side = expect_word(&rest, sides);
    fault->number = (unsigned)strtoul(rest, NULL, 10);
    if (fault->number == 0)
        FAIL("expected a message's number at \"%s\"", rest);
}

static void parse_sql_and_values(struct step *step, const char *rest)
{
    /* The space before the first bar may have been skipped already. */
    const char *bar = strstr(rest - 1, " | ");
    size_t length = !bar ? strlen(rest) : bar > rest ? (size_t)(bar - rest) : 0;
    copy_part(step->sql, sizeof step->sql, rest, length);
    while (bar) {
        const char *value = bar + strlen(" | ");
        bar = strstr(value, " | ");
        if (step->value_count == MOST_VALUES)
            FAIL("more than %d values: %s", MOST_VALUES, step->line);
        copy_part(step->values[step->value_count++], sizeof step->values[0], value,
                  bar ? (size_t)(bar - value) : strlen(value));
    }
}

void step_parse(struct step *step, const char *line)
{
    *step = (struct step){0};
    copy_part(step->line, sizeof step->line, line, strlen(line));
    const char *rest = step->line;
    int harm = accept_word(&rest, harms);
    if (harm >= 0) {
        step->verb = VERB_FAULT;
        step->fault.harm = harm;
        parse_fault(&step->fault, rest);
        return;
    }
    for (int modifier; (modifier = accept_word(&rest, modifiers)) >= 0;)
        step->modifiers |= 1U << modifier;
    step->verb = expect_word(&rest, verbs);
    if (step->verb >= VERB_PREPARE && step->verb <= VERB_CLOSE) {
        if (*rest != '-')
            copy_part(step->name, sizeof step->name, rest, strcspn(rest, " "));
        skip_word(&rest);
    }
    parse_sql_and_values(step, rest);
}

void script_add(struct script *script, const char *line)
{
    if (script->count == MOST_STEPS)
        FAIL("a script has at most %d steps", MOST_STEPS);
    step_parse(&script->steps[script->count++], line);
}

void script_read(struct script *script, const char *path)
{
    static const char policy[] = "policy ";
    char *content = file_read(path);
    script->policy = POLICY_SAFE;
    script->count = 0;
    char *rest = NULL;
    for (char *line = strtok_r(content, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        line += strspn(line, " ");
        if (strncmp(line, policy, strlen(policy)) == 0)
            script->policy = policy_named(line + strlen(policy));
        else if (*line && *line != '#')
            script_add(script, line);
    }
    free(content);
}

void script_print(const struct script *script, FILE *file)
{
    fprintf(file, "policy %s\n", policies[script->policy].name);
    for (unsigned i = 0; i < script->count; i++)
        fprintf(file, "%s\n", script->steps[i].line);
}

void script_copy(struct script *to, const struct script *from)
{
    memcpy(to, from, offsetof(struct script, steps) + from->count * sizeof(struct step));
}

struct text fault_line(struct planned_fault fault)
{
    if (fault.timing == STRIKE_NOW)
        return text_of("%s now", harms[fault.harm]);
    return text_of("%s %s %s %u", harms[fault.harm], timings[fault.timing], sides[fault.side],
                   fault.number);
}

const char *step_statement(const struct step *step, unsigned index)
{
    const char *start = step->sql;
    for (; start && index > 0; index--) {
        start = step->verb == VERB_QUERY ? strstr(start, "; ") : NULL;
        start = start ? start + strlen("; ") : NULL;
    }
    return start;
}

unsigned step_statements(const struct step *step)
{
    unsigned count = 1;
    while (step_statement(step, count))
        count++;
    return count;
}

bool step_mentions(const struct step *step, const char *const *words)
{
    for (; *words; words++)
        if (strstr(step->line, *words))
            return true;
    return false;
}
