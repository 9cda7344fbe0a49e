/* Asks a candidate's catalog what the session's statements may have done. */
#include "reconnect/session_checks.h"

static bool continue_lookup(struct candidate *candidate, enum reason if_stopped)
{
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    struct buffer sql = {0};
    if (catalog_lookup_ask(lookup, candidate->backend.conn, &sql))
        return candidate_send_text(candidate, &sql);
    buffer_free(&sql);
    if (lookup->is_stopped && if_stopped)
        candidate_refuse(candidate, if_stopped, NULL);
    return false;
}

bool ask_about_journal(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    if (!needs->proves_journal)
        return false;
    if (!candidate->queries) {
        catalog_lookup_start(lookup, LOOKUP_PROOF, needs->session);
        catalog_lookup_add_journal(lookup, needs->lost->conn);
    }
    return continue_lookup(candidate, REASON_OUTCOME_UNKNOWN);
}

bool ask_about_routines(struct candidate *candidate)
{
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    if (!candidate->queries) {
        catalog_lookup_start(lookup, LOOKUP_STATE, candidate->needs->session);
        catalog_lookup_add_routines(lookup, candidate->needs->replays);
    }
    return continue_lookup(candidate, lookup->found == SQL_STATE_TRANSACTION_LOCK
                                          ? REASON_REPLAY_LOCK
                                          : REASON_ROUTINE_STATE);
}

bool ask_about_work(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    bool must_be_read = needs->rerun == RERUN_READ;
    if (!must_be_read && !candidate->is_standby_fallback)
        return false;
    if (!candidate->queries) {
        catalog_lookup_start(lookup, LOOKUP_PROOF, needs->session);
        if (needs->add_work)
            needs->add_work(needs->work, lookup);
    }
    if (continue_lookup(candidate, must_be_read ? REASON_UNPROVEN_READ : REASON_NONE))
        return true;
    if (lookup->is_stopped)
        candidate_reject(candidate, CANDIDATE_NO_FALLBACK, REASON_NO_PRIMARY);
    return false;
}

void take_catalog_answer(struct candidate *candidate, const PGresult *answer)
{
    catalog_lookup_take(&candidate->session_checks->lookup, candidate->backend.conn, answer);
}
