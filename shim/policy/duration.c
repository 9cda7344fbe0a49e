/* Durations, as in 250ms, 1.5 seconds or 1m30s. */
#include "policy/variables.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    /* From here on, a number without a unit was probably meant as milliseconds. */
    DOUBTFUL_BARE_NUMBER = 1000 * SECOND,
};

/* 0 for a unit that is not known. */
static int64_t milliseconds_in(struct span unit)
{
    static const struct {
        int milliseconds;
        const char *spellings;
    } units[] = {
        {1, "ms msec msecs millis millisecond milliseconds"},
        {SECOND, "s sec secs second seconds"},
        {MINUTE, "m min mins minute minutes"},
        {HOUR, "h hr hrs hour hours"},
        {24 * HOUR, "d day days"},
    };
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (span_is_among(unit, units[i].spellings))
            return units[i].milliseconds;
    }
    return 0;
}

struct number {
    struct span whole;
    struct span fraction;
};

/* Not strtod, which follows the program's locale and takes signs, exponents and "inf". */
static bool take_number(struct span *text, struct number *number)
{
    number->whole = span_take_digits(text);
    number->fraction = (struct span){text->start, text->start};
    if (text->start < text->end && *text->start == '.') {
        text->start++;
        number->fraction = span_take_digits(text);
    }
    *text = span_trimmed(*text);
    return span_length(number->whole) + span_length(number->fraction) > 0;
}

static struct span take_unit(struct span *text)
{
    struct span unit = {text->start, text->start};
    while (unit.end < text->end && span_lower(*unit.end) >= 'a' && span_lower(*unit.end) <= 'z')
        unit.end++;
    *text = span_trimmed((struct span){unit.end, text->end});
    return unit;
}

/* Rounds up, so that only zero becomes zero. What is too long stays too long. */
static int64_t multiply(struct number number, int64_t unit)
{
    uint32_t whole = 0;
    if (span_length(number.whole) > 0 && !span_to_number(number.whole, POLICY_MAX_DURATION, &whole))
        return POLICY_MAX_DURATION + 1;
    int64_t part = 0;
    for (size_t i = span_length(number.fraction); i > 0; i--)
        part = (part + (number.fraction.start[i - 1] - '0') * unit + 9) / 10;
    return whole * unit + part;
}

static void warn_of_bare_number(int64_t milliseconds, struct policy_text *problem)
{
    policy_text_add(problem, "a bare number is seconds, so this means ");
    int hours = (int)(milliseconds / HOUR);
    int minutes = (int)(milliseconds % HOUR / MINUTE);
    if (hours)
        policy_text_add(problem, "%d hour%s%s", hours, hours > 1 ? "s" : "", minutes ? " " : "");
    if (minutes)
        policy_text_add(problem, "%d minute%s", minutes, minutes > 1 ? "s" : "");
    policy_text_add(problem, "; add a unit, such as ms or s");
}

bool policy_read_duration(struct span text, int64_t *milliseconds, struct policy_text *problem)
{
    int64_t total = 0;
    int64_t last_unit = 0;
    bool is_bare = false;
    while (span_length(text) > 0) {
        struct number number;
        if (!take_number(&text, &number))
            return false;
        is_bare = !last_unit && span_length(text) == 0;
        int64_t unit = is_bare ? SECOND : milliseconds_in(take_unit(&text));
        if (!unit || (last_unit && unit >= last_unit))
            return false;
        total += multiply(number, unit);
        last_unit = unit;
    }
    if (total > POLICY_MAX_DURATION) {
        policy_text_add(problem, "longer than 24 days%s",
                        is_bare ? ": a bare number is seconds" : "");
        return false;
    }
    if (is_bare && total >= DOUBTFUL_BARE_NUMBER)
        warn_of_bare_number(total, problem);
    *milliseconds = total;
    return true;
}

/* A duration's choices can be "off", "never" and "always". */
static bool parse_duration(const struct policy_variable *variable, struct span value,
                           struct policy *policy, struct policy_text *problem)
{
    int64_t *field = &POLICY_FIELD(int64_t, policy, variable);
    if (policy_read_duration(value, field, problem))
        return true;
    int choice = policy_find_choice(variable, value);
    if (choice < 0)
        return false;
    struct span word = span_of(variable->choices[choice].word);
    if (span_is(word, "off"))
        *field = POLICY_OFF;
    else
        *field = span_is(word, "always") ? POLICY_ALWAYS : 0;
    return true;
}

/* As with the kernel's and libpq's own timeouts, 0 is off. */
static bool parse_timeout(const struct policy_variable *variable, struct span value,
                          struct policy *policy, struct policy_text *problem)
{
    if (!parse_duration(variable, value, policy, problem))
        return false;
    if (POLICY_FIELD(int64_t, policy, variable) == 0)
        POLICY_FIELD(int64_t, policy, variable) = POLICY_OFF;
    return true;
}

static bool has_choice(const struct policy_variable *variable, const char *word)
{
    int choice = policy_find_choice(variable, span_of(word));
    return choice >= 0 && span_is(span_of(variable->choices[choice].word), word);
}

static void show_duration(const struct policy_variable *variable, const struct policy *policy,
                          struct policy_text *shown)
{
    long long milliseconds = POLICY_FIELD(const int64_t, policy, variable);
    if (milliseconds == POLICY_OFF)
        policy_text_add(shown, "off");
    else if (milliseconds == POLICY_ALWAYS)
        policy_text_add(shown, "always");
    else if (milliseconds == 0 && has_choice(variable, "never"))
        policy_text_add(shown, "never");
    else if (milliseconds % SECOND == 0)
        policy_text_add(shown, "%llds", milliseconds / SECOND);
    else
        policy_text_add(shown, "%lldms", milliseconds);
}

static const char accepts[] = "a duration such as 250ms, 1.5s or 2min";

const struct policy_type policy_duration = {parse_duration, show_duration, accepts};
const struct policy_type policy_duration_or_zero_for_off = {parse_timeout, show_duration, accepts};
