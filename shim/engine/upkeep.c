/* The steps that keep pgheal's knowledge of a healthy connection up to date. */
#include "base/clock.h"
#include "engine/loss.h"
#include "engine/record.h"
#include "engine/refusal.h"
#include "engine/situation.h"
#include "engine/steps.h"
#include "query/readback.h"
#include "query/volatility.h"
#include "session/result.h"

static bool may_ask(const struct connection *connection)
{
    const struct session *session = &connection->session;
    return !session->transaction.in_block && !step_must_not_defer(&connection->batch) &&
           !session->given_up && !prepared_must_spare_unnamed(&session->prepared);
}

static enum step_outcome start_identity(struct connection *connection)
{
    struct buffer sql = {0};
    if (!record_wants_identity(connection) || !may_ask(connection))
        return STEP_PASSED;
    identity_ask(&connection->backend.identity, &sql);
    return step_send_buffer(connection, &sql);
}

static void finish_identity(struct connection *connection, struct command *command)
{
    connection->batch.run.next_step += !record_identity(connection, command->answer);
}

const struct step identity_step = {start_identity, NULL, finish_identity, .repeats = true};

static enum step_outcome start_readback(struct connection *connection)
{
    struct buffer sql = {0};
    if (!readback_is_due(&connection->session) || !may_ask(connection))
        return STEP_PASSED;
    readback_ask(&connection->session, &sql);
    return step_send_buffer(connection, &sql);
}

static void finish_readback(struct connection *connection, struct command *command)
{
    readback_take(&connection->session, command->answer);
    record_locks(connection);
    connection->is_dialect_stale = true;
}

const struct step readback_step = {start_readback, NULL, finish_readback, .repeats = true};

static bool is_risky_after_idling(struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    int64_t limit = connection->policy->ping_after;
    if (limit == POLICY_OFF || clock_roughly_now() - connection->backend.answered_at < limit ||
        step_must_not_defer(batch))
        return false;
    /* A pipeline's later requests are not known yet. */
    if (!batch->statement || batch->statement->kind != COMMAND_STATEMENT)
        return true;
    return !situation_would_heal(connection, true) ||
           (decision_class(&batch->plan.outline) == CLASS_READ && plan_names_routine(&batch->plan));
}

/* A transaction that is aborted, or gets to be, would not prepare the unnamed statement again.
 * Under settings that have changed since, it takes four round trips. */
static bool would_lose_unnamed(struct connection *connection)
{
    struct session *session = &connection->session;
    const struct prepared *unnamed = session->prepared.unnamed;
    const struct request *request = step_subject(connection)->request;
    if (!unnamed || !request || request->kind <= REQUEST_PARAMS)
        return false;
    return session->transaction.aborted || prepared_must_spare_unnamed(&session->prepared) ||
           (session->transaction.in_block && !prepared_is_absent(&session->prepared, unnamed) &&
            !connection_is_readable(connection)) ||
           (unnamed->dialect &&
            unnamed->dialect != dialect_of(&session->dialects, connection->pq, connection->live));
}

/* Unread input is most likely a goodbye. Drawn out by a query, it comes as the very result that the
 * program is owed if the heal fails. Any query would commit an implicit transaction. */
static enum step_outcome start_ping(struct connection *connection)
{
    if (connection->batch.run.is_checked || connection->session.transaction.is_implicit ||
        (!connection_has_news(connection, history_now()) && !is_risky_after_idling(connection)) ||
        would_lose_unnamed(connection) || !situation_would_heal(connection, false))
        return STEP_PASSED;
    connection_set_patience(connection, PATIENCE_FOR_PING);
    return step_send_text(connection, "");
}

static void finish_ping(struct connection *connection, struct command *command)
{
    connection_set_patience(connection, PATIENCE_SHORT);
    if (!connection->session.transaction.in_block)
        return;
    /* An error has aborted it. A pipeline would go on, and its COMMIT would quietly roll back. */
    if (connection->batch.statement)
        step_pass_on_error(connection, command);
    else if (result_is_error(connection->pq, command->answer))
        refuse(connection, REASON_TRANSACTION_LOST);
}

const struct step ping_step = {start_ping, NULL, finish_ping, .has_programs_notices = true};

/* The restore leaves a query of pgheal's as the unnamed statement. Any simple query drops that. */
static enum step_outcome start_drop_unnamed(struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    const struct request *request = step_subject(connection)->request;
    return connection->unnamed == UNNAMED_OURS && !connection->session.transaction.is_implicit &&
                   (request_uses_unnamed(request) || (!batch->statement && batch->run.is_checked))
               ? step_send_text(connection, "")
               : STEP_PASSED;
}

const struct step drop_unnamed_step = {.start = start_drop_unnamed};

/* On a standby for want of a primary, only a proven read stays. */
static enum step_outcome start_standby(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (!connection->standby_until || (batch->heals && !batch->needs_primary))
        return STEP_PASSED;
    if (situation_accepts_standby(connection) &&
        (batch->run.is_looking_up || clock_now() < connection->standby_until)) {
        if (!batch->run.is_looking_up) {
            catalog_lookup_start(&batch->lookup, LOOKUP_PROOF, &connection->session);
            catalog_lookup_add_request(&batch->lookup, connection->live, batch->statement->request,
                                       &batch->plan);
        }
        batch->run.is_looking_up = true;
        if (step_continue_lookup(connection) == STEP_SENT)
            return STEP_SENT;
        batch->run.is_looking_up = false;
        catalog_lookup_free(&batch->lookup);
        if (!batch->lookup.is_stopped)
            return STEP_PASSED;
    }
    loss_collect(connection, NULL);
    return STEP_DIVERTED;
}

const struct step standby_step = {start_standby, NULL, step_take_lookup, .repeats = true};

/* pgheal has read the last answer within a send or a flush. The program may now wait for input
 * before it asks for results, so some has to come. */
static enum step_outcome start_wakeup(struct connection *connection)
{
    return connection->pace == PACE_FLUSH && !connection->queue.waiting.first
               ? step_send_text(connection, "")
               : STEP_PASSED;
}

const struct step wakeup_step = {.start = start_wakeup};
