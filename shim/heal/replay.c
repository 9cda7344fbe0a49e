/* Opens the program's transaction on a backend that lacks it, and does its work again. */
#include "heal/loss.h"
#include "heal/step.h"
#include "session/result.h"

#include <stdio.h>

enum {
    LEAST_PATIENCE = 250 /* ms */
};

static void give_up(struct link *link, enum reason reason)
{
    if (link->call.conflict_stage == CONFLICT_NONE)
        loss_report(link, reason, NULL);
    else if (!conflict_retry(link, link->call.attempt.answer))
        conflict_concede(link);
}

static bool start_reopen(struct link *link)
{
    struct session *session = &link->session;
    if (!link->owes_transaction)
        return false;
    if (loss_rolls_back(link)) {
        session_lose_transaction(session, true);
        session->transaction.lost = false;
    }
    const struct buffer *opener = &session->transaction.opener;
    return !session->journal.opens && step_send_text(link, opener->length ? opener->data : "BEGIN");
}

static void finish_reopen(struct link *link)
{
    if (result_is_error(link->pq, link->call.attempt.answer))
        give_up(link, REASON_TRANSACTION_LOST);
}

const struct step reopen_step = {start_reopen, NULL, finish_reopen, .is_quiet = true,
                                 .is_brief = true};

/* The unnamed statement comes last, since preparing another by SQL would destroy it. */
static struct prepared *first_absent(const struct link *link, const struct journal_entry *entry)
{
    struct prepared *unnamed = NULL;
    for (struct prepared **use = entry->uses; use && *use; use++) {
        if (!prepared_is_absent(&link->session.prepared, *use))
            continue;
        if (*(*use)->entry.key)
            return *use;
        unnamed = *use;
    }
    return unnamed;
}

/* Another may have taken a lock in the gap. The server bounds the wait for it, so that no event
 * loop needs a timer. The limit is lifted before any savepoint or SET could keep or show it, and
 * one of the program's own is left alone. Returns whether it sent anything. */
static bool switch_patience(struct link *link, bool is_impatient)
{
    struct attempt *attempt = &link->call.attempt;
    if (attempt->is_impatient == is_impatient)
        return false;
    attempt->is_impatient = is_impatient;
    if (!is_impatient && !attempt->lock_limit)
        return false;
    int64_t left = link->policy->timeout - link->call.waited, old_limit = attempt->lock_limit;
    /* An odd number is shown in the unit that it was given in. */
    attempt->lock_limit = is_impatient ? (left > LEAST_PATIENCE ? left : LEAST_PATIENCE) | 1 : 0;
    char sql[256];
    (void)snprintf(sql, sizeof sql,
                   "SELECT pg_catalog.set_config('lock_timeout', '%d', true) WHERE "
                   "pg_catalog.texteq(pg_catalog.current_setting('lock_timeout'), '%d%s')",
                   (int)attempt->lock_limit, (int)old_limit, old_limit ? "ms" : "");
    attempt->is_switching = true;
    return step_send_text(link, sql);
}

static void finish_switch(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    attempt->is_switching = false;
    if (!result_has_row(link->pq, attempt->answer))
        attempt->lock_limit = 0;
    if (result_is_error(link->pq, attempt->answer))
        give_up(link, REASON_REPLAY_DIFFERS);
}

static bool start_replay(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    const struct journal *journal = &link->session.journal;
    if (!link->owes_transaction)
        return false;
    if (attempt->replayed == journal_length(journal))
        return link->owes_transaction = switch_patience(link, false);
    const struct journal_entry *entry = journal_at(journal, attempt->replayed);
    if (switch_patience(link, entry->kinds && !(entry->kinds & ~KINDS_WORKING) &&
                                  link->call.conflict_stage == CONFLICT_NONE))
        return true;
    link->call.is_replayed |= link->call.conflict_stage == CONFLICT_NONE;
    if (prepare_continue(link, first_absent(link, entry), false))
        return true;
    attempt->replay_digest = 0;
    step_send(link, entry->request);
    request_set_row_mode(link->pq, link->live, entry->row_mode);
    return true;
}

static void take_replayed(struct link *link, PGresult *result)
{
    struct attempt *attempt = &link->call.attempt;
    attempt->replay_digest = result_digest(link->pq, result, attempt->replay_digest);
    result_keep_telling(link->pq, &attempt->answer, result);
}

static enum reason reason_for_difference(const struct link *link)
{
    return result_has_sqlstate(link->pq, link->call.attempt.answer, "55P03")
               ? REASON_REPLAY_BLOCKED
               : REASON_REPLAY_DIFFERS;
}

static void finish_replay(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    if (attempt->is_switching) {
        finish_switch(link);
        return;
    }
    if (attempt->preparing_stage) {
        if (prepare_finish(link))
            give_up(link, reason_for_difference(link));
        return;
    }
    const struct journal_entry *entry = journal_at(&link->session.journal, attempt->replayed);
    bool failed = result_is_error(link->pq, attempt->answer);
    for (struct prepared **use = entry->uses; use && *use; use++)
        if ((entry->forgets && !failed) || !*(*use)->entry.key)
            (*use)->backend = 0;
    attempt->replayed++;
    if (entry->is_own ? failed : attempt->replay_digest != entry->digest) {
        give_up(link, reason_for_difference(link));
    } else if (failed) { /* which undid the limit too */
        attempt->is_impatient = false;
        attempt->lock_limit = 0;
    }
}

const struct step replay_step = {start_replay, take_replayed, finish_replay, .repeats = true,
                                 .is_quiet = true};
