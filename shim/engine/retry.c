/* Sends a failed statement again, where its error is one that the program need not see. */
#include "engine/conflict.h"
#include "engine/flow.h"
#include "engine/recovery.h"
#include "engine/steps.h"
#include "session/result.h"

static bool failed_for_being_held(const struct connection *connection, const PGresult *error)
{
    const struct libpq *pq = connection->pq;
    const struct batch *batch = &connection->batch;
    enum hold hold = batch->run.hold;
    if (batch->wrapping == WRAPPING_GIVEN_UP)
        return result_is_cancellation(pq, error);
    if (batch->run.commit != COMMIT_ABANDONED || hold == HOLD_SPLIT ||
        batch->statement->progress.completed)
        return false;
    /* An unfinished statement runs on into what was appended. */
    if (hold == HOLD_APPENDED && result_has_sqlstate(pq, error, "42601"))
        return pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION) != NULL;
    /* A function is refused these wherever it runs. */
    if (batch->plan.outline.first_kind != SQL_CALL &&
        pq->PQresultErrorField(error, PG_DIAG_CONTEXT))
        return false;
    return batch->plan.outline.statements == 1 &&
           (result_has_sqlstate(pq, error, "2D000") || result_has_sqlstate(pq, error, "25001"));
}

/* Such as an unlogged table, SERIALIZABLE, a WAL function, or a conflict with recovery. */
static bool failed_on_fallback_standby(const struct connection *connection, const PGresult *error)
{
    static const char *const sqlstates[] = {"0A000", "25006", "40001", "40P01", "55000"};
    for (size_t i = 0; connection->standby_until && i < sizeof sqlstates / sizeof *sqlstates; i++)
        if (result_has_sqlstate(connection->pq, error, sqlstates[i]))
            return true;
    return false;
}

static bool should_move_to_primary(const struct connection *connection, const PGresult *error)
{
    const struct batch *batch = &connection->batch;
    return connection->policy->move_read_only && !batch->needs_primary && !batch->handed.count &&
           result_has_sqlstate(connection->pq, error, "25006") &&
           !connection->backend.identity.primary && !batch->plan.outline.endings &&
           session_transaction(&connection->session) <= TRANSACTION_EMPTY;
}

static enum step_outcome start_retry(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    const PGresult *error = results_last_held(&connection->results);
    if (!batch->run.failed || !batch->statement || !batch->statement->request || batch->seen ||
        batch->conflict.stage == CONFLICT_CONCEDING)
        return STEP_PASSED;
    if (failed_on_fallback_standby(connection, error)) {
        batch->needs_primary = true;
    } else if (should_move_to_primary(connection, error)) {
        batch->needs_primary = true;
        /* What the standby refused did nothing, but what came before it in the string may have. */
        return recovery_move(connection, RERUN_WRITE) ? STEP_DIVERTED : STEP_PASSED;
    } else if (failed_for_being_held(connection, error)) {
        batch->wrapping = WRAPPING_RULED_OUT;
    } else {
        return conflict_retry(connection, error) ? STEP_DIVERTED : STEP_PASSED;
    }
    batch->conflict.stage = CONFLICT_NONE;
    flow_restart(connection);
    return STEP_DIVERTED;
}

const struct step retry_step = {.start = start_retry};
