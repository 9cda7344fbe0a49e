#include "engine/prepare.h"

#include "engine/describe.h"
#include "engine/refusal.h"
#include "engine/steps.h"
#include "engine/wire.h"
#include "session/literal.h"
#include "session/result.h"

#include <string.h>

/* Any other query would destroy the unnamed statement that was just prepared, so the settings are
 * changed back by a statement of this name, which deallocates itself. */
#define WAY_BACK "pgheal_settings"

enum {
    LISTED_FRAMING = 32 /* bytes of protocol around one statement of a listing, roughly */
};

static bool is_named(const struct prepared *prepared)
{
    return *prepared->entry.key;
}

/* These read no value as they are parsed. They take no snapshot, as a change of dialect would. */
static bool parses_alike_in_any_dialect(const char *sql)
{
    struct sql_lexer lexer = {.at = sql, .end = sql + strlen(sql)};
    struct sql_token first = sql_next_token(&lexer);
    return (sql_is_word(first, "set") || sql_is_word(first, "notify")) &&
           literal_is_portable(sql, strlen(sql));
}

/* In the middle of a pipeline's batch, only the server knows the present settings. */
static bool may_have_other_dialect(struct connection *connection, const struct prepared *prepared)
{
    return prepared->dialect && !parses_alike_in_any_dialect(prepared->definition->sql) &&
           (connection->pipeline.parsing ||
            prepared->dialect !=
                dialect_of(&connection->session.dialects, connection->pq, connection->live));
}

static enum step_outcome send_settings(struct connection *connection)
{
    const struct preparing *preparing = &connection->batch.run.preparing;
    bool is_local = connection_status(connection) != PQTRANS_IDLE || wire_is_pipelined(connection);
    struct buffer sql = {0};
    struct request request = {.kind = REQUEST_QUERY};
    if (preparing->stage == PREPARING_SETTINGS) {
        dialect_add_visit(&sql, preparing->prepared->dialect, is_local);
    } else if (preparing->stage == PREPARING_WAY_BACK) {
        request = (struct request){REQUEST_PREPARE, .name = WAY_BACK};
        buffer_add(&sql, "DO $$BEGIN PERFORM ");
        dialect_add_return(&sql, connection->pq, preparing->settings, is_local);
        buffer_add(&sql, "; DEALLOCATE " WAY_BACK "; END$$");
    } else if (is_named(preparing->prepared)) {
        buffer_add(&sql, "SELECT ");
        dialect_add_return(&sql, connection->pq, preparing->settings, is_local);
    } else {
        return step_send(connection, &(struct request){REQUEST_EXECUTE, .name = WAY_BACK});
    }
    request.sql = buffer_text(&sql);
    enum step_outcome outcome = sql.failed ? STEP_DIVERTED : step_send(connection, &request);
    if (sql.failed) /* rather than go on under the wrong settings */
        refuse(connection, REASON_OUT_OF_MEMORY);
    buffer_free(&sql);
    return outcome;
}

static struct request typed_definition(const struct prepared *prepared)
{
    struct request request = *prepared->definition;
    if (request.kind == REQUEST_PREPARE && prepared->types) {
        request.count = prepared->type_count;
        request.types = prepared->types;
    }
    return request;
}

static enum step_outcome send_definition(struct connection *connection)
{
    const struct preparing *preparing = &connection->batch.run.preparing;
    /* Should it be run after all, it fails. */
    struct request request = {REQUEST_PREPARE, .name = preparing->prepared->entry.key,
                              .sql = "SELECT pg_catalog.int4div(1, 0)"};
    if (!preparing->is_placeholder)
        request = typed_definition(preparing->prepared);
    return step_send(connection, &request);
}

enum step_outcome prepare_continue(struct connection *connection, struct prepared *absent,
                                   bool is_placeholder)
{
    struct preparing *preparing = &connection->batch.run.preparing;
    if (!preparing->stage && !absent)
        return STEP_PASSED;
    if (!preparing->stage) {
        preparing->prepared = absent;
        preparing->is_placeholder = is_placeholder || !absent->definition;
        bool visits = !preparing->is_placeholder && may_have_other_dialect(connection, absent);
        if (!preparing->is_placeholder &&
            prepared_may_be_redated(&connection->session.prepared, absent, visits)) {
            refuse(connection, REASON_UNKNOWN_PREPARED);
            return STEP_DIVERTED;
        }
        preparing->stage = visits ? PREPARING_SETTINGS : PREPARING_STATEMENT;
    }
    if (preparing->stage == PREPARING_STATEMENT)
        return send_definition(connection);
    if (preparing->stage == PREPARING_DESCRIPTION)
        return step_send(connection, &(struct request){REQUEST_DESCRIBE,
                                                       .name = preparing->prepared->entry.key});
    return send_settings(connection);
}

static enum preparing_stage stage_after(const struct connection *connection, bool failed)
{
    const struct preparing *preparing = &connection->batch.run.preparing;
    if (preparing->stage == PREPARING_SETTINGS && !failed)
        return PREPARING_STATEMENT;
    if (preparing->stage == PREPARING_STATEMENT && !failed && !preparing->is_placeholder &&
        preparing->prepared->types)
        return PREPARING_DESCRIPTION;
    /* An error in a transaction has undone the change of settings. */
    bool is_undone =
        failed && (connection_status(connection) != PQTRANS_IDLE || wire_is_pipelined(connection));
    if (!preparing->settings || preparing->stage == PREPARING_SETTINGS_BACK || is_undone)
        return PREPARING_NOTHING;
    return is_named(preparing->prepared) || preparing->stage == PREPARING_WAY_BACK
               ? PREPARING_SETTINGS_BACK
               : PREPARING_WAY_BACK;
}

enum prepare_outcome prepare_finish(struct connection *connection, struct command *command)
{
    const struct libpq *pq = connection->pq;
    struct preparing *preparing = &connection->batch.run.preparing;
    enum preparing_stage stage = preparing->stage;
    bool failed = result_is_error(pq, command->answer);
    if (stage == PREPARING_STATEMENT && !failed)
        prepared_mark_present(&connection->session.prepared, preparing->prepared);
    if (stage == PREPARING_DESCRIPTION &&
        (failed || !describe_take(connection, preparing->prepared, command->answer)))
        return PREPARE_DIFFERS;
    if (stage >= PREPARING_WAY_BACK && failed &&
        (!is_named(preparing->prepared) || connection_status(connection) == PQTRANS_IDLE))
        return PREPARE_DIFFERS;
    preparing->stage = stage_after(connection, failed);
    if (failed || stage == PREPARING_SETTINGS) {
        result_keep_telling(pq, failed ? &preparing->error : &preparing->settings, command->answer);
        command->answer = NULL;
    }
    if (preparing->stage)
        return PREPARE_GOES_ON;
    pq->PQclear(preparing->settings);
    preparing->settings = NULL;
    if (!preparing->error)
        return PREPARE_GOES_ON;
    pq->PQclear(command->answer);
    command->answer = preparing->error;
    preparing->error = NULL;
    return PREPARE_FAILED;
}

/* They are taken from the end, so that an EXECUTE finds the statement that it names. The unnamed
 * one comes last, since preparing another may destroy it. */
static struct prepared *next_absent(struct connection *connection)
{
    const struct plan *plan = &connection->batch.plan;
    const struct prepared_set *set = &connection->session.prepared;
    size_t *done = &connection->batch.run.preparing.next_use;
    for (size_t count = BUFFER_COUNT(&plan->effects, struct effect); *done < count; ++*done) {
        const struct effect *effect =
            BUFFER_ITEMS(&plan->effects, struct effect) + count - 1 - *done;
        if (effect->kind == EFFECT_USE && is_named(effect->prepared) &&
            prepared_is_absent(set, effect->prepared))
            return effect->prepared;
    }
    return plan_first_absent(plan, set);
}

static void finish_listed(struct connection *connection, struct command *command)
{
    if (result_is_error(connection->pq, command->answer) ||
        (command->prepared && !describe_take(connection, command->prepared, command->answer)))
        refuse(connection, REASON_UNKNOWN_PREPARED);
}

/* Of all that is sent for it: its definition, the question about its types, and a Sync. */
static size_t listed_size(const struct prepared *prepared)
{
    return request_size(prepared->definition) + strlen(prepared->entry.key) + LISTED_FRAMING;
}

/* A listing needs every statement, and is refused if one fails. So many can share a round trip.
 * A server that waits for a lock reads no more, so they must fit in its window. */
static bool can_go_with_others(struct connection *connection, const struct prepared *absent,
                               size_t size_of_others)
{
    const struct batch *batch = &connection->batch;
    return batch->plan.outline.traits & SQL_READS_PREPARED && batch->statement &&
           connection->pq->PQenterPipelineMode && !connection->client.trace && absent &&
           is_named(absent) && absent->definition && !absent->is_unrepeatable &&
           size_of_others + listed_size(absent) <= LARGE_REQUEST &&
           !may_have_other_dialect(connection, absent) &&
           !prepared_may_be_redated(&connection->session.prepared, absent, false);
}

/* Each has a Sync of its own. Locks kept on earlier tables could deadlock another client. */
static enum step_outcome send_listed(struct connection *connection, struct prepared *absent)
{
    static const struct step listed_step = {.finish = finish_listed};
    const struct command *sync = NULL;
    connection->batch.run.is_pipelined = true;
    for (size_t size = 0; can_go_with_others(connection, absent, size);
         absent = next_absent(connection)) {
        struct request definition = typed_definition(absent);
        struct request question = {REQUEST_DESCRIBE, .name = absent->entry.key};
        size += listed_size(absent);
        prepared_mark_present(&connection->session.prepared, absent);
        step_send_along(connection, &listed_step, &definition);
        struct command *command =
            absent->types ? step_send_along(connection, &listed_step, &question) : NULL;
        if (command)
            command->prepared = prepared_retain(absent);
        sync = step_send_sync(connection);
    }
    return step_await(connection, sync);
}

/* The server describes an EXECUTE by what it named when it was parsed. A named one is compared
 * with its first description. */
static bool may_be_described_otherwise(struct connection *connection, const struct prepared *absent)
{
    return !is_named(absent) && step_subject(connection)->request_kind == REQUEST_DESCRIBE &&
           prepared_may_have_other_target(&connection->session.prepared, absent);
}

static enum reason obstacle_to_preparing(struct connection *connection,
                                         const struct prepared *absent)
{
    if (!absent)
        return REASON_NONE;
    if (!absent->definition)
        return REASON_STATEMENT_TOO_LARGE;
    return absent->is_unrepeatable || may_be_described_otherwise(connection, absent)
               ? REASON_UNKNOWN_PREPARED
               : REASON_NONE;
}

/* Parsing may take a snapshot that the request itself would not, and so fix the isolation level. */
static enum reason weigh_snapshot(struct connection *connection, const struct prepared *absent)
{
    const struct outline *outline = &connection->batch.plan.outline;
    struct transaction *transaction = &connection->session.transaction;
    bool may_be_early = absent && transaction->snapshot != SNAPSHOT_TAKEN;
    if (plan_sets_characteristics(&connection->batch.plan)) {
        if (transaction->snapshot == SNAPSHOT_IN_DOUBT)
            return REASON_TRANSACTION_LOST;
        return may_be_early && outline->statements > 1 && transaction->in_block
                   ? REASON_UNKNOWN_PREPARED
                   : REASON_NONE;
    }
    if (may_be_early && (is_named(absent) || may_have_other_dialect(connection, absent)) &&
        !(outline->kinds & KINDS_WORKING))
        transaction->snapshot = SNAPSHOT_IN_DOUBT;
    return REASON_NONE;
}

static enum step_outcome start_prepare(struct connection *connection)
{
    const struct outline *outline = &connection->batch.plan.outline;
    const struct preparing *preparing = &connection->batch.run.preparing;
    /* A plan that was made behind unanswered requests may name a statement that they replace. */
    bool is_plan_sure = connection->batch.statement || !connection->queue.newest_sent;
    struct prepared *absent = preparing->stage || !is_plan_sure ? NULL : next_absent(connection);
    enum reason reason = obstacle_to_preparing(connection, absent);
    if (reason || (reason = weigh_snapshot(connection, absent))) {
        refuse(connection, reason);
        return STEP_DIVERTED;
    }
    if (can_go_with_others(connection, absent, 0))
        return send_listed(connection, absent);
    return prepare_continue(connection, absent,
                            step_subject(connection)->request_kind != REQUEST_EXECUTE &&
                                outline->kinds == KIND(SQL_DEALLOCATE) &&
                                !(outline->traits & SQL_RUNS_PREPARED));
}

/* An aborted transaction prepares nothing, but it finds syntax errors, describes a statement that
 * returns no rows, and counts the values for any. One that pgheal displaced is no reason to end a
 * healthy connection. */
static bool would_pass_abort(const struct connection *connection, const PGresult *error)
{
    const struct request *request = step_subject(connection)->request;
    const struct prepared *prepared = connection->batch.run.preparing.prepared;
    const struct prepared *executed = plan_prepared(&connection->batch.plan, EFFECT_USE);
    if (!request || !prepared->backend || !result_has_sqlstate(connection->pq, error, "25P02"))
        return false;
    return request->kind == REQUEST_DESCRIBE || request->kind == REQUEST_PREPARE ||
           (request->kind == REQUEST_EXECUTE &&
            prepared_may_take_other_count(executed, request->count));
}

/* What made it fail now would have made its use fail on the old backend. That is not so for a mere
 * listing, nor in a string, where an earlier statement might have removed the cause. */
static void finish_prepare(struct connection *connection, struct command *command)
{
    const struct outline *outline = &connection->batch.plan.outline;
    enum prepare_outcome outcome = prepare_finish(connection, command);
    if (outcome == PREPARE_GOES_ON)
        return;
    if (outcome == PREPARE_DIFFERS || outline->statements > 1 ||
        (outline->traits & SQL_READS_PREPARED &&
         is_named(connection->batch.run.preparing.prepared)) ||
        would_pass_abort(connection, command->answer))
        refuse(connection, REASON_UNKNOWN_PREPARED);
    else
        step_pass_on_error(connection, command);
}

const struct step prepare_step = {start_prepare, NULL, finish_prepare, .repeats = true};

/* Within a pipeline's batch the Parse would take a snapshot, which a Describe does not. */
static enum step_outcome start_early_prepare(struct connection *connection)
{
    const struct request *request = step_subject(connection)->request;
    return !connection->batch.statement && request_uses_unnamed(request) &&
                   request->kind == REQUEST_DESCRIBE && !connection->pipeline.own_error
               ? start_prepare(connection)
               : STEP_PASSED;
}

const struct step early_prepare_step = {start_early_prepare, NULL, finish_prepare, .repeats = true};
