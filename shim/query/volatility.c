#include "query/volatility.h"

#include "base/hot.h"
#include "session/literal.h"
#include "session/result.h"
#include "sql/built_in.h"

#define EQUALS " OPERATOR(pg_catalog.=) "

enum {
    MOST_CALLEES = 32
};

enum column {
    IS_VOLATILE,
    MAY_COMMIT,
};

static bool is_unknown_routine(const struct effect *effect)
{
    return effect->kind == EFFECT_ROUTINE && !effect->routine->looked_up;
}

/* It runs inside the program's transaction, where the search path is not ours to set. */
bool volatility_ask(const struct plan *plan, struct buffer *sql)
{
    unsigned count = 0;
    PLAN_EACH(effect, plan)
    {
        if (!is_unknown_routine(effect))
            continue;
        buffer_add(sql, count++ ? ", "
                                : "SELECT pg_catalog.bool_or(provolatile" EQUALS "'v' AND NOT "
                                  "(pronamespace" EQUALS "'11' AND proname" EQUALS
                                  "ANY ('{" HARMLESS_VOLATILE_FUNCTIONS "}'))), "
                                  "pg_catalog.bool_or(prokind" EQUALS "'p' AND "
                                  "(pg_catalog.texticregexeq(prosrc, "
                                  "'[[:<:]](commit|rollback|call|do)[[:>:]]') OR NOT prolang" EQUALS
                                  "ANY (SELECT oid FROM pg_catalog.pg_language WHERE lanname" EQUALS
                                  "ANY ('{sql,plpgsql}')))) "
                                  "FROM pg_catalog.unnest(ARRAY[");
        literal_add(sql, effect->routine->entry.key, effect->routine->encoding);
    }
    if (count)
        buffer_add(sql,
                   "]::pg_catalog.name[]) WITH ORDINALITY AS l (name, place) LEFT JOIN "
                   "pg_catalog.pg_proc ON proname" EQUALS "name GROUP BY place ORDER BY place");
    return count;
}

void volatility_take(const struct plan *plan, const struct libpq *pq, const PGresult *answer)
{
    int row = 0;
    PLAN_EACH(effect, plan)
    {
        if (!is_unknown_routine(effect))
            continue;
        bool is_told = row < pq->PQntuples(answer);
        effect->routine->is_volatile = !is_told || result_is_true(pq, answer, row, IS_VOLATILE);
        effect->routine->may_commit = !is_told || result_is_true(pq, answer, row, MAY_COMMIT);
        row++;
    }
    /* Only now, because a routine has a row for each transaction of the plan that names it. */
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_ROUTINE)
            effect->routine->looked_up = true;
    }
}

void volatility_forget(const struct plan *plan)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_ROUTINE)
            effect->routine->looked_up = false;
    }
}

WARM bool plan_may_write(const struct plan *plan)
{
    const struct outline *outline = &plan->outline;
    if (outline_is_single(outline, SQL_USES_CURSOR))
        return false;
    unsigned kinds =
        outline_is_single(outline, SQL_DECLARES_READ) ? KIND(SQL_READ) : outline->kinds;
    if (kinds & ~(KINDS_READING | KINDS_SESSION | KINDS_CONTROL) ||
        outline->traits & (SQL_LARGE_OBJECT | SQL_UNREADABLE))
        return true;
    PLAN_EACH(effect, plan)
    {
        if (kinds & KIND(SQL_READ) && effect->kind == EFFECT_ROUTINE &&
            (!effect->routine->looked_up || effect->routine->is_volatile))
            return true;
    }
    return false;
}

bool plan_may_commit_midway(const struct plan *plan)
{
    const struct outline *outline = &plan->outline;
    /* Among other statements, whatever would commit by itself is refused. */
    if (outline->statements != 1)
        return !outline_commits_last(outline);
    if (outline->traits & (SQL_DECLARES | SQL_USES_CURSOR))
        return false;
    if (outline->first_kind == SQL_OTHER || outline->traits & SQL_MAY_COMMIT)
        return true;
    PLAN_EACH(effect, plan)
    {
        if (outline->first_kind == SQL_CALL && effect->kind == EFFECT_ROUTINE &&
            (!effect->routine->looked_up || effect->routine->may_commit))
            return true;
    }
    return false;
}

/* Past its budget, as in a recursion, the answer is yes. */
static bool call_may_change_data(uint64_t database, const char *name, unsigned *budget)
{
    if (sql_is_built_in(name))
        return strcmp(name, "nextval") == 0 || strcmp(name, "setval") == 0;
    const struct profile *profile = *budget ? profile_find(database, name) : NULL;
    if (!profile || profile->changes_data)
        return true;
    --*budget;
    PROFILE_EACH(fact, &profile->facts)
    {
        if (*fact == PROFILE_CALLEE && call_may_change_data(database, fact + 1, budget))
            return true;
    }
    return false;
}

WARM bool plan_may_change_data(const struct plan *plan)
{
    const struct outline *outline = &plan->outline;
    if (outline->traits & (SQL_LARGE_OBJECT | SQL_UNREADABLE | SQL_IRREVOCABLE) ||
        (outline->kinds &
             ~(KINDS_READING | KINDS_SESSION | (KINDS_CONTROL & ~KIND(SQL_PREPARE_TRANSACTION))) &&
         !outline_is_single(outline, SQL_USES_CURSOR | SQL_DECLARES_READ | SQL_COPIES_OUT)))
        return true;
    PLAN_EACH(effect, plan)
    {
        unsigned budget = MOST_CALLEES;
        if (effect->kind == EFFECT_ROUTINE &&
            call_may_change_data(effect->routine->database, effect->routine->entry.key, &budget))
            return true;
    }
    return false;
}

bool plan_names_routine(const struct plan *plan)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_ROUTINE)
            return true;
    }
    return false;
}
