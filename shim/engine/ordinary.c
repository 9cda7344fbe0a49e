#include "engine/ordinary.h"

#include "base/clock.h"
#include "base/hot.h"
#include "engine/flow.h"
#include "engine/patience.h"
#include "engine/record.h"
#include "engine/step.h"
#include "engine/wire.h"
#include "query/readback.h"
#include "session/plan_build.h"

static inline bool has_steps_for_any(const struct connection *connection)
{
    const struct policy *policy = connection->policy;
    return record_keeps_journal(policy) || policy->serialize || policy->conflict_retries ||
           monitor_wants_coverage() || connection->client.trace;
}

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

HOT bool ordinary_send(struct connection *connection, const struct request *request, enum face face)
{
    struct batch *batch = &connection->batch;
    if (UNLIKELY(has_steps_for_any(connection) || is_unsettled(connection) ||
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
    connection->commit_sent_at = now;
    connection->queue.newest_sent = statement;
    wire_send_at_once(connection, statement);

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
    return is_plain && !has_news ? outline->kinds : 0;
}

WARM static void finish_news(struct connection *connection, unsigned kind)
{
    unsigned kinds = kind ? connection->recorded_kinds | kind : 0;
    record_statement(connection, connection_status(connection));
    if (has_steps_behind(connection, clock_roughly_now())) {
        batch_enter_phase(&connection->batch, PHASE_FINAL);
        connection->batch.run.next_step = 1; /* behind record_step */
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
    if (kind != KIND(SQL_READ))
        history_note_request(history, &connection->batch.plan, connection->pq, statement->answer);
    history_note_ready(history, status, connection->commit_sent_at);
    queue->newest_sent = NULL;
    queue_discard(queue, connection->pq, command_take_first(&queue->answered));
    flow_end_batch(connection, now);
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
    statement->progress = (struct progress){.results = 1, .completed = 1};
    statement->answer = result;
    run->ordinal = 1;
    results_add(&connection->results, result);
    return true;
}
