#include "differential/compare.h"

#include <string.h>

enum {
    MOST_PAIRS = 2048
};

/* The generated values that have stood for each other so far. Each ends at a '>'. */
struct pairs {
    unsigned count;
    const char *wanted[MOST_PAIRS];
    const char *got[MOST_PAIRS];
};

static bool is_same_value(const char *one, const char *other)
{
    return strncmp(one, other, strcspn(one, ">") + 1) == 0;
}

static bool corresponds(struct pairs *pairs, const char *wanted, const char *got)
{
    for (unsigned i = 0; i < pairs->count; i++) {
        bool is_wanted = is_same_value(pairs->wanted[i], wanted);
        bool is_got = is_same_value(pairs->got[i], got);
        if (is_wanted || is_got)
            return is_wanted && is_got;
    }
    REQUIRE(pairs->count < MOST_PAIRS);
    pairs->wanted[pairs->count] = wanted;
    pairs->got[pairs->count++] = got;
    return true;
}

enum extent {
    WHOLE,
    START, /* either text may end early */
};

static bool matches(struct pairs *pairs, const char *wanted, const char *got, enum extent extent)
{
    for (; *wanted && *wanted == *got; wanted++, got++) {
        if (*wanted != '<')
            continue;
        /* A text that was too long to keep may end within a value. */
        if (!strchr(wanted, '>') || !strchr(got, '>'))
            return true;
        if (!corresponds(pairs, wanted, got))
            return false;
        wanted = strchr(wanted, '>');
        got = strchr(got, '>');
    }
    return *wanted == *got || (extent == START && (!*wanted || !*got));
}

static struct difference differ(unsigned step, const char *what, const char *wanted,
                                const char *got)
{
    return (struct difference){
        true, step, text_of("%s\n  libpq:  %.1900s\n  pgheal: %.1900s", what, wanted, got)};
}

static struct difference differ_at(const struct script *script, unsigned step,
                                   const struct transcript *wanted, const struct transcript *got)
{
    static const char *const states[] = {"omitted", "refused", "unread", "answered", "lost"};
    struct text shown[2];
    for (int i = 0; i < 2; i++) {
        const struct outcome *outcome = &(i == 0 ? wanted : got)->outcomes[step];
        shown[i] = text_of("%s %s %s", states[outcome->state], outcome->answer, outcome->session);
    }
    return differ(step, text_of("step %u: %.150s", step + 1, script->steps[step].line).text,
                  shown[0].text, shown[1].text);
}

/* A query of pgheal's may have displaced the unnamed statement. An aborted transaction cannot
 * prepare it again, even to describe it or to count its values. */
static bool is_behind_own_query(const struct step *step, const struct outcome *wanted,
                                const struct outcome *got)
{
    return !step->name[0] && strstr(got->answer, "[FATAL_ERROR 25P02") &&
           (step->verb == VERB_DESCRIBE || strstr(wanted->answer, "08P01 bind message"));
}

/* Its batch has then failed one error sooner. */
static bool is_skipped_for_own_query(const struct script *script, const struct step *step,
                                     const struct outcome *wanted, const struct outcome *got)
{
    if (!strstr(got->answer, "[PIPELINE_ABORTED") || !strstr(wanted->answer, "[FATAL_ERROR"))
        return false;
    while (step > script->steps && (--step)->verb != VERB_SYNC)
        if (is_behind_own_query(step, --wanted, --got))
            return true;
    return false;
}

static bool is_same_answer(struct pairs *pairs, const struct script *script,
                           const struct step *step, const struct outcome *wanted,
                           const struct outcome *got)
{
    if (is_behind_own_query(step, wanted, got) ||
        is_skipped_for_own_query(script, step, wanted, got))
        return true;
    return matches(pairs, wanted->answer, got->answer,
                   wanted->overflow && got->overflow ? START : WHOLE) &&
           (got->has_generated || wanted->overflow == got->overflow) &&
           (!got->session[0] || strcmp(wanted->session, got->session) == 0);
}

static struct difference compare_tables(struct pairs *pairs, const struct script *script,
                                        const struct transcript *wanted,
                                        const struct transcript *got)
{
    if (!matches(pairs, wanted->tables.text, got->tables.text, WHOLE))
        return differ(script->count, "the tables in the end", wanted->tables.text,
                      got->tables.text);
    return (struct difference){0};
}

/* Some versions of libpq keep the last query's row mode for the first command of a pipeline. */
static bool has_leaked_mode(const struct step *step, const struct outcome *wanted)
{
    return wanted->row_mode && !(step->modifiers & (MODIFIER_SINGLE | MODIFIER_CHUNKED));
}

struct difference compare_whole(const struct script *script, const struct transcript *wanted,
                                const struct transcript *got)
{
    struct pairs pairs = {0};
    for (unsigned i = 0; i < script->count; i++)
        if (wanted->outcomes[i].state != got->outcomes[i].state ||
            (!has_leaked_mode(&script->steps[i], &wanted->outcomes[i]) &&
             !is_same_answer(&pairs, script, &script->steps[i], &wanted->outcomes[i],
                             &got->outcomes[i])))
            return differ_at(script, i, wanted, got);
    /* A statement that is sent again raises its notices again. */
    if (got->strikes == 0 && strcmp(wanted->notices.text, got->notices.text) != 0)
        return differ(script->count, "the notices", wanted->notices.text, got->notices.text);
    return compare_tables(&pairs, script, wanted, got);
}

struct difference compare_explained(const struct script *script, const struct transcript *wanted,
                                    const struct transcript *got)
{
    struct pairs pairs = {0};
    for (unsigned i = 0; i < script->count; i++) {
        const struct outcome *outcome = &got->outcomes[i];
        if (step_is_request(&script->steps[i]) && outcome->state == OUTCOME_ANSWERED &&
            !is_same_answer(&pairs, script, &script->steps[i], &wanted->outcomes[i], outcome))
            return differ_at(script, i, wanted, got);
    }
    return compare_tables(&pairs, script, wanted, got);
}

struct difference compare_first_lost(const struct script *script, const struct transcript *wanted,
                                     const struct transcript *got)
{
    struct pairs pairs = {0};
    for (unsigned i = 0; i < script->count; i++) {
        if (got->outcomes[i].state != OUTCOME_LOST)
            continue;
        if (!has_leaked_mode(&script->steps[i], &wanted->outcomes[i]) &&
            !matches(&pairs, wanted->outcomes[i].answer, got->outcomes[i].answer, START))
            return differ_at(script, i, wanted, got);
        break;
    }
    return (struct difference){0};
}
