/* Opens the program's transaction on a backend that lacks it, and does its work again. */
#include "heal/loss.h"
#include "heal/step.h"
#include "session/result.h"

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

static bool start_replay(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    const struct journal *journal = &link->session.journal;
    if (!link->owes_transaction || attempt->replayed == journal_length(journal)) {
        link->owes_transaction = false;
        return false;
    }
    const struct journal_entry *entry = journal_at(journal, attempt->replayed);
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

static void finish_replay(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    const struct journal_entry *entry = journal_at(&link->session.journal, attempt->replayed);
    if (attempt->preparing_stage) {
        if (prepare_finish(link))
            give_up(link, REASON_REPLAY_DIFFERS);
        return;
    }
    bool failed = result_is_error(link->pq, attempt->answer);
    for (struct prepared **use = entry->uses; use && *use; use++)
        if ((entry->forgets && !failed) || !*(*use)->entry.key)
            (*use)->backend = 0;
    attempt->replayed++;
    if (entry->is_own ? failed : attempt->replay_digest != entry->digest)
        give_up(link, REASON_REPLAY_DIFFERS);
}

const struct step replay_step = {start_replay, take_replayed, finish_replay, .repeats = true,
                                 .is_quiet = true};
