/* Terminates the lost connection's backend, and finds out whether its commit took effect. */
#include "reconnect/server_checks.h"

bool ask_to_terminate(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    struct termination *termination = &candidate->server_checks->termination;
    struct buffer sql = {0};
    if (!needs->ends_old_backend)
        return false;
    if (!candidate->queries)
        termination_start(termination, &needs->lost->identity, &needs->lost->local_address,
                          needs->probe, &candidate->backend.identity);
    termination_ask(termination, &sql);
    return candidate_send_text(candidate, &sql);
}

void take_termination(struct candidate *candidate, const PGresult *answer)
{
    termination_take(&candidate->server_checks->termination, candidate->backend.pq, answer);
}

static bool can_tell_outcome(const struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct identity *found = &candidate->backend.identity;
    return (identity_shares_cluster(&needs->lost->identity, found) ||
            server_is_same_postmaster(&needs->probe->server, &found->server)) &&
           outcome_is_known_to(needs->probe, &found->server);
}

bool ask_outcome(struct candidate *candidate)
{
    const struct probe *probe = candidate->needs->probe;
    const struct backend *backend = &candidate->backend;
    const struct server_state *server = &backend->identity.server;
    enum outcome outcome = candidate->server_checks->outcome;
    struct buffer sql = {0};
    if (!probe)
        return false;
    if (!can_tell_outcome(candidate))
        candidate_reject(candidate, CANDIDATE_NEVER, REASON_OUTCOME_UNKNOWN);
    else if (outcome == OUTCOME_PENDING)
        outcome_add_question(&sql, probe, server);
    else if (outcome == OUTCOME_CRASHED)
        outcome_add_crash_question(&sql, probe, server,
                                   backend->pq->PQserverVersion(backend->conn));
    else if (outcome == OUTCOME_UNREPLICATED)
        outcome_add_barrier(&sql, probe, server);
    else if (outcome == OUTCOME_UNKNOWN)
        candidate_refuse(candidate, REASON_OUTCOME_UNKNOWN, NULL);
    else
        candidate->outcome = outcome;
    return candidate_send_text(candidate, &sql);
}

void take_outcome(struct candidate *candidate, const PGresult *answer)
{
    const struct probe *probe = candidate->needs->probe;
    const struct libpq *pq = candidate->backend.pq;
    enum outcome *outcome = &candidate->server_checks->outcome;
    if (*outcome == OUTCOME_UNREPLICATED)
        *outcome = outcome_judge_barrier(pq, answer);
    else if (*outcome == OUTCOME_CRASHED)
        *outcome = outcome_judge_crash(probe, pq, answer);
    else
        *outcome = outcome_judge(probe, &candidate->backend.identity.server, pq, answer);
    candidate->is_paused = *outcome == OUTCOME_PENDING;
}
