#include "engine/parsing.h"

#include "session/literal.h"
#include "session/notes.h"

#include <string.h>

enum parsing_risk {
    CHANGES_LEXING = 1 << 0,
    CHANGES_DIALECT = 1 << 1,
    DEPENDS_ON_LEXING = 1 << 2,
    DEPENDS_ON_DIALECT = 1 << 3, /* a prepared statement that is going to last */
};

static unsigned risks_of(const struct request *request, const struct plan *plan)
{
    unsigned risks = plan->changes_lexing ? CHANGES_LEXING : 0;
    if (request->sql && !literal_is_portable(request->sql, strlen(request->sql)))
        risks |= DEPENDS_ON_LEXING;
    if (plan->outline.kinds & (KIND(SQL_RESET_ALL) | KIND(SQL_DISCARD_ALL)))
        risks |= CHANGES_DIALECT;
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_SETTING && dialect_includes(plan_string(plan, effect->name)))
            risks |= CHANGES_DIALECT;
        if (effect->kind == EFFECT_DEFINE && *effect->prepared->entry.key &&
            effect->prepared->dialect)
            risks |= DEPENDS_ON_DIALECT;
    }
    return risks;
}

/* The end of a transaction or a savepoint undoes what was set within it. */
static unsigned ending_risks_of(const struct connection *connection, const struct plan *plan)
{
    const struct session *session = &connection->session;
    if (!(plan->outline.kinds & (KINDS_ENDING | KIND(SQL_ROLLBACK_TO))) ||
        session->dialects.count <= 1)
        return 0;
    return session->is_lexing_in_flux && dialects_lex_differently(&session->dialects)
               ? CHANGES_DIALECT | CHANGES_LEXING
               : CHANGES_DIALECT;
}

bool parsing_may_misread(const struct connection *connection, const struct request *request,
                         const struct plan *plan, unsigned *risks)
{
    unsigned earlier = *risks, own = risks_of(request, plan);
    *risks |= own | ending_risks_of(connection, plan);
    return own & DEPENDS_ON_LEXING && earlier & CHANGES_LEXING;
}

void parsing_weigh(struct connection *connection, const struct request *request,
                   const struct plan *plan)
{
    struct session *session = &connection->session;
    unsigned *risks = &connection->pipeline.parsing;
    if (*risks & CHANGES_DIALECT && risks_of(request, plan) & DEPENDS_ON_DIALECT)
        session_hold(session, SQL_STATE_PREPARED);
    if (parsing_may_misread(connection, request, plan, risks))
        session_note_misread(session);
}

/* It may be prepared again even without a loss, so it is doubted only where that matters. */
bool parsing_is_unrepeatable(const struct prepared *unnamed, unsigned earlier_risks)
{
    if (!unnamed || !unnamed->dialect)
        return false;
    const char *sql = unnamed->definition->sql;
    return (earlier_risks & CHANGES_LEXING && !literal_is_portable(sql, strlen(sql))) ||
           (earlier_risks & CHANGES_DIALECT && text_may_hold_date(sql, unnamed->dialect->lexing));
}

void parsing_foresee(struct connection *connection, const struct request *request)
{
    struct run *run = &connection->batch.run;
    const struct plan *plan = &connection->batch.plan;
    if (!connection->pipeline.open)
        run->sent_risks = 0;
    if (plan->replaces_unnamed)
        run->spares_unnamed =
            parsing_is_unrepeatable(plan_prepared(plan, EFFECT_DEFINE), run->sent_risks);
    run->sent_risks |= risks_of(request, plan) | ending_risks_of(connection, plan);
}

bool parsing_must_spare_unnamed(const struct connection *connection)
{
    return !connection->batch.plan.replaces_unnamed &&
           (connection->batch.run.spares_unnamed ||
            (!connection_batch_defines_unnamed(connection) &&
             prepared_must_spare_unnamed(&connection->session.prepared)));
}
