/* How words, counts and the log's target are read and shown. */
#include "policy/variables.h"

#include <limits.h>
#include <sys/syslog.h>

/* Each line is words that mean the same. YAML, for one, turns on and off into true and false. */
static const char *const synonyms[] = {
    "on true yes 1 enabled enable",
    "off false no 0 disabled disable none never",
    "warn warning warnings error",
    "info notice",
    "debug trace",
    "reads read",
};

int policy_find_choice(const struct policy_variable *variable, struct span value)
{
    for (int i = 0; variable->choices[i].word; i++) {
        const char *word = variable->choices[i].word;
        if (span_is(value, word))
            return i;
        for (size_t line = 0; line < sizeof synonyms / sizeof *synonyms; line++) {
            if (span_is_among(value, synonyms[line]) &&
                span_is_among(span_of(word), synonyms[line]))
                return i;
        }
    }
    return -1;
}

static bool parse_flag(const struct policy_variable *variable, struct span value,
                       struct policy *policy, struct policy_text *problem)
{
    (void)problem;
    int choice = policy_find_choice(variable, value);
    if (choice >= 0)
        POLICY_FIELD(bool, policy, variable) = choice;
    return choice >= 0;
}

static void show_flag(const struct policy_variable *variable, const struct policy *policy,
                      struct policy_text *shown)
{
    policy_text_add(shown, "%s",
                    variable->choices[POLICY_FIELD(const bool, policy, variable)].word);
}

const struct policy_type policy_flag = {parse_flag, show_flag, NULL};

_Static_assert(sizeof(enum retry_policy) == sizeof(unsigned) &&
                   sizeof(enum identity_policy) == sizeof(unsigned) &&
                   sizeof(enum connect_policy) == sizeof(unsigned) &&
                   sizeof(enum log_level) == sizeof(unsigned),
               "enumerations are stored as unsigned");

static bool parse_enumeration(const struct policy_variable *variable, struct span value,
                              struct policy *policy, struct policy_text *problem)
{
    (void)problem;
    int choice = policy_find_choice(variable, value);
    if (choice >= 0)
        POLICY_FIELD(unsigned, policy, variable) = (unsigned)choice;
    return choice >= 0;
}

static void show_enumeration(const struct policy_variable *variable, const struct policy *policy,
                             struct policy_text *shown)
{
    policy_text_add(shown, "%s",
                    variable->choices[POLICY_FIELD(const unsigned, policy, variable)].word);
}

const struct policy_type policy_enumeration = {parse_enumeration, show_enumeration, NULL};

static bool parse_count(const struct policy_variable *variable, struct span value,
                        struct policy *policy, struct policy_text *problem)
{
    (void)problem;
    return span_to_number(value, 1000000, &POLICY_FIELD(uint32_t, policy, variable));
}

static void show_count(const struct policy_variable *variable, const struct policy *policy,
                       struct policy_text *shown)
{
    policy_text_add(shown, "%u", POLICY_FIELD(const unsigned, policy, variable));
}

const struct policy_type policy_count = {parse_count, show_count,
                                         "a whole number from 0 to 1000000"};

static bool parse_log_target(const struct policy_variable *variable, struct span value,
                             struct policy *policy, struct policy_text *problem)
{
    static const struct log_target chosen[] = {
        {LOG_SINK_STDERR, NULL}, {LOG_SINK_SYSLOG, _PATH_LOG}, {LOG_SINK_OFF, NULL}};
    int choice = policy_find_choice(variable, value);
    if (choice >= 0) {
        policy->log_target = chosen[choice];
        return true;
    }
    if (*value.start != '/' || span_length(value) >= PATH_MAX)
        return false;
    const char *path = policy_copy(value, problem);
    if (path)
        policy->log_target = (struct log_target){LOG_SINK_FILE, path};
    return path != NULL;
}

static void show_log_target(const struct policy_variable *variable, const struct policy *policy,
                            struct policy_text *shown)
{
    (void)variable;
    const char *names[] = {[LOG_SINK_STDERR] = "stderr",
                           [LOG_SINK_SYSLOG] = "syslog",
                           [LOG_SINK_FILE] = policy->log_target.path,
                           [LOG_SINK_OFF] = "off"};
    policy_text_add(shown, "%s", names[policy->log_target.sink]);
}

const struct policy_type policy_log_target = {parse_log_target, show_log_target,
                                              "the absolute path of a file"};
