/* Enters in the session what a plan's statements did. */
#include "base/hot.h"
#include "session/literal.h"
#include "session/notes.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_OPENER = 4096,
};

static void mention(struct session *session, enum sql_mention kind, const char *text,
                    const char *encoding)
{
    struct name *name = names_obtain(&session->names, kind, text, encoding);
    session_need_memory(session, name && names_mention(&session->names, name));
}

static void mention_oid(struct session *session, enum sql_mention kind, Oid oid)
{
    char number[16];
    (void)snprintf(number, sizeof number, "%u", oid);
    mention(session, kind, number, "UTF8");
}

void session_call_by_oid(struct session *session, Oid function)
{
    mention_oid(session, SQL_MENTION_CALLED, function);
}

/* A parameter of a domain runs its constraints, though the text may not name it. */
static void mention_declared_types(struct session *session, const struct prepared *prepared)
{
    const struct request *definition = prepared->definition;
    if (!definition)
        return;
    bool is_sql = definition->kind == REQUEST_QUERY;
    const Oid *types = is_sql ? prepared->types : definition->types;
    for (int i = 0; types && i < (is_sql ? prepared->type_count : definition->count); i++)
        if (types[i] >= FIRST_USER_OID)
            mention_oid(session, SQL_MENTION_TYPE, types[i]);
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
    session_need_memory(session, !transaction->opener.failed);
}

/* The end of the transaction, or of a savepoint, may undo the cause and so have the same effect. */
static void invalidate_plans(struct session *session, bool may_be_undone)
{
    session->prepared.invalidations++;
    session->transaction.has_invalidated |= may_be_undone;
}

static bool has_date_setting(const struct settings *settings)
{
    TABLE_EACH(const struct setting, setting, &settings->committed)
    {
        if (dialect_dates_by(setting->entry.key))
            return true;
    }
    return false;
}

/* A pool may send the same SET at every checkout. */
static bool repeats_setting(const struct session *session, const struct plan *plan,
                            const struct effect *effect)
{
    const struct setting *setting =
        table_find(&session->settings.committed, plan_string(plan, effect->name));
    return setting && setting->form == SETTING_STATEMENT && effect->form == SETTING_STATEMENT &&
           strcmp(setting->text, plan_string(plan, effect->text)) == 0;
}

static void discard_all(struct session *session)
{
    settings_discard(&session->settings);
    session->dialect = NULL; /* as for RESET ALL */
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
        session_end_transaction(session, effect->sql_kind != SQL_ROLLBACK && !transaction->aborted,
                                effect->chains);
        transaction->is_chained = effect->chains;
        break;
    case SQL_SAVEPOINT:
        session_need_memory(session, settings_savepoint(&session->settings, name));
        break;
    case SQL_RELEASE:
        settings_release(&session->settings, name);
        break;
    case SQL_ROLLBACK_TO:
        if (!settings_rollback_to(&session->settings, name))
            session_note_misread(session);
        session->prepared.invalidations += transaction->has_invalidated;
        transaction->aborted = false;
        break;
    case SQL_RESET_ALL:
        session_need_memory(session, settings_reset_all(&session->settings));
        session->dialect = NULL; /* the next look may come too late, in a transaction */
        session->prepared.date_changes += has_date_setting(&session->settings);
        if (table_find(&session->settings.committed, "search_path"))
            invalidate_plans(session, true);
        transaction->opener_stale = true;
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
    bool is_reset = effect->form == SETTING_UNTOUCHED;
    if (strcmp(name, "search_path") == 0 || strcmp(name, "row_security") == 0 ||
        setting_names_role(name))
        invalidate_plans(session, true);
    session->prepared.date_changes +=
        dialect_dates_by(name) && !repeats_setting(session, plan, effect);
    /* The last statement of a string has run if it was the commit that failed. */
    bool never_ran =
        failed && (effect->form == SETTING_STATEMENT || is_reset) && plan->outline.statements == 1;
    if (!lasts && (!strchr(name, '.') || never_ran))
        return;
    if (is_reset && dialect_includes(name))
        session->dialect = NULL; /* as for RESET ALL */
    if (session->settings.committed.count >= SETTINGS_LIMIT) {
        session_give_up(session, REASON_LIMIT_REACHED);
        return;
    }
    bool is_new = !table_find(&session->settings.committed, name);
    struct setting *setting = settings_name(&session->settings, name, effect->encoding);
    session_need_memory(session, setting);
    if (!setting)
        return;
    /* Only the server knows whether a failed or conditional call got as far as making the name. */
    if (is_new && (failed || effect->form == SETTING_UNKNOWN))
        settings_doubt(&session->settings, setting);
    setting->is_late |= lasts && effect->form == SETTING_UNKNOWN &&
                        plan->outline.kinds & (KIND(SQL_OTHER) | KIND(SQL_WRITE));
    if (lasts)
        session_need_memory(session, settings_change(&session->settings, setting, effect->form,
                                                     effect->form == SETTING_UNKNOWN || is_reset
                                                         ? NULL
                                                         : plan_string(plan, effect->text)));
}

static void apply_definition(struct session *session, struct prepared *prepared, bool failed)
{
    /* The unnamed statement outlives a failure to run it; preparing it again tells which it was. */
    if (failed && *prepared->entry.key)
        return;
    prepared->backend = failed ? 0 : session->prepared.backend;
    session_need_memory(session, prepared_define(&session->prepared, prepared));
    if (!prepared->definition && *prepared->entry.key)
        session_give_up(session, REASON_STATEMENT_TOO_LARGE);
}

/* The statement may have failed for bytes that the server would refuse in pgheal's query too. */
static void apply_name(struct session *session, struct name *name, bool failed)
{
    const char *text = name_text(name);
    bool may_be_invalid = failed && !name->suspected && !literal_is_portable(text, strlen(text));
    if (failed && name_must_exist(name)) { /* it may never have been there */
        if (name_kind(name) == SQL_MENTION_RELATION)
            mention(session, SQL_MENTION_LIKELY_RELATION, may_be_invalid ? SQL_HOLE : text,
                    name->encoding);
        return;
    }
    if (name_kind(name) == SQL_MENTION_VIEW && name->suspected) /* the name has meant another */
        mention(session, SQL_MENTION_LIKELY_RELATION, text, name->encoding);
    if (may_be_invalid)
        mention(session, name_kind(name), SQL_HOLE, name->encoding);
    else
        session_need_memory(session, names_mention(&session->names, name));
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

static void apply_state(struct session *session, const struct effect *effect)
{
    session->acquired |= effect->acquires;
    session->released |= effect->releases;
    if (effect->traits & SQL_CREATES && (session->may_search_temp || session->has_had_unseen_path))
        session->acquired |= SQL_STATE_TEMP;
    else if (effect->traits & SQL_CREATES)
        session->has_created = true;
    if (effect->traits & SQL_ALTERS_MODES)
        session->transaction.opener_stale = true;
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
        session_note_call(session, effect->routine);
        break;
    case EFFECT_STATE:
        apply_state(session, effect);
        break;
    case EFFECT_DEFINE:
        if (!session->transaction.snapshot &&
            (!plan->outline.kinds || *effect->prepared->entry.key))
            session->transaction.snapshot = SNAPSHOT_POSSIBLE;
        if (!failed || plan->outline.kinds) /* a bare prepare has nothing else that could fail */
            apply_definition(session, effect->prepared, failed);
        if (plan->outline.kinds)
            mention_declared_types(session, effect->prepared);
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
        mention_declared_types(session, effect->prepared);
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

WARM void session_apply(struct session *session, const struct plan *plan, unsigned completed,
                        bool failed)
{
    struct transaction *transaction = &session->transaction;
    bool may_commit = may_end_transaction(transaction, plan);
    unsigned accounted = 0; /* statements before this are known to be work or not */
    unsigned epoch = session->names.epoch;
    session->used = true;
    /* The server has run what an aborted transaction would refuse, so the record is wrong. */
    if (UNLIKELY(transaction->aborted) && completed && plan->outline.statements &&
        !(KIND(plan->outline.first_kind) & (KINDS_ENDING | KIND(SQL_ROLLBACK_TO))))
        session_note_misread(session);
    if (plan->skips_names && plan->names_epoch != epoch)
        session_need_memory(session, names_suspect_again(&session->names));
    if (plan->replaces_unnamed)
        prepared_forget(&session->prepared, "");
    /* NOTIFY is work that takes none, so work settles no doubt. */
    if (plan->outline.kinds & KINDS_WORKING && !failed &&
        transaction->snapshot != SNAPSHOT_IN_DOUBT)
        transaction->snapshot = SNAPSHOT_TAKEN;
    else if (plan->outline.kinds & KINDS_PREPARING && !transaction->snapshot)
        transaction->snapshot = SNAPSHOT_POSSIBLE;
    PLAN_EACH(effect, plan)
    {
        if (plan->strings.failed || effect->statement >= completed + failed)
            break;
        bool this_failed = effect->statement == completed;
        if (effect->kind == EFFECT_STATEMENT) {
            transaction->worked |= effect->statement > accounted;
            accounted = effect->statement + 1;
        }
        /* An aborted transaction refuses a statement before any of it runs, but for this one. */
        if (!this_failed || !transaction->aborted || plan->outline.kinds == KIND(SQL_ROLLBACK_TO))
            apply_effect(session, plan, effect, this_failed, may_commit);
    }
    if ((plan->new_form || plan->outlines) && !failed && completed >= plan->outline.statements)
        keep_shape(session, plan, epoch);
    if (may_commit) {
        settings_doubt_changes(&session->settings);
        session_end_transaction(session, true, false);
    }
    transaction->worked |= failed || (plan->outline.kinds && completed > accounted);
    transaction->aborted |= failed;
    if (plan->outline.kinds & KIND(SQL_OTHER) || plan->outline.traits & SQL_REWRITES_TABLE)
        invalidate_plans(session, transaction->in_block);
}
