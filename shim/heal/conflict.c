/* Runs a failed statement again: the victim of a deadlock or serialization failure, or one that
 * failed only because pgheal held it open or sent it to a standby. */
#include "base/clock.h"
#include "heal/loss.h"
#include "heal/step.h"
#include "query/volatility.h"
#include "session/literal.h"
#include "session/result.h"

/* Milliseconds. */
enum {
    FIRST_PAUSE = 10,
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
           session->held & SQL_STATE_CURSOR;
}

static bool can_run_again(const struct link *link)
{
    const struct call *call = &link->call;
    const struct session *session = &link->session;
    const struct outline *outline = &call->plan.outline;
    if (!call->request || call->handed || call->is_streamed || session->given_up ||
        outlives_rollback(session, outline))
        return false;
    /* A retry that is given up would take from the program a savepoint to go back to. */
    if (outline->kinds & KIND(SQL_SAVEPOINT) ||
        (settings_has_savepoint(&session->settings) && outline->first_kind != SQL_COMMIT))
        return false;
    if (!session->transaction.in_block)
        return !plan_may_commit_midway(&call->plan);
    return link->policy->replay_transactions && outline_commits_last(outline) &&
           !session->journal.obstacle && !session->journal.forgets_unseen &&
           !(session->acquired & (STATE_BEYOND_ROLLBACK | SQL_STATE_TRANSACTION_LOCK));
}

bool conflict_retry(struct link *link, const PGresult *error)
{
    struct call *call = &link->call;
    if (call->conflicts >= link->policy->conflict_retries || !is_conflict(link->pq, error) ||
        call_is_cancelled(link) || !can_run_again(link))
        return false;
    call->conflicts++;
    log_event(LOG_LEVEL_INFO, "conflict_retry",
              LOG_TEXT("sqlstate", link->pq->PQresultErrorField(error, PG_DIAG_SQLSTATE)),
              LOG_NUMBER("attempts", call->conflicts));
    if (error == results_last_held(&call->results)) {
        results_drop_held(&call->conflict_results, link->pq);
        results_move(&call->conflict_results, &call->results);
        call->conflict_progress = call->attempt.progress;
        call->conflict_aborts = step_transaction_status(link) == PQTRANS_INERROR;
    }
    if (call->plan.outline.first_kind == SQL_CALL)
        volatility_forget(&call->plan);
    call->conflict_stage = CONFLICT_RETRYING;
    call_restart(link);
    return true;
}

void conflict_concede(struct link *link)
{
    link->call.conflict_stage = CONFLICT_CONCEDING;
    call_restart(link);
}

/* A procedure may have been replaced, since it was last looked up, by one that commits. */
static bool start_recheck(struct link *link)
{
    if (link->call.conflict_stage != CONFLICT_RETRYING || link->session.transaction.in_block ||
        !plan_may_commit_midway(&link->call.plan))
        return false;
    conflict_concede(link);
    return true;
}

const struct step recheck_step = {.start = start_recheck};

static const char *rollback_if_due(const struct link *link)
{
    return step_transaction_status(link) == PQTRANS_IDLE ? "" : "ROLLBACK;";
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

static bool start_deallocate(struct link *link)
{
    const struct prepared *revived =
        link->call.conflict_stage == CONFLICT_NONE ? NULL : first_revived(&link->session);
    if (!revived)
        return false;
    struct buffer sql = {0};
    buffer_format(&sql, "%sDEALLOCATE ", rollback_if_due(link));
    literal_add_name(&sql, revived->entry.key);
    if (!step_send_buffer(link, &sql))
        loss_report(link, REASON_OUT_OF_MEMORY, NULL);
    return true;
}

static void finish_deallocate(struct link *link)
{
    struct prepared *revived = first_revived(&link->session);
    if (revived && !step_was_cancelled(link))
        revived->backend = 0;
}

const struct step deallocate_step = {start_deallocate, NULL, finish_deallocate, .repeats = true,
                                     .is_quiet = true};

/* The server does the waiting, so that no event loop has to. */
static bool start_rewind(struct link *link)
{
    const struct call *call = &link->call;
    if (call->conflict_stage == CONFLICT_NONE)
        return false;
    unsigned doublings = call->conflicts < MOST_DOUBLINGS ? call->conflicts : MOST_DOUBLINGS;
    struct buffer sql = {0};
    buffer_add(&sql, rollback_if_due(link));
    if (call->conflict_stage == CONFLICT_RETRYING)
        buffer_format(&sql, "SELECT pg_catalog.pg_sleep(%de-3)",
                      (int)clock_jitter(FIRST_PAUSE << doublings));
    else if (call->conflict_aborts)
        buffer_add(&sql, "BEGIN;SELECT pg_catalog.int4div(1, 0)");
    if (!step_send_buffer(link, &sql))
        loss_report(link, REASON_OUT_OF_MEMORY, NULL);
    return true;
}

static void finish_rewind(struct link *link)
{
    struct call *call = &link->call;
    struct session *session = &link->session;
    bool concedes = call->conflict_stage == CONFLICT_CONCEDING;
    PGTransactionStatusType aim =
        concedes && call->conflict_aborts ? PQTRANS_INERROR : PQTRANS_IDLE;
    link->owes_transaction = session->transaction.in_block && !concedes;
    if (step_was_cancelled(link) && step_transaction_status(link) != aim) {
        call_restart(link);
    } else if (concedes) {
        if (session->transaction.in_block)
            journal_obstruct(&session->journal, REASON_REPLAY_DIFFERS);
        results_move(&call->results, &call->conflict_results);
        call->attempt.progress = call->conflict_progress;
        call->attempt.is_over = call->attempt.is_disturbed = true;
    } else {
        catalog_lookup_start(&call->inquiry, LOOKUP_STATE, session);
        catalog_lookup_add_rerun(&call->inquiry, &call->plan);
    }
}

const struct step rewind_step = {start_rewind, NULL, finish_rewind, .is_quiet = true};

static bool failed_for_being_held(const struct link *link, const PGresult *error)
{
    const struct libpq *pq = link->pq;
    const struct call *call = &link->call;
    enum hold hold = call->attempt.hold;
    if (call->is_bare || !call->request || call->is_streamed || call->attempt.progress.completed)
        return false;
    /* An unfinished statement runs on into what was appended. */
    if (hold == HOLD_APPENDED && result_has_sqlstate(pq, error, "42601"))
        return pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION) != NULL;
    /* A function is refused these wherever it runs. */
    if (call->plan.outline.first_kind != SQL_CALL && pq->PQresultErrorField(error, PG_DIAG_CONTEXT))
        return false;
    return (hold == HOLD_APPENDED || hold == HOLD_PIPELINED ||
            (call->attempt.guard == GUARD_BLOCK && hold != HOLD_COMMIT)) &&
           call->plan.outline.statements == 1 &&
           (result_has_sqlstate(pq, error, "2D000") || result_has_sqlstate(pq, error, "25001"));
}

/* Such as an unlogged table, SERIALIZABLE, a WAL function, or a conflict with recovery. */
static bool failed_for_being_on_standby(const struct link *link, const PGresult *error)
{
    static const char *const sqlstates[] = {"0A000", "25006", "40001", "40P01", "55000"};
    for (size_t i = 0; link->visit_until && i < sizeof sqlstates / sizeof *sqlstates; i++)
        if (result_has_sqlstate(link->pq, error, sqlstates[i]))
            return !link->call.is_streamed;
    return false;
}

static bool start_retry(struct link *link)
{
    struct call *call = &link->call;
    const PGresult *error = results_last_held(&call->results);
    if (!call->attempt.progress.failed || call->conflict_stage == CONFLICT_CONCEDING)
        return false;
    if (failed_for_being_on_standby(link, error))
        call->needs_primary = true;
    else if (failed_for_being_held(link, error))
        call->is_bare = true;
    else
        return conflict_retry(link, error);
    call->conflict_stage = CONFLICT_NONE;
    call_restart(link);
    return true;
}

const struct step retry_step = {.start = start_retry};
