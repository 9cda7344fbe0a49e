/* How each type of value is read and shown. */
#include "policy/variables.h"

#include <limits.h>
#include <sys/syslog.h>

#define FIELD(type, policy, variable) (*(type *)((char *)(policy) + (variable)->field))

/* The index of the choice that value names, or -1. */
static int find_choice(const struct policy_variable *variable, struct span value)
{
    for (int i = 0; variable->choices[i].word; i++) {
        if (span_is(value, variable->choices[i].word))
            return i;
    }
    return -1;
}

static bool parse_flag(const struct policy_variable *variable, struct span value,
                       struct policy *policy, struct policy_text *problem)
{
    (void)problem;
    int choice = find_choice(variable, value);
    if (choice >= 0)
        FIELD(bool, policy, variable) = choice;
    return choice >= 0;
}

static void show_flag(const struct policy_variable *variable, const struct policy *policy,
                      struct policy_text *shown)
{
    policy_text_add(shown, "%s", variable->choices[FIELD(const bool, policy, variable)].word);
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
    int choice = find_choice(variable, value);
    if (choice >= 0)
        FIELD(unsigned, policy, variable) = (unsigned)choice;
    return choice >= 0;
}

static void show_enumeration(const struct policy_variable *variable, const struct policy *policy,
                             struct policy_text *shown)
{
    policy_text_add(shown, "%s", variable->choices[FIELD(const unsigned, policy, variable)].word);
}

const struct policy_type policy_enumeration = {parse_enumeration, show_enumeration, NULL};

static bool parse_count(const struct policy_variable *variable, struct span value,
                        struct policy *policy, struct policy_text *problem)
{
    (void)problem;
    return span_to_number(value, 1000000, &FIELD(uint32_t, policy, variable));
}

static void show_count(const struct policy_variable *variable, const struct policy *policy,
                       struct policy_text *shown)
{
    policy_text_add(shown, "%u", FIELD(const unsigned, policy, variable));
}

const struct policy_type policy_count = {parse_count, show_count,
                                         "a whole number from 0 to 1000000"};

/* 0 for a unit that is not known. */
static int64_t milliseconds_in(struct span unit)
{
    if (span_is(unit, "ms"))
        return 1;
    if (span_is(unit, "s") || span_is(unit, ""))
        return 1000;
    return span_is(unit, "min") ? 60000 : 0;
}

/* Rounds up, so that only zero becomes zero. */
static int64_t fraction_of(struct span digits, int64_t unit)
{
    int64_t part = 0;
    for (size_t i = span_length(digits); i > 0; i--)
        part = (part + (digits.start[i - 1] - '0') * unit + 9) / 10;
    return part;
}

/* Not strtod, which follows the program's locale and takes signs, exponents and "inf". */
static bool read_duration(struct span value, int64_t *milliseconds, struct policy_text *problem)
{
    struct span whole = span_take_digits(&value);
    struct span fraction = {value.start, value.start};
    if (value.start < value.end && *value.start == '.') {
        value.start++;
        fraction = span_take_digits(&value);
    }
    int64_t unit = milliseconds_in(span_trimmed(value));
    if (unit == 0 || span_length(whole) + span_length(fraction) == 0)
        return false;

    uint32_t units = 0;
    bool fits = span_length(whole) == 0 || span_to_number(whole, POLICY_MAX_DURATION, &units);
    int64_t total = units * unit + fraction_of(fraction, unit);
    if (!fits || total > POLICY_MAX_DURATION) {
        policy_text_add(problem, "longer than 24 days");
        return false;
    }
    *milliseconds = total;
    return true;
}

/* A duration's only choice, if it has one, is "off" or "always". */
static bool parse_duration(const struct policy_variable *variable, struct span value,
                           struct policy *policy, struct policy_text *problem)
{
    if (find_choice(variable, value) < 0)
        return read_duration(value, &FIELD(int64_t, policy, variable), problem);
    FIELD(int64_t, policy, variable) = span_is(value, "off") ? POLICY_OFF : POLICY_ALWAYS;
    return true;
}

static bool parse_positive_duration(const struct policy_variable *variable, struct span value,
                                    struct policy *policy, struct policy_text *problem)
{
    return parse_duration(variable, value, policy, problem) &&
           FIELD(int64_t, policy, variable) != 0;
}

static void show_duration(const struct policy_variable *variable, const struct policy *policy,
                          struct policy_text *shown)
{
    long long milliseconds = FIELD(const int64_t, policy, variable);
    if (milliseconds == POLICY_OFF)
        policy_text_add(shown, "off");
    else if (milliseconds == POLICY_ALWAYS)
        policy_text_add(shown, "always");
    else if (milliseconds % 1000 == 0)
        policy_text_add(shown, "%llds", milliseconds / 1000);
    else
        policy_text_add(shown, "%lldms", milliseconds);
}

const struct policy_type policy_duration = {parse_duration, show_duration,
                                            "a duration such as 250ms, 1.5s or 2min"};

const struct policy_type policy_positive_duration = {
    parse_positive_duration, show_duration, "a duration above 0, such as 250ms, 1.5s or 2min"};

static bool parse_log_target(const struct policy_variable *variable, struct span value,
                             struct policy *policy, struct policy_text *problem)
{
    static const struct log_target chosen[] = {
        {LOG_SINK_STDERR, NULL}, {LOG_SINK_SYSLOG, _PATH_LOG}, {LOG_SINK_OFF, NULL}};
    int choice = find_choice(variable, value);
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
