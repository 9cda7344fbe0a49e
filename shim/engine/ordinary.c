#include "engine/ordinary.h"

#include "base/clock.h"
#include "base/hot.h"
#include "engine/flow.h"
#include "engine/patience.h"
#include "engine/record.h"
#include "engine/step.h"
#include "engine/wire.h"
#include "query/first_time.h"
#include "query/readback.h"
#include "query/volatility.h"
#include "session/plan_build.h"

static inline bool is_unsettled(const struct connection *connection)
{
    return connection_is_busy(connection) || connection->results.owes_null ||
           connection->pipeline.mode || connection->client.notices.length ||
           connection->state != LINK_UP || connection->recovery.phase ||
           connection->loss.stage != LOSS_UNANNOUNCED || connection_is_inherited(connection) ||
           !connection->backend.identity.known || connection->standby_until ||
           connection->wants_primary || connection->owes_replay || connection->is_dialect_stale ||
           connection->message || connection->monitored.has_open_heal;
}

static inline bool may_need_preparing(const struct connection *connection,
                                      const struct request *request)
{
    const struct prepared_set *set = &connection->session.prepared;
    if (request->kind == REQUEST_PREPARE ||
        connection->session.transaction.snapshot == SNAPSHOT_IN_DOUBT ||
        (request_uses_unnamed(request) &&
         (connection->unnamed || (set->unnamed && prepared_is_absent(set, set->unnamed)))))
        return true;
    if (LIKELY(set->backend == 1) || !set->named.count)
        return false;
    /* Since a heal. Any text may hold an EXECUTE. */
    const struct prepared *prepared =
        request->kind == REQUEST_EXECUTE ? prepared_find(set, request->name) : NULL;
    return !prepared || !prepared->outlined || prepared_is_absent(set, prepared);
}

static inline bool may_need_ping(const struct connection *connection, int64_t now)
{
    int64_t limit = connection->policy->ping_after;
    return (limit != POLICY_OFF && now - connection->ready_at >= limit * 1000) ||
           connection->pq->PQstatus(connection->live) != CONNECTION_OK ||
           connection_has_news(connection, now);
}

static inline bool has_leading_steps(const struct policy *policy)
{
    return record_keeps_journal(policy) || policy->serialize || policy->conflict_retries;
}

/* Under such a policy the statement has to be read first. Returns whether it can go as it is. */
WARM static bool plan_ahead(struct connection *connection, struct command *statement)
{
    const struct session *session = &connection->session;
    struct plan *plan = &connection->batch.plan;
    plan_build(plan, &connection->session, connection->live, statement->request);
    bool is_harmless = plan->outline.kinds == KIND(SQL_BEGIN) ||
                       (plan->outline.kinds == KIND(SQL_READ) && !plan_names_routine(plan));
    if (is_harmless && plan->outline.statements == 1 && !plan->outline.traits &&
        !connection->policy->serialize && !session->journal.owes_discard &&
        !first_time_applies(session)) {
        record_sending(connection, statement);
        return true;
    }
    connection->recorded_kinds = 0;
    command_append(&connection->queue.waiting, statement);
    batch_enter_phase(&connection->batch, PHASE_LEADING);
    return false;
}

HOT bool ordinary_send(struct connection *connection, const struct request *request, enum face face)
{
    struct batch *batch = &connection->batch;
    if (UNLIKELY(monitor_wants_coverage() || connection->client.trace || is_unsettled(connection) ||
                 readback_is_due(&connection->session) ||
                 !request_is_valid(connection->pq, request) ||
                 may_need_preparing(connection, request)))
        return false;
    size_t size = request_size(request);
    int64_t now = history_now();
    if (UNLIKELY(size > LARGE_REQUEST || may_need_ping(connection, now)))
        return false;

    flow_note_start(connection);
    struct command *statement = flow_add_statement(connection, request, face);
    batch->size = size;
    bool is_planned = has_leading_steps(connection->policy);
    if (UNLIKELY(is_planned) && !plan_ahead(connection, statement))
        return true;
    connection->commit_sent_at = now;
    connection->queue.newest_sent = statement;
    wire_send_at_once(connection, statement);

    if (LIKELY(!is_planned))
        plan_build(&batch->plan, &connection->session, connection->live, request);
    if (batch->plan.replaces_unnamed)
        connection->unnamed = UNNAMED_PROGRAMS;
    batch_enter_phase(batch, PHASE_RUNNING);
    batch->run.is_ordinary = batch->plan.outline.statements == 1 && !statement->is_rejected &&
                             !(batch->plan.outline.kinds & KIND(SQL_PREPARE));
    patience_choose_for_statement(connection);
    return true;
}

static inline bool has_steps_behind(const struct connection *connection, int64_t now)
{
    return readback_is_due(&connection->session) ||
           (!connection->session.transaction.in_block &&
            identity_is_due(&connection->backend.identity, now));
}

/* The kind of a plain read or write whose names are on record, or else 0. Once the session has
 * taken in one of those, more of that kind change nothing but its history. */
static inline unsigned repeatable_kind(const struct connection *connection)
{
    const struct plan *plan = &connection->batch.plan;
    const struct outline *outline = &plan->outline;
    bool is_plain = outline->kinds == KIND(SQL_READ)
                        ? !outline->traits
                        : outline->kinds == KIND(SQL_WRITE) && outline->traits == SQL_PLAIN_WRITE;
    bool has_news = !plan->skips_names | !!plan->outlines |
                    !!(plan->effect_kinds & ~(1U << EFFECT_USE)) |
                    (plan->replaces_unnamed & !!connection->session.prepared.unnamed);
    if (UNLIKELY(record_keeps_journal(connection->policy)))
        has_news |=
            connection->session.transaction.in_block || connection->session.cursors.by_name.count;
    return is_plain && !has_news ? outline->kinds : 0;
}

WARM static void finish_news(struct connection *connection, unsigned kind)
{
    const struct outline *outline = &connection->batch.plan.outline;
    bool is_control = !(outline->kinds & ~(KIND(SQL_BEGIN) | KIND(SQL_COMMIT)));
    unsigned kinds = kind || (outline->kinds && is_control) ? connection->recorded_kinds | kind : 0;
    record_statement(connection, connection_status(connection));
    if (has_steps_behind(connection, clock_roughly_now())) {
        batch_enter_phase(&connection->batch, PHASE_FINAL);
        return;
    }
    flow_end(connection);
    connection->recorded_kinds = kinds;
}

static inline void finish(struct connection *connection, struct command *statement)
{
    struct queue *queue = &connection->queue;
    struct history *history = &connection->backend.identity.history;
    unsigned kind = repeatable_kind(connection);
    int64_t now = clock_roughly_now();
    PGTransactionStatusType status = connection_status(connection);
    PGTransactionStatusType expected =
        connection->session.transaction.in_block ? PQTRANS_INTRANS : PQTRANS_IDLE;
    command_append(&queue->answered, command_take_first(&queue->sent));
    if (UNLIKELY(!(kind & connection->recorded_kinds) || status != expected ||
                 has_steps_behind(connection, now))) {
        finish_news(connection, kind);
        return;
    }
    int64_t ready_at = history_now();
    session_apply_repeat(&connection->session);
    if (kind != KIND(SQL_READ))
        history_note_request(history, &connection->batch.plan, connection->pq, statement->answer);
    history_note_ready(history, status, connection->commit_sent_at, ready_at);
    queue->newest_sent = NULL;
    queue_discard(queue, connection->pq, command_take_first(&queue->answered));
    flow_end_batch(connection, now, ready_at);
    patience_choose_for_idling(connection);
}

HOT bool ordinary_take(struct connection *connection, PGresult *result)
{
    struct run *run = &connection->batch.run;
    struct command *statement = connection->batch.statement;
    if (!result && LIKELY(statement->answer)) {
        run->is_ordinary = false;
        finish(connection, statement);
        return true;
    }
    ExecStatusType status = connection->pq->PQresultStatus(result);
    run->is_ordinary =
        !statement->answer && (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK);
    if (UNLIKELY(!run->is_ordinary))
        return false;
    if (UNLIKELY(statement->observation))
        observation_take(statement->observation, connection->pq, &connection->batch.plan, result);
    statement->progress = (struct progress){.results = 1, .completed = 1};
    statement->answer = result;
    run->ordinal = 1;
    results_add(&connection->results, result);
    return true;
}
