#include "heal/record.h"

#include "base/clock.h"
#include "query/volatility.h"

#include <stdlib.h>
#include <string.h>

/* Prepared statements come back at their first use, and not by replay. */
static bool leaves_no_trace(const struct record *record, bool was_aborted)
{
    unsigned kinds = record->plan->outline.kinds;
    if (record->progress.failed)
        return was_aborted && !record->progress.completed;
    return kinds == KIND(SQL_PREPARE) || (!kinds && record->kind != REQUEST_CLOSE);
}

static enum reason replay_obstacle(const struct record *record, struct transaction before)
{
    const struct outline *outline = &record->plan->outline;
    if (outline->kinds & KIND(SQL_COPY))
        return REASON_REPLAY_COPY;
    if (outline->traits & SQL_LARGE_OBJECT)
        return REASON_REPLAY_LARGE_OBJECT;
    if (outline->traits & SQL_IRREVOCABLE)
        return REASON_REPLAY_IRREVOCABLE;
    if (outline->endings ||
        (outline->kinds & (KIND(SQL_PREPARE) | KIND(SQL_DEALLOCATE)) && outline->statements > 1) ||
        (!before.in_block && before.worked))
        return REASON_REPLAY_MIXED_STRING;
    return REASON_NONE;
}

static void keep_in_journal(struct link *link, const struct record *record,
                            struct transaction before)
{
    struct journal *journal = &link->session.journal;
    if (leaves_no_trace(record, before.aborted))
        return;
    journal->opens |= !before.in_block;
    journal->may_write |= record->lock || plan_may_write(record->plan);

    /* Without replay the journal serves only to prove that a lost COMMIT had nothing to commit. */
    enum reason obstacle = !link->policy->replay_transactions && journal->may_write
                               ? REASON_TRANSACTION_LOST
                               : replay_obstacle(record, before);
    if (obstacle)
        journal_obstruct(journal, obstacle);
    if (record->lock)
        journal_add(journal, record->lock, NULL, 0, ROWS_TOGETHER);
    journal_add(journal, record->request, record->plan, record->progress.digest,
                record->progress.row_mode);
}

void record_passing_dialect(struct link *link)
{
    struct session *session = &link->session;
    if (session->is_lexing_in_flux && !dialect_of(&session->dialects, link->pq, link->live))
        session_give_up(session, REASON_OUT_OF_MEMORY);
}

static void note_search_path(struct link *link)
{
    const char *path = link->identity.search_path;
    link->session.may_search_temp |= path && strstr(path, "pg_temp");
}

void record_request(struct link *link, const struct record *record)
{
    struct session *session = &link->session;
    const struct outline *outline = &record->plan->outline;
    struct transaction before = session->transaction;
    bool failed = record->progress.failed;
    if (!session->used)
        note_search_path(link);
    session_apply(session, record->plan, record->progress.completed, failed);

    session->is_lexing_in_flux |= record->plan->changes_lexing;
    record_passing_dialect(link);
    link->is_dialect_stale |= session->settings.changes.length || session->is_lexing_in_flux ||
                              outline->kinds & (KIND(SQL_SET) | KIND(SQL_DISCARD_ALL));
    link->may_have_currval = link->may_have_currval || plan_may_write(record->plan);
    if (outline->kinds == KIND(SQL_DISCARD_ALL) && !failed)
        link->may_have_currval = link->lost_currval = false;
    if (failed && outline->kinds == KIND(SQL_COMMIT) && !(outline->traits & SQL_MALFORMED) &&
        link->pipeline.is_on)
        session_lose_transaction(session, false);
    if (session->transaction.in_block && session->transaction.worked &&
        record_keeps_journal(link->policy))
        keep_in_journal(link, record, before);
}

bool record_wants_identity(const struct link *link)
{
    if (!identity_is_due(&link->identity, clock_roughly_now()))
        return false;
    if (link->identity.known)
        return true;
    /* It would pass for the login role. */
    const struct setting *user =
        table_find(&link->session.settings.committed, "session_authorization");
    return !user || user->form == SETTING_UNTOUCHED;
}

bool record_identity(struct link *link, const PGresult *answer)
{
    struct identity *identity = &link->identity;
    bool was_known = identity->known;
    bool asks_again = identity_take(identity, link->pq, link->live, answer);
    backend_note_identity(
        &(struct backend){.identity = *identity, .endpoint = link->lost.endpoint});
    /* By now the path may be the program's own, and no default. */
    if (link->session.used && !was_known) {
        note_search_path(link);
        free(identity->search_path);
        identity->search_path = NULL;
    }
    return asks_again;
}

void record_server_call(struct link *link)
{
    struct session *session = &link->session;
    PGTransactionStatusType status = link->pq->PQtransactionStatus(link->live);
    session->used = session->transaction.worked = true;
    prepared_displace_unnamed(&session->prepared);
    if (session->transaction.in_block)
        journal_obstruct(&session->journal, REASON_REPLAY_LARGE_OBJECT);
    session_settle(session, status == PQTRANS_UNKNOWN ? session_status(session) : status);
}

void record_dialect(struct link *link)
{
    struct session *session = &link->session;
    /* A connection that was given up still tells the values of the transaction that it lost. */
    if (!link->is_dialect_stale || session->transaction.worked || link->state == LINK_DOWN ||
        link->pipeline.is_broken)
        return;
    link->is_dialect_stale = session->is_lexing_in_flux = false;
    session->dialect = dialect_of(&session->dialects, link->pq, link->live);
    if (!session->dialect)
        session_give_up(session, REASON_OUT_OF_MEMORY);
}
