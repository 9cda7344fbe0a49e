/* Whether the session may go on on this server: nobody meant to stop it, the server has all that it
 * was told of, and no lock that another connection held for it is gone. */
#include "query/columns.h"
#include "query/history_check.h"
#include "reconnect/server_checks.h"
#include "session/result.h"

#include <inttypes.h>

enum {
    MOST_SIBLING_QUERIES = 4 /* another thread may be just releasing its lock */
};

/* A server that does not tell when it started may be the same. */
static bool may_still_run(const struct server_state *lost, const struct server_state *found)
{
    return !lost->started_at || !found->started_at || server_is_same_postmaster(lost, found);
}

static bool lost_unlogged_tables(const struct history *history, const struct server_state *found)
{
    enum comeback comeback = history_comeback(history, found);
    return history->has_primary && comeback != COMEBACK_SAME_SERVER &&
           comeback != COMEBACK_CLEAN_RESTART;
}

static bool may_lack_unseen_commit(const struct history *history, const struct identity *found)
{
    if (!found->lost_unlogged_tables)
        return false;
    return found->comeback == COMEBACK_CRASH ? history->durability == DURABILITY_NONE
                                             : found->intact_until < history->idle_at;
}

static void reject_for_lost_commit(struct candidate *candidate)
{
    if (candidate->backend.identity.server.in_recovery)
        candidate_reject(candidate, CANDIDATE_NOT_NOW, REASON_STANDBY_BEHIND);
    else
        candidate_refuse(candidate, REASON_LOST_COMMIT, NULL);
}

bool ask_about_history(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct identity *lost = &needs->lost->identity;
    struct identity *found = &candidate->backend.identity;
    struct buffer sql = {0};
    if (candidate->queries || needs->goal == SEARCH_RESET)
        return false;
    if (needs->needs_restart && may_still_run(&lost->server, &found->server))
        candidate_refuse(candidate, REASON_TERMINATED, NULL);
    if (needs->policy->identity != SAME_HISTORY || candidate->verdict != CANDIDATE_FIT)
        return false;
    found->lost_unlogged_tables = lost_unlogged_tables(&lost->history, &found->server);

    /* The commit that was found is the session's last, and WAL has no gaps. */
    if (candidate->outcome == OUTCOME_COMMITTED)
        return false;
    found->may_lack_unseen_commit = may_lack_unseen_commit(&lost->history, found);
    enum history_verdict verdict = history_judge(&lost->history, &found->server, found->durability);
    found->relies_on_synchronous_commit = verdict == HISTORY_INTACT_IF_FLUSHED;
    if (verdict == HISTORY_ASK_ABOUT_TRIGGERS)
        history_ask_about_triggers(&sql);
    else if (verdict == HISTORY_BEHIND || verdict == HISTORY_LOST)
        reject_for_lost_commit(candidate);
    else if (verdict == HISTORY_OTHER_SERVER)
        candidate_reject(candidate, CANDIDATE_NEVER, REASON_LOST_COMMIT);
    return candidate_send_text(candidate, &sql);
}

void take_history(struct candidate *candidate, const PGresult *answer)
{
    const struct libpq *pq = candidate->backend.pq;
    if (!result_has_row(pq, answer) || result_is_true(pq, answer, 0, 0))
        reject_for_lost_commit(candidate);
}

static void ask_who_holds_locks(const struct buffer *pids, struct buffer *sql)
{
    buffer_add(sql, TO_THE_PRIMARY "SET LOCAL search_path = pg_catalog; SELECT count(DISTINCT pid) "
                                   "FROM pg_locks WHERE locktype = 'advisory' AND granted "
                                   "AND pid IN (0");
    for (size_t i = 0; i < BUFFER_COUNT(pids, uint32_t); i++)
        buffer_format(sql, ", %" PRIu32, BUFFER_ITEMS(pids, uint32_t)[i]);
    buffer_add(sql, ")");
}

bool ask_about_siblings(struct candidate *candidate)
{
    struct server_checks *checks = candidate->server_checks;
    struct sibling_locks *siblings = &checks->siblings;
    struct buffer sql = {0};
    if (checks->are_siblings_intact || candidate->needs->goal == SEARCH_RESET)
        return false;
    lock_holders_survey(siblings, candidate->needs->lost, &candidate->backend.identity);
    if (siblings->pids.failed)
        candidate_refuse(candidate, REASON_OUT_OF_MEMORY, NULL);
    else if (siblings->is_any_lost ||
             (siblings->pids.length && candidate->queries == MOST_SIBLING_QUERIES))
        candidate_refuse(candidate, REASON_SIBLING_LOCK, NULL);
    else if (siblings->pids.length)
        ask_who_holds_locks(&siblings->pids, &sql);
    return candidate_send_text(candidate, &sql);
}

void take_siblings(struct candidate *candidate, const PGresult *answer)
{
    struct server_checks *checks = candidate->server_checks;
    checks->are_siblings_intact = column_number(candidate->backend.pq, answer, 0) ==
                                  BUFFER_COUNT(&checks->siblings.pids, uint32_t);
    candidate->is_paused = !checks->are_siblings_intact;
}
