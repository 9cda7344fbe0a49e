#include "differential/shrink.h"

#include <string.h>

enum {
    LONGEST_SHRINK_MS = 60000
};

struct shrinker {
    struct board *board;
    struct board best;
    struct verdict verdict;
    int64_t give_up;
};

/* Keeps the board's script if it still has a finding, and otherwise puts the best back. */
static bool try_script(struct shrinker *shrinker)
{
    struct script *script = &shrinker->board->script;
    if (now_ms() < shrinker->give_up) {
        struct verdict verdict = judge_only(shrinker->board, shrinker->verdict.run);
        if (verdict.finding != FINDING_NONE &&
            (verdict.finding == FINDING_COMPLAINT) ==
                (shrinker->verdict.finding == FINDING_COMPLAINT)) {
            shrinker->verdict = verdict;
            shrinker->best = *shrinker->board;
            return true;
        }
    }
    script_copy(script, &shrinker->best.script);
    return false;
}

static bool try_line(struct shrinker *shrinker, unsigned index, struct text line)
{
    if (strcmp(line.text, shrinker->best.script.steps[index].line) == 0)
        return false;
    step_parse(&shrinker->board->script.steps[index], line.text);
    return try_script(shrinker);
}

static bool drop_steps(struct shrinker *shrinker)
{
    struct script *script = &shrinker->board->script;
    unsigned before = script->count;
    for (unsigned length = before / 2; length > 0; length = length > 4 ? length / 2 : length - 1) {
        for (unsigned end = script->count; end >= length;) {
            memmove(&script->steps[end - length], &script->steps[end],
                    (script->count - end) * sizeof(struct step));
            script->count -= length;
            end -= try_script(shrinker) || length > 4 ? length : 1;
        }
    }
    return script->count < before;
}

static bool simplify_fault(struct shrinker *shrinker, unsigned index)
{
    struct planned_fault fault = shrinker->best.script.steps[index].fault;
    struct planned_fault cut = fault;
    cut.harm = HARM_CUT;
    if (try_line(shrinker, index, text_of("cut now")) || try_line(shrinker, index, fault_line(cut)))
        return true;
    /* A fault that counts many messages keeps alive the steps that send them. */
    struct script *script = &shrinker->board->script;
    for (unsigned most = fault.number;
         index + 2 < script->count && --fault.number < most && fault.number > 0;) {
        script->steps[index] = script->steps[index + 1];
        step_parse(&script->steps[index + 1], fault_line(fault).text);
        if (try_script(shrinker))
            return true;
    }
    return false;
}

static bool simplify_request(struct shrinker *shrinker, unsigned index)
{
    const struct step *step = &shrinker->best.script.steps[index];
    static const char *const modifiers[] = {"single ", "chunked ", "binary ", "send "};
    for (size_t i = 0; i < COUNT_OF(modifiers); i++) {
        const char *place = strstr(step->line, modifiers[i]);
        if (place && try_line(shrinker, index,
                              text_of("%.*s%s", (int)(place - step->line), step->line,
                                      place + strlen(modifiers[i]))))
            return true;
    }
    int sql_offset = (int)(strstr(step->line, step->sql) - step->line);
    for (unsigned i = 0; step_statements(step) > 1 && step_statement(step, i); i++) {
        int start = (int)(step_statement(step, i) - step->sql);
        const char *next = step_statement(step, i + 1);
        if (try_line(shrinker, index,
                     text_of("%.*s%s%s", sql_offset + start - (next ? 0 : (int)strlen("; ")),
                             step->line, next ? next : "",
                             step->line + sql_offset + strlen(step->sql))))
            return true;
    }
    return false;
}

static bool simplify_steps(struct shrinker *shrinker)
{
    bool has_changed = false;
    for (unsigned i = 0; i < shrinker->best.script.count; i++) {
        if (shrinker->best.script.steps[i].verb == VERB_FAULT)
            has_changed |= simplify_fault(shrinker, i);
        else if (step_is_request(&shrinker->best.script.steps[i]))
            has_changed |= simplify_request(shrinker, i);
    }
    return has_changed;
}

struct verdict shrink(struct board *board, struct verdict verdict)
{
    static struct shrinker shrinker;
    shrinker.board = board;
    shrinker.verdict = verdict;
    shrinker.give_up = now_ms() + LONGEST_SHRINK_MS;
    shrinker.best = *board;
    for (bool has_changed = true; has_changed;) {
        has_changed = drop_steps(&shrinker);
        has_changed |= simplify_steps(&shrinker);
    }
    board->script.policy = POLICY_SAFE;
    try_script(&shrinker);
    *board = shrinker.best;
    return shrinker.verdict;
}
