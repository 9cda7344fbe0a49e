#include "session/session.h"

#include "base/hot.h"
#include "base/log.h"
#include "session/calls.h"
#include "session/literal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_OPENER = 4096,
};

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

static void need(struct session *session, bool had_memory)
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
    if (effects.creates && session->may_search_temp)
        effects.acquired |= SQL_STATE_TEMP;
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

static void mention(struct session *session, enum sql_mention kind, const char *text)
{
    struct name *name = names_obtain(&session->names, kind, text, "UTF8");
    need(session, name && names_mention(&session->names, name));
}

void session_call_by_oid(struct session *session, Oid function)
{
    char number[16];
    (void)snprintf(number, sizeof number, "%u", function);
    mention(session, SQL_MENTION_CALLED, number);
}

static void end_uses(struct session *session, bool committed)
{
    if (session->names.written.length) {
        names_end_transaction(&session->names, committed);
        if (!committed)
            drop_outlines(&session->prepared);
    }
    if (session->routines.called.length)
        need(session, routines_end_transaction(&session->routines, committed));
    if (session->routines.queue.length && !session->routines.asked)
        session_settle_calls(session);
}

HOT static void end_transaction(struct session *session, bool committed, bool chains)
{
    struct transaction *transaction = &session->transaction;
    if (session->settings.changes.length) {
        session->reported.authority = 0;
        (committed ? settings_commit : settings_rollback)(&session->settings);
    }
    end_uses(session, committed);
    keep_state(session, committed ? STATE_OF_SESSION : STATE_BEYOND_ROLLBACK);
    session->acquired = session->released = 0;
    if (transaction->in_block)
        journal_clear(&session->journal);

    transaction->in_block = chains;
    transaction->aborted = transaction->lost = transaction->is_implicit = false;
    transaction->worked = chains && transaction->opener_stale;
    if (transaction->worked)
        journal_obstruct(&session->journal, REASON_REPLAY_MIXED_STRING);
    if (!chains) {
        transaction->opener_stale = false;
        buffer_clear(&transaction->opener);
    }
}

static void extend_opener(struct session *session, const char *text, bool begins)
{
    struct transaction *transaction = &session->transaction;
    transaction->is_implicit &= !begins;
    if (begins && !transaction->in_block) {
        /* A SET TRANSACTION that came first in the string is not in the opener. */
        transaction->opener_stale = transaction->worked;
        transaction->in_block = true;
    } else if (!transaction->in_block || transaction->worked ||
               transaction->opener.length > LONGEST_OPENER) {
        transaction->opener_stale = transaction->worked = true;
        return;
    }
    buffer_add(&transaction->opener, text);
    buffer_add(&transaction->opener, ";");
    need(session, !transaction->opener.failed);
}

static void discard_all(struct session *session)
{
    settings_discard(&session->settings);
    session->reported.authority = 0;
    held_cursors_clear(&session->cursors);
    prepared_forget_named(&session->prepared);
    session_clear_suspicions(session, STATE_OF_SESSION & ~SQL_STATE_LIBRARY);
    buffer_clear(&session->channels);
    session->held &= SQL_STATE_LIBRARY;
    session->doubted = 0;
}

static void apply_statement(struct session *session, const struct plan *plan,
                            const struct effect *effect)
{
    struct transaction *transaction = &session->transaction;
    const char *name = plan_string(plan, effect->name);
    transaction->worked |= KIND(effect->sql_kind) & (KINDS_SAVEPOINT | KIND(SQL_RESET_ALL));
    switch (effect->sql_kind) {
    case SQL_BEGIN:
    case SQL_SET_TRANSACTION:
        extend_opener(session, plan_string(plan, effect->text), effect->sql_kind == SQL_BEGIN);
        break;
    case SQL_COMMIT:
    case SQL_PREPARE_TRANSACTION:
    case SQL_ROLLBACK:
        end_transaction(session, effect->sql_kind != SQL_ROLLBACK && !transaction->aborted,
                        effect->chains);
        break;
    case SQL_SAVEPOINT:
        need(session, settings_savepoint(&session->settings, name));
        break;
    case SQL_RELEASE:
        settings_release(&session->settings, name);
        break;
    case SQL_ROLLBACK_TO:
        settings_rollback_to(&session->settings, name);
        transaction->aborted = false;
        break;
    case SQL_RESET_ALL:
        need(session, settings_reset_all(&session->settings));
        session->dialect = NULL; /* the next look may come too late, in a transaction */
        break;
    case SQL_DISCARD_ALL:
        discard_all(session);
        break;
    case SQL_DEALLOCATE_ALL:
        prepared_forget_named(&session->prepared);
        break;
    default:
        break;
    }
}

static void apply_setting(struct session *session, const struct plan *plan,
                          const struct effect *effect, bool failed, bool may_commit)
{
    const char *name = plan_string(plan, effect->name);
    bool lasts = effect->form != SETTING_NAMED && (!failed || may_commit);
    if (!lasts && (!strchr(name, '.') || (failed && effect->form == SETTING_STATEMENT)))
        return;
    if (session->settings.committed.count >= SETTINGS_LIMIT) {
        session_give_up(session, REASON_LIMIT_REACHED);
        return;
    }
    bool is_new = !table_find(&session->settings.committed, name);
    struct setting *setting = settings_name(&session->settings, name, effect->encoding);
    need(session, setting);
    if (!setting)
        return;
    /* Only the server knows whether a failed or conditional call got as far as making the name. */
    if (is_new && (failed || effect->form == SETTING_UNKNOWN))
        settings_doubt(&session->settings, setting);
    if (lasts)
        need(session,
             settings_change(&session->settings, setting, effect->form,
                             effect->form == SETTING_UNKNOWN ? NULL
                                                             : plan_string(plan, effect->text)));
}

static void apply_definition(struct session *session, struct prepared *prepared, bool failed)
{
    /* The unnamed statement outlives a failure to run it; preparing it again tells which it was. */
    if (failed && *prepared->entry.key)
        return;
    prepared->backend = failed ? 0 : session->prepared.backend;
    need(session, prepared_define(&session->prepared, prepared));
    if (!prepared->definition && *prepared->entry.key)
        session_give_up(session, REASON_STATEMENT_TOO_LARGE);
}

/* The statement may have failed for bytes that the server would refuse in pgheal's query too. */
static void apply_name(struct session *session, struct name *name, bool failed)
{
    if (failed && !literal_is_portable(name_text(name), strlen(name_text(name))))
        mention(session, name_kind(name), SQL_HOLE);
    else
        need(session, names_mention(&session->names, name));
}

/* Lets the next statement like this one skip its names, unless some were dropped meanwhile. */
static void keep_shape(struct session *session, const struct plan *plan, unsigned epoch)
{
    if (epoch != session->names.epoch || session->given_up)
        return;
    if (plan->new_form)
        names_keep_shape(&session->names, plan->shape, plan->new_form);
    if (plan->outlines) {
        plan->outlines->outline = plan->outline;
        plan->outlines->outlined = true;
    }
}

static void apply_effect(struct session *session, const struct plan *plan,
                         const struct effect *effect, bool failed, bool may_commit)
{
    switch (effect->kind) {
    case EFFECT_STATEMENT:
        if (!failed)
            apply_statement(session, plan, effect);
        break;
    case EFFECT_SETTING:
        apply_setting(session, plan, effect, failed, may_commit);
        break;
    case EFFECT_ROUTINE:
        need(session, routines_call(&session->routines, effect->routine));
        break;
    case EFFECT_STATE:
        session->acquired |=
            effect->acquires | (effect->creates && session->may_search_temp ? SQL_STATE_TEMP : 0);
        session->released |= effect->releases;
        break;
    case EFFECT_DEFINE:
        if (!failed || plan->outline.kinds) /* a bare prepare has nothing else that could fail */
            apply_definition(session, effect->prepared, failed);
        break;
    case EFFECT_FORGET:
        if (!failed)
            prepared_forget(&session->prepared, plan_string(plan, effect->name));
        break;
    case EFFECT_NAME:
        apply_name(session, effect->mentioned, failed);
        break;
    case EFFECT_SURE_CALL:
        effect->routine->must_exist |= !failed;
        if (!failed && effect->routine->lookup == ROUTINE_MISSING)
            effect->routine->lookup = ROUTINE_WANTED;
        break;
    case EFFECT_REDEFINE:
        if (!failed)
            routines_redefine(&session->routines, plan_string(plan, effect->name),
                              effect->database);
        break;
    case EFFECT_USE:
        break;
    }
}

/* Whether a statement may commit or roll back by itself, with what came before it in a pipeline. */
static bool may_end_transaction(const struct transaction *transaction, const struct plan *plan)
{
    const struct outline *outline = &plan->outline;
    if ((transaction->in_block && !transaction->is_implicit) || outline->statements != 1 ||
        outline->traits & (SQL_DECLARES | SQL_USES_CURSOR))
        return false;
    return outline->first_kind == SQL_CALL || outline->traits & SQL_MAY_COMMIT ||
           (outline->first_kind == SQL_OTHER && transaction->worked);
}

HOT void session_apply(struct session *session, const struct plan *plan, unsigned completed,
                       bool failed)
{
    struct transaction *transaction = &session->transaction;
    bool may_commit = may_end_transaction(transaction, plan);
    unsigned accounted = 0; /* statements before this are known to be work or not */
    unsigned epoch = session->names.epoch;
    session->used = true;
    if (plan->skips_names && plan->names_epoch != epoch)
        names_suspect_again(&session->names);
    if (plan->replaces_unnamed)
        prepared_forget(&session->prepared, "");
    PLAN_EACH(effect, plan)
    {
        if (plan->strings.failed || effect->statement >= completed + failed)
            break;
        bool this_failed = effect->statement == completed;
        if (effect->kind == EFFECT_STATEMENT) {
            transaction->worked |= effect->statement > accounted;
            accounted = effect->statement + 1;
        }
        /* An aborted transaction refuses a statement before any of it runs. */
        if (!this_failed || !transaction->aborted)
            apply_effect(session, plan, effect, this_failed, may_commit);
    }
    if ((plan->new_form || plan->outlines) && !failed && completed >= plan->outline.statements)
        keep_shape(session, plan, epoch);
    if (may_commit) {
        settings_doubt_changes(&session->settings);
        end_transaction(session, true, false);
    }
    transaction->worked |= failed || (plan->outline.kinds && completed > accounted);
    transaction->aborted |= failed;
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

HOT void session_settle(struct session *session, PGTransactionStatusType status)
{
    struct transaction *transaction = &session->transaction;
    if (status == PQTRANS_IDLE) {
        end_transaction(session, !transaction->aborted, false);
        return;
    }
    transaction->aborted = status == PQTRANS_INERROR;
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
    end_transaction(session, false, lost && was_in_block);
    session->transaction.in_block = session->transaction.lost = lost;
}

enum transaction_state session_transaction(const struct session *session)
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

enum reason session_obstacle(const struct session *session, bool replaying, bool resume_listen)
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
    end_transaction(session, false, false);
    held_cursors_clear(&session->cursors);
    prepared_forget(&session->prepared, "");
    prepared_forget_named(&session->prepared);
    routines_clear(&session->routines, (STATE_OF_SESSION & ~SQL_STATE_SETTING) | STATE_USED);
    names_clear(&session->names, STATE_OF_SESSION | STATE_USED);
    buffer_free(&session->channels);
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
