#include "session/plan_dialect.h"

#include "session/literal.h"

#include <string.h>
#include <strings.h>

const char *planner_encoding(struct planner *planner)
{
    if (!planner->encoding)
        planner->encoding = dialect_encoding(planner->session->pq, planner->conn);
    return planner->encoding;
}

void planner_note_own_name(struct planner *planner, const char *name, const char *encoding)
{
    struct session *session = planner->session;
    if (literal_is_portable(name, strlen(name)))
        return;
    encoding = encoding ? encoding : planner_encoding(planner);
    if (session->own_names_encoding && session->own_names_encoding != encoding)
        session_give_up(session, REASON_UNKNOWN_SETTING);
    session->own_names_encoding = encoding;
}

static bool may_change_dates(const struct plan *plan, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_SETTING:
        return dialect_dates_by(plan_string(plan, effect->name));
    case EFFECT_STATEMENT:
        return KIND(effect->sql_kind) &
               (KINDS_ENDING | KIND(SQL_ROLLBACK_TO) | KIND(SQL_RESET_ALL));
    case EFFECT_ROUTINE:
        return !effect->routine->is_built_in;
    default:
        return false;
    }
}

bool planner_may_misdate(const struct planner *planner, const char *sql)
{
    PLAN_EACH(effect, planner->plan)
    {
        if (may_change_dates(planner->plan, effect))
            return text_may_hold_date(sql, planner->lexing);
    }
    return false;
}

/* Scripts often begin by asking for the style that they already have. */
static bool keeps_style(const struct planner *planner, const struct effect *effect)
{
    if (effect->form != SETTING_STATEMENT || planner->lexing.backslash_escapes)
        return false;
    const char *text = plan_string(planner->plan, effect->text);
    struct sql_lexer lexer = {.at = text, .end = text + strlen(text)};
    struct sql_token last = {0};
    while (lexer.at < lexer.end)
        last = sql_next_token(&lexer);
    return sql_is_word(last, "on") || (last.length && strcasecmp(last.start, "'on'") == 0);
}

bool planner_may_misread(const struct planner *planner, const struct sql_statement *statement)
{
    const struct plan *plan = planner->plan;
    if (!plan->changes_lexing || strncasecmp(statement->start, "do", strlen("do")) != 0 ||
        !memchr(statement->start, '\\', statement->length))
        return false;
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_SETTING &&
            strcmp(plan_string(plan, effect->name), "standard_conforming_strings") == 0 &&
            !keeps_style(planner, effect))
            return true;
    }
    return plan->outline.kinds & KIND(SQL_RESET_ALL);
}
