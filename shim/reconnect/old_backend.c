/* Terminates the lost connection's backend, and finds out whether its commit took effect. */
#include "reconnect/server_checks.h"
#include "session/result.h"

bool ask_to_terminate(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    struct buffer sql = {0};
    if (!candidate->queries && needs->ends_old_backend)
        outcome_add_dismissal(&sql, &needs->lost->identity, needs->probe);
    return candidate_send_text(candidate, &sql);
}

bool ask_outcome(struct candidate *candidate)
{
    const struct probe *probe = candidate->needs->probe;
    const struct backend *backend = &candidate->backend;
    enum outcome outcome = candidate->server_checks->outcome;
    struct buffer sql = {0};
    if (!probe)
        return false;
    if (outcome == OUTCOME_PENDING)
        outcome_add_question(&sql, probe);
    else if (outcome == OUTCOME_CRASHED)
        outcome_add_crash_question(&sql, probe, backend->pq->PQserverVersion(backend->conn));
    else if (outcome == OUTCOME_UNREPLICATED)
        outcome_add_barrier(&sql, probe);
    else if (outcome == OUTCOME_UNKNOWN)
        candidate_refuse(candidate, REASON_OUTCOME_UNKNOWN, NULL);
    else
        candidate->outcome = outcome;
    return candidate_send_text(candidate, &sql);
}

void take_outcome(struct candidate *candidate, const PGresult *answer)
{
    const struct search_needs *needs = candidate->needs;
    const struct libpq *pq = candidate->backend.pq;
    enum outcome *outcome = &candidate->server_checks->outcome;
    if (*outcome == OUTCOME_UNREPLICATED)
        *outcome = result_is_error(pq, answer) ? OUTCOME_UNKNOWN : OUTCOME_COMMITTED;
    else if (*outcome == OUTCOME_CRASHED)
        *outcome = outcome_judge_crash(needs->probe, pq, answer);
    else
        *outcome = outcome_judge(needs->probe, &needs->lost->identity, &candidate->backend.identity,
                                 pq, answer);
    candidate->is_paused = *outcome == OUTCOME_PENDING;
}
