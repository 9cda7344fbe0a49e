/* Asks a candidate's catalog what the session's statements may have done. */
#include "query/catalog_traces.h"
#include "reconnect/server_checks.h"
#include "reconnect/session_checks.h"

#include <string.h>

/* Returns whether a query has left. */
static bool continue_lookup(struct candidate *candidate)
{
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    struct buffer sql = {0};
    if (catalog_lookup_ask(lookup, candidate->backend.conn, &sql))
        return candidate_send_text(candidate, &sql);
    buffer_free(&sql);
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
    if (continue_lookup(candidate))
        return true;
    if (lookup->is_stopped)
        candidate_refuse(candidate, REASON_OUTCOME_UNKNOWN, lookup->culprit);
    return false;
}

/* If no transaction has written since the lost backend began, the catalog is the one that it had.
 */
static void recall_past(struct catalog_lookup *lookup, const struct candidate *candidate)
{
    const struct identity *lost = &candidate->needs->lost->identity;
    const struct identity *found = &candidate->backend.identity;
    struct survey *survey = lost->facts.survey;
    bool is_same_postmaster = server_is_same_postmaster(&lost->server, &found->server);
    if (found->next_xid != lost->first_xid || found->lost_unlogged_tables || !is_same_postmaster)
        lookup->first_xid = lost->first_xid;
    if (!identity_has_survey(lost) || survey->has_gap || identity_ran_unsurveyed(lost))
        return;
    lookup->past = (struct catalog_past){
        survey, lost->surveyed_at, lost->user, !is_same_postmaster,
        .server_version = candidate->backend.pq->PQserverVersion(candidate->backend.conn)};
    lookup->past.is_present = !lookup->first_xid && found->next_xid &&
                              found->next_xid == survey->oldest_xid && !found->server.in_recovery;
    uint32_t began = lost->surveyed_xid ? lost->surveyed_xid : lost->first_xid;
    lookup->xids =
        (struct catalog_xids){.surveyed = survey->oldest_xid, .began = began, .unsettled = began};
}

static void start_state_lookup(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    const struct identity *lost = &needs->lost->identity, *found = &candidate->backend.identity;
    catalog_lookup_start(lookup, LOOKUP_STATE, needs->session);
    if (needs->goal != SEARCH_RESET && identity_shares_cluster(lost, found) &&
        lost->database == found->database)
        recall_past(lookup, candidate);
}

bool ask_about_tally(struct candidate *candidate)
{
    struct buffer sql = {0};
    if (!candidate->queries)
        start_state_lookup(candidate);
    return catalog_traces_ask(&candidate->session_checks->lookup, &sql) &&
           candidate_send_text(candidate, &sql);
}

void take_tally(struct candidate *candidate, const PGresult *answer)
{
    catalog_traces_take(&candidate->session_checks->lookup, answer);
}

static void refuse_chain(struct catalog_lookup *lookup)
{
    unsigned wanted = lookup->wanted;
    lookup->wanted = wanted & FINDING_MODES ? SQL_STATE_SETTING : 0;
    walk_find(lookup, SQL_STATE_SETTING, REASON_HIDDEN_STATE);
    lookup->wanted = wanted;
}

static void find_default_modes(void *lookup, const struct sql_setting *setting)
{
    if (strncmp(setting->name, "default_transaction_", strlen("default_transaction_")) == 0)
        refuse_chain(lookup);
}

/* What the program's own text does to them is on record. */
static void find_modes(void *context, struct sql_lexer text)
{
    struct catalog_lookup *lookup = context;
    struct sql_statement summary;
    if (!lookup->source)
        return;
    sql_read_body(&text, &(struct sql_visitor){lookup, .setting = find_default_modes}, &summary);
    if (summary.traits & SQL_ALTERS_MODES)
        refuse_chain(lookup);
}

static void add_to_state_lookup(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    const struct identity *found = &candidate->backend.identity;
    bool has_cursors = needs->goal != SEARCH_RESET && held_cursors_count(&needs->session->cursors);
    lookup->on_text = needs->chains ? find_modes : NULL;
    lookup->context = lookup;
    catalog_lookup_add_session(
        lookup, (found->lost_unlogged_tables ? FINDING_UNLOGGED : 0) |
                    (needs->chains ? FINDING_MODES : 0) | (has_cursors ? FINDING_CURSOR_USE : 0) |
                    (found->may_lack_unseen_commit || has_cursors ? FINDING_WRITE : 0) |
                    (found->relies_on_synchronous_commit ? FINDING_COMMIT_SETTING : 0));
    catalog_lookup_add_siblings(lookup, &candidate->server_checks->siblings.footprint);
    catalog_lookup_add_undescribed(lookup, needs->lost->conn);
    if (needs->replays)
        catalog_lookup_add_journal(lookup, needs->lost->conn);
    if (needs->rerun == RERUN_WRITE && needs->add_work)
        needs->add_work(needs->work, lookup);
}

/* One walk serves the session's past and the writes that are to run again. */
bool ask_about_routines(struct candidate *candidate)
{
    struct catalog_lookup *lookup = &candidate->session_checks->lookup;
    if (!candidate->queries)
        add_to_state_lookup(candidate);
    /* Any round of the walk may find a draw. */
    if (candidate->needs->goal != SEARCH_RESET && lookup->session->may_have_currval)
        catalog_lookup_add_handlers(lookup);
    if (continue_lookup(candidate))
        return true;
    enum reason reason = lookup->reason ? lookup->reason : REASON_HIDDEN_STATE;
    if (reason == REASON_IRREVOCABLE && candidate->needs->replays)
        reason = REASON_REPLAY_IRREVOCABLE;
    if (lookup->is_stopped && lookup->past.survey) /* the cause may be gone for later sessions */
        survey_expire(lookup->past.survey);
    if (lookup->is_stopped)
        candidate_refuse(candidate, reason, lookup->culprit);
    return false;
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
    if (continue_lookup(candidate))
        return true;
    if (lookup->is_stopped && must_be_read)
        candidate_refuse(candidate, REASON_UNPROVEN_READ, lookup->culprit);
    else if (lookup->is_stopped)
        candidate_reject(candidate, CANDIDATE_NO_FALLBACK, REASON_NO_PRIMARY);
    return false;
}

void take_catalog_answer(struct candidate *candidate, const PGresult *answer)
{
    catalog_lookup_take(&candidate->session_checks->lookup, candidate->backend.conn, answer);
}
