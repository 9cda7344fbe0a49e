#include "engine/outlook.h"

#include "base/hot.h"
#include "engine/commit.h"
#include "engine/situation.h"
#include "monitor/hint.h"
#include "query/volatility.h"

#include <string.h>

/* The settings that turn a refusal into a heal, and risk nothing. */
enum remedy {
    REMEDY_EXACT = 1 << 0,
    REMEDY_REPLAY = 1 << 1,
    REMEDY_RESUME = 1 << 2,
    ALL_REMEDIES = REMEDY_EXACT | REMEDY_REPLAY | REMEDY_RESUME,
};

static const char *variable_of(enum remedy remedy)
{
    if (remedy == REMEDY_EXACT)
        return "PGHEAL_RETRY";
    return remedy == REMEDY_REPLAY ? "PGHEAL_TRANSACTIONS" : "PGHEAL_LISTEN";
}

static enum reason obstacle_of(const struct connection *connection, bool replays, bool resumes)
{
    enum reason reason = situation_obstacle(connection, (struct decision){.replays = replays});
    return reason == REASON_LISTEN && resumes
               ? session_obstacle(&connection->session, replays, true)
               : reason;
}

WARM enum reason outlook_session_obstacle(const struct connection *connection)
{
    enum reason reason = obstacle_of(connection, false, false);
    enum reason deeper = reason == REASON_LISTEN ? obstacle_of(connection, false, true) : reason;
    return deeper ? deeper : reason;
}

/* The catalog would say so at a heal, but for these the text is enough. */
static bool is_plainly_volatile(const struct plan *plan)
{
    static const char *const names[] = {"nextval", "setval", "pg_notify"};
    PLAN_EACH(effect, plan)
    {
        for (size_t i = 0; effect->kind == EFFECT_ROUTINE && i < sizeof names / sizeof *names;
             i++) {
            if (strcmp(effect->routine->entry.key, names[i]) == 0)
                return true;
        }
    }
    unsigned locks = SQL_STATE_LOCK | SQL_STATE_TRANSACTION_LOCK;
    return (plan->outline.acquires | plan->outline.releases) & locks ||
           plan->outline.traits & (SQL_IRREVOCABLE | SQL_LARGE_OBJECT);
}

bool outlook_rests_on_functions(const struct connection *connection)
{
    const struct plan *plan = &connection->batch.plan;
    return decision_class(&plan->outline) == CLASS_READ && plan_names_routine(plan);
}

static bool exact_could_resolve(const struct connection *connection, bool replays)
{
    const struct outline *outline = &connection->batch.plan.outline;
    /* A pipeline is held at its Sync. Only exact looks up whether a procedure commits. */
    bool is_too_early = !connection->batch.statement || (outline->first_kind == SQL_CALL &&
                                                         connection->policy->retry != RETRY_EXACT &&
                                                         !connection->session.transaction.in_block);
    return is_too_early ? !(outline->traits & SQL_IRREVOCABLE)
                        : commit_possible_hold(connection, replays) != HOLD_NONE;
}

/* Changes the situation to what it would have been, had the remedies been set from the start. */
static void suppose(const struct connection *connection, unsigned remedies,
                    struct situation *situation)
{
    const struct batch *batch = &connection->batch;
    if (remedies & REMEDY_EXACT)
        situation->retry = RETRY_EXACT;
    if (remedies & REMEDY_REPLAY && !situation->replay) {
        situation->replay = true;
        situation->resumable = situation->class == CLASS_READ ||
                               outline_is_single(&batch->plan.outline, SQL_COPIES_IN);
        if (situation->unreplayable == REASON_TRANSACTION_LOST)
            situation->unreplayable = REASON_NONE;
    }
    bool may_commit =
        situation->class == CLASS_COMMIT || situation->transaction == TRANSACTION_NONE;
    if (situation->sent && may_commit && situation->retry == RETRY_EXACT &&
        batch->run.commit != COMMIT_ABANDONED)
        situation->traceable |= exact_could_resolve(connection, situation->replay);
    situation->kept = batch->face == FACE_BLOCKING || batch->size <= REQUEST_COPY_LIMIT;
}

static enum reason foresee(const struct connection *connection, struct situation situation,
                           unsigned remedies)
{
    suppose(connection, remedies, &situation);
    struct decision decision = decide(&situation);
    enum reason obstacle = obstacle_of(connection, decision.replays, remedies & REMEDY_RESUME);
    if (obstacle || decision.reason)
        return obstacle ? obstacle : decision.reason;
    bool is_unprovable =
        decision.verdict == VERDICT_PROVE && is_plainly_volatile(&connection->batch.plan);
    return is_unprovable ? REASON_UNPROVEN_READ : REASON_NONE;
}

static struct outlook outlook_of(const struct connection *connection, struct situation situation)
{
    enum reason now = foresee(connection, situation, 0);
    if (!now)
        return (struct outlook){REASON_NONE, REASON_NONE};
    enum reason at_best = foresee(connection, situation, ALL_REMEDIES);
    if (!at_best)
        at_best = foresee(connection, situation, REMEDY_EXACT | REMEDY_REPLAY);
    return (struct outlook){at_best ? at_best : now, at_best};
}

struct outlook outlook_when_idle(struct connection *connection)
{
    return outlook_of(connection, situation_of(connection, false));
}

struct outlook outlook_in_flight(struct connection *connection)
{
    /* Judged as unsent, a request in a pipeline is read alone and not with all those before it. */
    struct situation situation = situation_of(connection, false);
    situation.sent = true;
    if (connection->pipeline.open > OPEN_READS && situation.class < CLASS_WRITE)
        situation.class = CLASS_WRITE;
    return outlook_of(connection, situation);
}

/* PGHEAL_STANDBY serves only a read outside a transaction. */
static const char *usual_hint(const struct connection *connection, enum reason reason)
{
    bool is_lone_read = connection->state != LINK_RESETTING &&
                        !connection->session.transaction.in_block &&
                        decision_class(&connection->batch.plan.outline) <= CLASS_READ &&
                        !(connection->batch.plan.outline.kinds & KINDS_CONTROL);
    return (is_lone_read ? hint_for : hint_without_standby)(reason, connection->policy);
}

struct explanation outlook_explain(struct connection *connection, enum reason reason)
{
    /* For a session that cannot come back, exact may not ask, and no copy is kept to resend. */
    enum reason obstacle = outlook_session_obstacle(connection);
    bool went_unasked =
        reason == REASON_OUTCOME_UNKNOWN && connection->batch.run.commit != COMMIT_SENT;
    if (obstacle && (went_unasked || reason == REASON_STATEMENT_TOO_LARGE))
        reason = obstacle;
    struct explanation as_given = {reason, usual_hint(connection, reason)};
    if (!reason_variable(reason) || connection->state == LINK_RESETTING)
        return as_given;
    struct situation situation = situation_of(connection, situation_is_sent(connection));
    enum reason foreseen = foresee(connection, situation, 0);
    if (situation.stop || !foreseen)
        return as_given; /* the search or the replay found it */

    enum reason at_best = foresee(connection, situation, ALL_REMEDIES);
    if (at_best)
        return (struct explanation){at_best, NULL};
    if (foreseen == REASON_LISTEN)
        return (struct explanation){foreseen, variable_of(REMEDY_RESUME)};
    /* The reason's own variable if that is enough, else one that is, else the first of several. */
    const char *enough = NULL;
    for (enum remedy remedy = REMEDY_EXACT; remedy <= REMEDY_RESUME; remedy <<= 1) {
        bool is_own = strcmp(variable_of(remedy), reason_variable(reason)) == 0;
        if (!foresee(connection, situation, remedy) && (is_own || !enough))
            enough = variable_of(remedy);
    }
    return enough ? (struct explanation){reason, enough} : as_given;
}
