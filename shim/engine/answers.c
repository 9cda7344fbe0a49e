#include "engine/answers.h"

#include "base/assert.h"
#include "base/digest.h"
#include "base/hot.h"
#include "engine/commit.h"
#include "engine/flow.h"
#include "engine/patience.h"
#include "engine/record.h"
#include "engine/recovery.h"
#include "engine/refusal.h"
#include "engine/report.h"
#include "engine/rider.h"
#include "engine/text.h"
#include "engine/wire.h"
#include "session/result.h"

enum {
    MOST_HELD_FOR_A_RETRY = 28,
    MOST_HELD_FOR_A_COMMIT = 10000,
};

bool answers_hide_next(const struct batch *batch)
{
    const struct run *run = &batch->run;
    return rider_answers_next(batch) ||
           (run->next_hidden < BUFFER_COUNT(&batch->hidden, unsigned) &&
            BUFFER_ITEMS(&batch->hidden, unsigned)[run->next_hidden] == run->ordinal);
}

static void note_rows_seen(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (batch->seen != SEEN_TAGS)
        return;
    batch->seen = connection->policy->replay_transactions ? SEEN_DIGESTED_ROWS : SEEN_ROWS;
    patience_choose_for_stream(connection);
    if (monitor_wants_coverage())
        report_streaming(connection);
}

/* Releases results of a statement that is not over. A second run will have to repeat them. */
static void hand_over(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct batch *batch = &connection->batch;
    struct results *results = &connection->results;
    commit_let_go(connection);
    for (; results->released < results->count; results->released++) {
        PGresult *result = *results_slot(results, results->released);
        if (pq->PQresultStatus(result) != PGRES_COMMAND_OK)
            note_rows_seen(connection);
        if (batch->seen != SEEN_ROWS)
            batch->handed.digest = result_digest(pq, result, batch->handed.digest);
        batch->run.repeated.count = ++batch->handed.count;
    }
}

static void refuse_difference(struct connection *connection)
{
    refuse(connection, connection->batch.seen ? REASON_STREAM_DIFFERS : REASON_MID_STREAM);
}

/* Returns false after a refusal. */
static bool count_repeated(struct connection *connection, uint64_t digest)
{
    struct batch *batch = &connection->batch;
    batch->run.repeated.digest = digest;
    if (++batch->run.repeated.count < batch->handed.count || digest == batch->handed.digest)
        return true;
    refuse_difference(connection);
    return false;
}

static void feed_copy_again(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    struct observation *input = batch->copy_input;
    wire_send_copy(connection, &input->copied, batch->has_copy_ended);
    if (batch->has_copy_ended)
        batch->run.copy = COPY_NONE;
    if (command->observation) {
        struct copied fresh = command->observation->copied;
        command->observation->copied = input->copied;
        input->copied = fresh;
    }
    command_free_observation(input);
    batch->copy_input = NULL;
}

/* The program has this one from an earlier run. */
static void skip_repeated(struct connection *connection, struct command *command, PGresult *result)
{
    const struct libpq *pq = connection->pq;
    struct batch *batch = &connection->batch;
    bool failed = result_is_error(pq, result);
    uint64_t digest = result_digest(pq, result, batch->run.repeated.digest);
    pq->PQclear(result);
    if (failed)
        refuse_difference(connection);
    else if (count_repeated(connection, digest) && batch->copy_input && batch->run.copy)
        feed_copy_again(connection, command);
}

bool answers_take_copy_row(struct connection *connection, const char *row, size_t size)
{
    struct batch *batch = &connection->batch;
    struct observation *observation = connection->queue.sent.first->observation;
    if (observation)
        observation_take_copy_row(observation, row, size);
    if (answers_are_repeating(batch)) {
        count_repeated(connection, digest_bytes(batch->run.repeated.digest, row, size));
        return false;
    }
    if (batch->seen == SEEN_DIGESTED_ROWS)
        batch->handed.digest = digest_bytes(batch->handed.digest, row, size);
    batch->run.repeated.count = ++batch->handed.count;
    return true;
}

static bool should_hold(const struct connection *connection, const struct command *command,
                        bool is_final)
{
    const struct batch *batch = &connection->batch;
    unsigned count = connection->results.count;
    if (batch->run.copy)
        return false;
    if (batch->face == FACE_BLOCKING ||
        (is_final &&
         (!batch->statement || command->progress.completed >= batch->plan.outline.statements)))
        return true;
    /* A program that dwelt on them would let the server end the held transaction. */
    if (batch->statement && batch->run.commit == COMMIT_HELD && batch->run.is_bounded)
        return count < MOST_HELD_FOR_A_COMMIT && !batch->seen;
    return is_final && connection->policy->conflict_retries && count < MOST_HELD_FOR_A_RETRY;
}

static void take_visible(struct connection *connection, struct command *command, PGresult *result,
                         bool is_final)
{
    struct results *results = &connection->results;
    if (connection->batch.face == FACE_BLOCKING && results->count)
        results_drop_held(results, connection->pq);
    bool holds = should_hold(connection, command, is_final);
    if (!holds && !connection->batch.statement)
        flow_release(connection);
    results_add(results, result);
    command->answer = is_final ? result : NULL;
    if (!holds)
        hand_over(connection);
}

static void take_error(struct connection *connection, struct command *command, PGresult *error,
                       bool is_hidden)
{
    struct batch *batch = &connection->batch;
    struct run *run = &batch->run;
    if (is_hidden && run->hold &&
        command->progress.completed + (run->hold == HOLD_SPLIT) == batch->plan.outline.statements) {
        if (run->next_hidden == BUFFER_COUNT(&batch->hidden, unsigned))
            connection->backend.identity.can_probe = result_is_cancellation(connection->pq, error);
        /* The result of a statement that is not going to commit gives way to the error. */
        if (run->hold != HOLD_SPLIT)
            connection->pq->PQclear(results_take_last_held(&connection->results));
    }
    command->progress.failed = true;
    command->answer = error;
    run->failed |= batch->statement || run->guard;
    results_add(&connection->results, error);
}

static void observe(struct connection *connection, struct command *command, PGresult *result)
{
    const struct plan *plan = &connection->batch.plan;
    /* Results are held only outside a block, where no journal is kept. */
    if (!connection->batch.statement && (connection->queue.answered.first || !command->request))
        return;
    if (!connection->batch.statement)
        plan = record_plan_of(connection, command);
    observation_take(command->observation, connection->pq, plan, result);
}

/* Returns the result that the program is to get. */
static PGresult *blame_own_command(struct connection *connection, struct command *command,
                                   PGresult *result, bool was_skipped)
{
    PGresult *error = connection->pipeline.own_error;
    command->progress.skipped = was_skipped && !error;
    if (!error)
        return result;
    connection->pipeline.own_error = NULL;
    command->loses_unnamed |= was_skipped; /* the server never saw its Parse */
    bool replaces = was_skipped || result_is_error(connection->pq, result);
    connection->pq->PQclear(replaces ? result : error);
    return replaces ? error : result;
}

static void take_for_sync(struct connection *connection, struct command *sync, PGresult *result)
{
    if ((int)connection->pq->PQresultStatus(result) == RESULT_PIPELINE_SYNC) {
        connection->batch.run.sync = result;
        return;
    }
    take_error(connection, sync, result, false);
    results_add(&connection->results, NULL);
}

/* Whether a statement of a replayed transaction has said something else than in its first run. */
static bool has_other_notices(const struct connection *connection, const struct command *command)
{
    const struct batch *batch = &connection->batch;
    if (batch->run.repeated.notice_digest == batch->handed.notice_digest || batch->conflict.stage ||
        !connection->session.transaction.in_block)
        return false;
    return batch->statement ? command->progress.completed == batch->plan.outline.statements &&
                                  !(batch->plan.outline.kinds & KINDS_ENDING)
                            : command->progress.completed && !command->has_control;
}

static enum copy_direction direction_of(int status)
{
    if (status == PGRES_COPY_IN || status == PGRES_COPY_BOTH)
        return COPY_FROM_PROGRAM;
    return status == PGRES_COPY_OUT ? COPY_TO_PROGRAM : COPY_NONE;
}

WARM void answers_take(struct connection *connection, struct command *command, PGresult *result)
{
    const struct libpq *pq = connection->pq;
    struct batch *batch = &connection->batch;
    struct run *run = &batch->run;
    if (command->kind == COMMAND_SYNC) {
        take_for_sync(connection, command, result);
        return;
    }
    if (rider_answers_next(batch) && !rider_take_appended(connection, result))
        return;
    if (!batch->statement || connection->pipeline.own_error)
        result = blame_own_command(connection, command, result,
                                   (int)pq->PQresultStatus(result) == RESULT_PIPELINE_ABORTED);
    int status = (int)pq->PQresultStatus(result);
    bool is_hidden = answers_hide_next(batch);
    bool is_error = status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE;
    bool was_copying = run->copy;
    run->copy = direction_of(status);
    if (run->copy && was_copying) { /* libpq tells of the same COPY whenever it is asked */
        results_add(&connection->results, result);
        connection->results.released = connection->results.count;
        return;
    }
    bool is_final = !run->copy && status != PGRES_SINGLE_TUPLE && status != RESULT_TUPLES_CHUNK;
    run->next_hidden += is_final && is_hidden;
    run->ordinal += is_final;
    command->progress.completed += is_final && !is_hidden && !is_error;
    if (command->observation && !command->progress.skipped)
        observe(connection, command, result);

    if (has_other_notices(connection, command)) {
        pq->PQclear(result);
        refuse(connection, REASON_REPLAY_DIFFERS);
    } else if (!is_hidden && answers_are_repeating(batch)) {
        skip_repeated(connection, command, result);
    } else if (is_error) {
        take_error(connection, command, result, is_hidden);
    } else if (!is_hidden) {
        take_visible(connection, command, result, is_final);
    } else {
        /* In a row mode, an empty result follows the probe's row. */
        if (run->hold && !run->is_probed)
            commit_take_probe(connection, result);
        pq->PQclear(result);
    }
}

static bool lacks_prepared_statements(const struct prepared_set *set)
{
    TABLE_EACH(const struct prepared, prepared, &set->named)
    {
        if (prepared_is_absent(set, prepared))
            return true;
    }
    return false;
}

/* Errors that the statement would not have met on the old backend. */
static enum reason blame_on_heal(const struct connection *connection, const struct command *command)
{
    const struct libpq *pq = connection->pq;
    const struct batch *batch = &connection->batch;
    const PGresult *error = command->answer;
    bool is_read_only = batch->statement ? text_needs_read_only(batch)
                                         : command->rerun == RERUN_READ && batch->run.guard;
    if (is_read_only && result_has_sqlstate(pq, error, "25006"))
        return REASON_UNPROVEN_READ;
    /* It would point into a string that has pgheal's statements among the program's. */
    if (is_read_only && batch->statement && text_guards_reads(connection) &&
        pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION))
        return REASON_UNPROVEN_READ;
    if (connection->lost_currval && result_has_sqlstate(pq, error, "55000") &&
        (result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "currval_oid") ||
         result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "lastval")))
        return REASON_SEQUENCE_STATE;
    if (result_has_sqlstate(pq, error, "26000") && pq->PQresultErrorField(error, PG_DIAG_CONTEXT) &&
        lacks_prepared_statements(&connection->session.prepared))
        return REASON_UNKNOWN_PREPARED;
    if (connection->session.transaction.lacks_savepoints && result_has_sqlstate(pq, error, "3B001"))
        return REASON_TRANSACTION_LOST;
    if (command->follows_own_execute &&
        result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "PreventInTransactionBlock"))
        return REASON_UNKNOWN_PREPARED;
    return REASON_NONE;
}

/* A batch can be sent again only while the program has seen none of it. Holding its results back
 * changes nothing once its Sync is there, unless they were asked for early, or a row mode for the
 * next request may be. */
static bool holds_for_batch(const struct connection *connection, const struct command *command)
{
    const struct command *next = queue_next_to_answer(&connection->queue);
    return connection->policy->retry >= RETRY_ALWAYS && connection->queue.sent_syncs && next &&
           !connection->session.transaction.in_block && !connection->session.transaction.worked &&
           !connection->batch.handed.count && !command->flushes && !command->has_control &&
           !command->may_prepare && !next->may_return_rows && !next->has_control;
}

static void finish_sync(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    ASSERT(connection->queue.sent_syncs && connection->queue.sent_syncs <= connection->queue.syncs);
    connection->queue.syncs--;
    connection->queue.sent_syncs--;
    if (batch->run.phase == PHASE_RUNNING && !connection->queue.sent_syncs)
        return;
    if (!connection->queue.sent.first && !connection->pipeline.open) {
        batch_enter_phase(batch, PHASE_CLOSING);
        return;
    }
    /* The next batch is on its way, so there is no room for a step of pgheal's behind this one. */
    results_add(&connection->results, batch->run.sync);
    batch->run.sync = NULL;
    batch->heals = 0;
    batch->waited = 0;
    batch->is_replayed = false;
    flow_release(connection);
}

/* The statement that it runs may not have been on record when it was sent. */
static bool is_write(struct connection *connection, const struct command *command)
{
    return command->may_write ||
           (command->runs_prepared && command->request &&
            outline_is_single(&record_plan_of(connection, command)->outline, SQL_PLAIN_WRITE));
}

/* Returns whether a pipeline is now being taken to a primary. Outside one, retry.c sees to that. */
static bool follow_standbys_refusal(struct connection *connection, const struct command *command)
{
    struct batch *batch = &connection->batch;
    if (!connection->policy->move_read_only || connection->backend.identity.primary ||
        batch->needs_primary || connection->standby_until ||
        !result_has_sqlstate(connection->pq, command->answer, "25006"))
        return false;
    connection->wants_primary = true;
    if (batch->statement || command != connection->queue.answered.first || batch->handed.count ||
        connection->session.transaction.worked || !is_write(connection, command))
        return false;
    /* During a move PQflush returns 0, so nobody would send the rest if no primary is found. */
    if (connection->pq->PQflush(connection->live) != 0)
        return false;
    batch->needs_primary = true;
    return recovery_move(connection, RERUN_WRITE);
}

WARM void answers_finish(struct connection *connection, struct command *command)
{
    command_append(&connection->queue.answered, command);
    bool is_moving = command->progress.failed && follow_standbys_refusal(connection, command);
    enum reason reason =
        command->progress.failed ? blame_on_heal(connection, command) : REASON_NONE;
    if (reason) {
        refuse(connection, reason);
    } else if (answers_are_repeating(&connection->batch)) {
        refuse_difference(connection);
    } else if (command->kind == COMMAND_SYNC) {
        finish_sync(connection);
    } else if (!connection->batch.statement) {
        results_add(&connection->results, NULL);
        if (is_moving || holds_for_batch(connection, command))
            return;
        if (!command->may_prepare || connection->queue.answered.first != command)
            commit_let_go(connection);
        flow_release(connection);
    }
}
