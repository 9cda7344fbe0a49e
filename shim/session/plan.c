#include "session/plan.h"

#include "base/hot.h"

#include <string.h>

HOT void plan_add(struct plan *plan, struct effect effect)
{
    effect.statement = plan->outline.statements;
    plan->effect_kinds |= 1U << effect.kind;
    bool counted = effect.kind == EFFECT_USE || effect.kind == EFFECT_DEFINE;
    if (buffer_append(&plan->effects, &effect, sizeof effect) && counted)
        prepared_retain(effect.prepared);
}

struct prepared *plan_first_absent(const struct plan *plan, const struct prepared_set *set)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_USE && prepared_is_absent(set, effect->prepared))
            return effect->prepared;
    }
    return NULL;
}

struct prepared *plan_prepared(const struct plan *plan, enum effect_kind kind)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == kind)
            return effect->prepared;
    }
    return NULL;
}

bool plan_sets_characteristics(const struct plan *plan)
{
    if (!(plan->outline.kinds & (KIND(SQL_BEGIN) | KIND(SQL_SET_TRANSACTION))))
        return false;
    PLAN_EACH(effect, plan)
    {
        if (effect->kind != EFFECT_STATEMENT)
            continue;
        if (KIND(effect->sql_kind) & KINDS_ENDING)
            return false;
        const char *text = plan_string(plan, effect->text);
        if (effect->sql_kind == SQL_SET_TRANSACTION ||
            (effect->sql_kind == SQL_BEGIN &&
             (strcasestr(text, "isolation") || strcasestr(text, "write") ||
              strcasestr(text, "deferrable"))))
            return true;
    }
    return false;
}

HOT void plan_clear(struct plan *plan)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_USE || effect->kind == EFFECT_DEFINE)
            prepared_release(effect->prepared);
    }
    plan->outline = (struct outline){0};
    plan->replaces_unnamed = plan->changes_lexing = false;
    plan->effect_kinds = 0;
    plan->new_form = SHAPE_UNKNOWN;
    plan->skips_names = false;
    plan->outlines = NULL;
    buffer_clear(&plan->effects);
    buffer_clear(&plan->strings);
}

void plan_free(struct plan *plan)
{
    plan_clear(plan);
    buffer_free(&plan->effects);
    buffer_free(&plan->strings);
}
