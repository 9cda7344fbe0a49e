#include "session/session.h"

#include "base/hot.h"
#include "base/log.h"
#include "session/calls.h"

#include <stdlib.h>
#include <string.h>

void session_init(struct session *session, const struct libpq *pq)
{
    *session = (struct session){.pq = pq, .prepared.backend = 1};
}

void session_give_up(struct session *session, enum reason reason)
{
    if (session->given_up)
        return;
    session->given_up = reason;
    log_event(LOG_LEVEL_WARN, "stopped", LOG_TEXT("reason", reason_name(reason)));
}

void session_need_memory(struct session *session, bool had_memory)
{
    if (!had_memory)
        session_give_up(session, REASON_OUT_OF_MEMORY);
}

static void keep_state(struct session *session, unsigned states)
{
    unsigned acquired = session->acquired & states;
    session->held |= acquired;

    /* A routine or trigger may hold a lock or a table that the program gives up by itself. */
    unsigned releasable = session->held | SQL_STATE_LOCK | SQL_STATE_TEMP;
    /* No rollback opens a cursor again. */
    unsigned released = session->released & (states | SQL_STATE_CURSOR) & releasable;
    session->doubted |= (acquired | released) & STATE_READABLE;
}

void session_settle_calls(struct session *session)
{
    struct call_effects effects =
        calls_settle(&session->routines, &session->names, &session->settings);
    if (effects.failure)
        session_give_up(session, effects.failure);
    session->has_had_unseen_path |= effects.sets_path;
    session->has_created |= effects.creates;
    session->prepared.invalidations += effects.sets_path || effects.creates;
    if (session->has_created && (session->may_search_temp || session->has_had_unseen_path)) {
        effects.acquired |= SQL_STATE_TEMP;
        session->has_created = false;
    }
    if (session->settings.doubted)
        session->reported.authority = 0;
    session->held |= effects.acquired;
    session->doubted |= (effects.acquired | (effects.released & session->held)) & STATE_READABLE;
}

/* An outline stands for names that are on record. */
static void drop_outlines(struct prepared_set *set)
{
    TABLE_EACH(struct prepared, prepared, &set->named)
    {
        prepared->outlined = false;
    }
    if (set->unnamed)
        set->unnamed->outlined = false;
}

void session_clear_suspicions(struct session *session, unsigned states)
{
    routines_clear(&session->routines, states);
    names_clear(&session->names, states);
    drop_outlines(&session->prepared);
}

static void end_uses(struct session *session, bool committed)
{
    if (session->names.written.length) {
        names_end_transaction(&session->names, committed);
        if (!committed)
            drop_outlines(&session->prepared);
    }
    if (session->routines.called.length)
        session_need_memory(session, routines_end_transaction(&session->routines, committed));
    if (session->routines.queue.length && !session->routines.asked)
        session_settle_calls(session);
}

WARM void session_end_transaction(struct session *session, bool committed, bool chains)
{
    struct transaction *transaction = &session->transaction;
    if (session->settings.changes.length) {
        if (committed)
            session->reported.authority = 0;
        (committed ? settings_commit : settings_rollback)(&session->settings);
    }
    end_uses(session, committed);
    keep_state(session, committed ? STATE_OF_SESSION : STATE_BEYOND_ROLLBACK);
    session->acquired = session->released = 0;
    if (transaction->in_block)
        journal_clear(&session->journal);

    session->prepared.invalidations += transaction->has_invalidated;
    transaction->has_invalidated = transaction->lacks_savepoints = false;
    transaction->in_block = chains;
    transaction->snapshot = SNAPSHOT_NONE;
    transaction->aborted = transaction->lost = transaction->is_implicit = false;
    transaction->worked = chains && transaction->opener_stale;
    if (transaction->worked)
        journal_obstruct(&session->journal, REASON_REPLAY_MIXED_STRING);
    if (!chains) {
        transaction->opener_stale = transaction->is_chained = false;
        buffer_clear(&transaction->opener);
    }
}

void session_account_for_cursor(struct session *session)
{
    session->acquired &= ~(unsigned)SQL_STATE_CURSOR;
}

void session_lose_track_of_cursors(struct session *session, bool may_be_closed)
{
    if (held_cursors_count(&session->cursors)) {
        session->held |= SQL_STATE_CURSOR;
        session->doubted |= may_be_closed ? SQL_STATE_CURSOR : 0;
    }
    held_cursors_clear(&session->cursors);
}

void session_note_reported(struct session *session, PGconn *conn)
{
    const struct setting *own = table_find(&session->settings.committed, "application_name");
    reported_read(&session->reported, session->pq, conn);
    /* A lost link may tell a local value. */
    if (!session->used ||
        ((!own || own->form == SETTING_UNTOUCHED) && session->pq->PQstatus(conn) == CONNECTION_OK))
        memcpy(session->default_application, session->reported.application_name,
               sizeof session->default_application);
}

bool session_had_backslash_escapes(const struct session *session)
{
    TABLE_EACH(const struct dialect, dialect, &session->dialects)
    {
        if (dialect->lexing.backslash_escapes)
            return true;
    }
    return false;
}

PGTransactionStatusType session_status(const struct session *session)
{
    if (!session->transaction.in_block)
        return PQTRANS_IDLE;
    return session->transaction.aborted ? PQTRANS_INERROR : PQTRANS_INTRANS;
}

WARM void session_settle(struct session *session, PGTransactionStatusType status)
{
    struct transaction *transaction = &session->transaction;
    if (status == PQTRANS_IDLE) {
        session_end_transaction(session, !transaction->aborted, false);
        return;
    }
    transaction->aborted = status == PQTRANS_INERROR;
    /* The abort takes back the modes, so that a chain does not carry them over. */
    transaction->opener_stale |=
        transaction->aborted && !settings_has_savepoint(&session->settings);
    if (!transaction->in_block) {
        transaction->in_block = transaction->worked = transaction->opener_stale = true;
        transaction->is_implicit = true;
        journal_obstruct(&session->journal, REASON_REPLAY_MIXED_STRING);
    }
}

void session_lose_transaction(struct session *session, bool lost)
{
    /* ROLLBACK AND CHAIN needs the opener. */
    bool was_in_block = session->transaction.in_block;
    session_end_transaction(session, false, lost && was_in_block);
    session->transaction.in_block = session->transaction.lost = lost;
}

void session_change_backend(struct session *session)
{
    prepared_change_backend(&session->prepared);
    if (session->transaction.snapshot != SNAPSHOT_NONE)
        session->transaction.snapshot = SNAPSHOT_IN_DOUBT;
}

HOT enum transaction_state session_transaction(const struct session *session)
{
    const struct transaction *transaction = &session->transaction;
    if (transaction->lost)
        return TRANSACTION_LOST;
    if (!transaction->in_block)
        return TRANSACTION_NONE;
    return transaction->worked ? TRANSACTION_WORKED : TRANSACTION_EMPTY;
}

enum reason session_state_reason(unsigned states)
{
    static const struct {
        enum sql_state state;
        enum reason reason;
    } reasons[] = {
        {SQL_STATE_SETTING, REASON_UNKNOWN_SETTING},
        {SQL_STATE_LOCK, REASON_ADVISORY_LOCK},
        {SQL_STATE_TEMP, REASON_TEMPORARY_OBJECT},
        {SQL_STATE_CURSOR, REASON_HELD_CURSOR},
        {SQL_STATE_LISTEN, REASON_LISTEN},
        {SQL_STATE_LIBRARY, REASON_LOADED_LIBRARY},
        {SQL_STATE_PREPARED, REASON_UNKNOWN_PREPARED},
        {SQL_STATE_TRANSACTION_LOCK, REASON_REPLAY_LOCK},
    };
    for (size_t i = 0; states && i < sizeof reasons / sizeof *reasons; i++)
        if (states & reasons[i].state)
            return reasons[i].reason;
    return REASON_NONE;
}

WARM enum reason session_obstacle(const struct session *session, bool replaying, bool resume_listen)
{
    if (session->given_up)
        return session->given_up;
    if (!settings_are_known(&session->settings))
        return REASON_UNKNOWN_SETTING;
    unsigned held = session->held | (session->acquired & STATE_BEYOND_ROLLBACK);
    if (replaying)
        held |= session->acquired & SQL_STATE_TRANSACTION_LOCK;
    if (resume_listen && !(session->doubted & SQL_STATE_LISTEN))
        held &= ~(unsigned)SQL_STATE_LISTEN;
    return session_state_reason(held);
}

void session_forget_backend(struct session *session)
{
    session_end_transaction(session, false, false);
    held_cursors_clear(&session->cursors);
    prepared_forget(&session->prepared, "");
    prepared_forget_named(&session->prepared);
    routines_clear(&session->routines, (STATE_OF_SESSION & ~SQL_STATE_SETTING) | STATE_USED);
    names_clear(&session->names, STATE_OF_SESSION | STATE_USED);
    buffer_free(&session->channels);
    session->last_draw = (struct last_draw){0};
    session->reported.authority = 0;
    session->held &= SQL_STATE_SETTING;
    session->doubted = 0;
    if (session->given_up == REASON_STATEMENT_TOO_LARGE)
        session->given_up = REASON_NONE;
}

void session_free(struct session *session)
{
    journal_clear(&session->journal);
    held_cursors_clear(&session->cursors);
    settings_free(&session->settings);
    prepared_forget(&session->prepared, "");
    prepared_forget_named(&session->prepared);
    routines_free(&session->routines);
    names_free(&session->names);
    table_clear(&session->dialects, free);
    buffer_free(&session->channels);
    buffer_free(&session->transaction.opener);
    session_init(session, session->pq);
}
