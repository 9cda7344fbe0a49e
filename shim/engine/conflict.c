#include "engine/conflict.h"

#include "base/clock.h"
#include "engine/flow.h"
#include "engine/refusal.h"
#include "engine/report.h"
#include "engine/steps.h"
#include "query/volatility.h"
#include "session/literal.h"
#include "session/result.h"

#include <stdlib.h>

enum {
    FIRST_PAUSE = 10, /* ms */
    MOST_DOUBLINGS = 5,
};

static bool is_conflict(const struct libpq *pq, const PGresult *error)
{
    return result_has_sqlstate(pq, error, "40001") || result_has_sqlstate(pq, error, "40P01");
}

/* On the same backend, a second run would double whatever the rollback has left in place. */
static bool outlives_rollback(const struct session *session, const struct outline *outline)
{
    return outline->kinds & KINDS_PREPARING || outline->traits & SQL_IRREVOCABLE ||
           outline->acquires & STATE_BEYOND_ROLLBACK ||
           (outline->releases | session->released) & SQL_STATE_LOCK ||
           session->held & SQL_STATE_CURSOR || held_cursors_count(&session->cursors);
}

static bool can_run_again(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    const struct session *session = &connection->session;
    const struct outline *outline = &batch->plan.outline;
    if (!batch->statement || !batch->statement->request || batch->handed.count || batch->seen ||
        session->given_up || outlives_rollback(session, outline))
        return false;
    /* A retry that is given up would take from the program a savepoint to go back to. */
    if (outline->kinds & KIND(SQL_SAVEPOINT) ||
        (settings_has_savepoint(&session->settings) && outline->first_kind != SQL_COMMIT))
        return false;
    if (!session->transaction.in_block)
        return !plan_may_commit_midway(&batch->plan);
    return connection->policy->replay_transactions && outline_commits_last(outline) &&
           !session->journal.obstacle && !session->journal.forgets_unseen &&
           !(session->acquired & (STATE_BEYOND_ROLLBACK | SQL_STATE_TRANSACTION_LOCK));
}

static void swap_results(struct connection *connection)
{
    struct results *kept = connection->batch.conflict.results;
    struct results current = connection->results;
    connection->results = *kept;
    *kept = current;
}

bool conflict_retry(struct connection *connection, const PGresult *error)
{
    struct batch *batch = &connection->batch;
    struct conflict *conflict = &batch->conflict;
    if (conflict->retries >= connection->policy->conflict_retries ||
        !is_conflict(connection->pq, error) || connection_is_cancelled(connection) ||
        !can_run_again(connection))
        return false;
    if (!conflict->results && !(conflict->results = calloc(1, sizeof *conflict->results)))
        return false;
    conflict->retries++;
    report_conflict_retry(connection, error);
    if (error == results_last_held(&connection->results)) {
        swap_results(connection);
        conflict->progress = batch->statement->progress;
        conflict->aborts = connection_status(connection) == PQTRANS_INERROR;
    }
    if (batch->plan.outline.first_kind == SQL_CALL)
        volatility_forget(&batch->plan);
    conflict->stage = CONFLICT_RETRYING;
    flow_restart(connection);
    return true;
}

void conflict_concede(struct connection *connection)
{
    connection->batch.conflict.stage = CONFLICT_CONCEDING;
    flow_restart(connection);
}

/* A procedure may have been replaced, since it was last looked up, by one that commits. */
static enum step_outcome start_recheck(struct connection *connection)
{
    if (connection->batch.conflict.stage != CONFLICT_RETRYING ||
        connection->session.transaction.in_block ||
        !plan_may_commit_midway(&connection->batch.plan))
        return STEP_PASSED;
    conflict_concede(connection);
    return STEP_DIVERTED;
}

const struct step recheck_step = {.start = start_recheck};

static const char *rollback_if_due(const struct connection *connection)
{
    return connection_status(connection) == PQTRANS_IDLE ? "" : "ROLLBACK;";
}

static enum step_outcome send_or_refuse(struct connection *connection, struct buffer *sql)
{
    enum step_outcome outcome = step_send_buffer(connection, sql);
    if (outcome != STEP_PASSED)
        return outcome;
    refuse(connection, REASON_OUT_OF_MEMORY);
    return STEP_DIVERTED;
}

/* A replay that stops midway has prepared again some that the program had deallocated. */
static struct prepared *first_revived(const struct session *session)
{
    for (size_t i = 0; i < journal_length(&session->journal); i++) {
        for (struct prepared **use = journal_at(&session->journal, i)->uses; use && *use; use++) {
            const char *name = (*use)->entry.key;
            if (*name && !prepared_is_absent(&session->prepared, *use) &&
                prepared_find(&session->prepared, name) != *use)
                return *use;
        }
    }
    return NULL;
}

static enum step_outcome start_deallocate(struct connection *connection)
{
    const struct prepared *revived =
        connection->batch.conflict.stage ? first_revived(&connection->session) : NULL;
    if (!revived)
        return STEP_PASSED;
    struct buffer sql = {0};
    buffer_format(&sql, "%sDEALLOCATE ", rollback_if_due(connection));
    literal_add_name(&sql, revived->entry.key);
    return send_or_refuse(connection, &sql);
}

static void finish_deallocate(struct connection *connection, struct command *command)
{
    struct prepared *revived = first_revived(&connection->session);
    if (revived && !step_was_cancelled(connection, command))
        prepared_mark_absent(revived);
}

const struct step deallocate_step = {start_deallocate, NULL, finish_deallocate, .repeats = true};

/* The server does the waiting, so that no event loop has to. */
static enum step_outcome start_rewind(struct connection *connection)
{
    const struct conflict *conflict = &connection->batch.conflict;
    if (!conflict->stage)
        return STEP_PASSED;
    unsigned doublings = conflict->retries < MOST_DOUBLINGS ? conflict->retries : MOST_DOUBLINGS;
    struct buffer sql = {0};
    buffer_add(&sql, rollback_if_due(connection));
    if (conflict->stage == CONFLICT_RETRYING)
        buffer_format(&sql, "SELECT pg_catalog.pg_sleep(%de-3)",
                      (int)clock_jitter(FIRST_PAUSE << doublings));
    else if (conflict->aborts)
        buffer_add(&sql, "BEGIN;SELECT pg_catalog.int4div(1, 0)");
    return send_or_refuse(connection, &sql);
}

static void give_first_error(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (connection->session.transaction.in_block)
        journal_obstruct(&connection->session.journal, REASON_REPLAY_DIFFERS);
    swap_results(connection);
    batch->statement->progress = batch->conflict.progress;
    batch->run.is_message_stale = true;
    step_skip_statement(connection);
}

static void finish_rewind(struct connection *connection, struct command *command)
{
    struct batch *batch = &connection->batch;
    struct session *session = &connection->session;
    bool concedes = batch->conflict.stage == CONFLICT_CONCEDING;
    PGTransactionStatusType aim =
        concedes && batch->conflict.aborts ? PQTRANS_INERROR : PQTRANS_IDLE;
    connection->owes_replay = session->transaction.in_block && !concedes;
    if (step_was_cancelled(connection, command) && connection_status(connection) != aim) {
        flow_restart(connection);
    } else if (concedes) {
        give_first_error(connection);
    } else {
        catalog_lookup_start(&batch->lookup, LOOKUP_STATE, session);
        catalog_lookup_add_rerun(&batch->lookup, &batch->plan);
        catalog_lookup_add_request(&batch->lookup, connection->live, batch->statement->request,
                                   &batch->plan);
        if (session->transaction.in_block)
            catalog_lookup_add_journal(&batch->lookup, connection->live);
    }
}

const struct step rewind_step = {.start = start_rewind, .finish = finish_rewind};

/* Goes on with the lookup that the rewind has started. */
static enum step_outcome start_rerun_check(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (!batch->conflict.stage)
        return STEP_PASSED;
    enum step_outcome outcome = step_continue_lookup(connection);
    if (outcome != STEP_PASSED || !batch->lookup.is_stopped)
        return outcome;
    conflict_concede(connection);
    return STEP_DIVERTED;
}

const struct step rerun_check_step = {start_rerun_check, NULL, step_take_lookup, .repeats = true};
