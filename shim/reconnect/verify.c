/* Whether a candidate has reached the database and the cluster that the session was on. */
#include "reconnect/server_checks.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_IDENTITY_QUERIES = 4 /* to one candidate that keeps cancelling them */
};

static bool parameter_differs(const struct candidate *candidate, const char *name)
{
    const struct libpq *pq = candidate->backend.pq;
    const char *found = pq->PQparameterStatus(candidate->backend.conn, name);
    const char *expected = pq->PQparameterStatus(candidate->needs->lost->conn, name);
    return found && expected && strcmp(found, expected) != 0;
}

static void judge_identity(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct identity *found = &candidate->backend.identity;
    bool resets = needs->goal == SEARCH_RESET;
    bool any_cluster =
        (needs->policy->identity == SAME_DATABASE || resets) && !candidate->is_from_policy;
    enum reason reason = identity_compare(&needs->lost->identity, found, any_cluster);
    if (!reason && needs->session->used && !resets &&
        parameter_differs(candidate, "server_encoding"))
        reason = REASON_OTHER_DATABASE;
    if (reason)
        candidate_reject(candidate, CANDIDATE_NEVER, reason);
    else if (candidate->must_be_primary && !found->primary)
        candidate_reject(candidate, CANDIDATE_STANDBY, REASON_NO_PRIMARY);
}

bool ask_identity(struct candidate *candidate)
{
    const struct identity *expected = &candidate->needs->lost->identity;
    struct identity *found = &candidate->backend.identity;
    if (!candidate->queries) {
        found->detail = expected->detail < 0 ? 0 : expected->detail;
        if (candidate->needs->goal == SEARCH_RESET && !expected->known)
            return false;
    }
    if (!found->known)
        return candidate_send(candidate,
                              &(struct request){REQUEST_QUERY, .sql = identity_query(found)});
    judge_identity(candidate);
    return false;
}

void take_identity(struct candidate *candidate, const PGresult *answer)
{
    struct backend *backend = &candidate->backend;
    /* A standby answers nothing where SERIALIZABLE is the default. It may yet be promoted. */
    if (candidate->needs->lost->identity.login && candidate->needs->goal != SEARCH_RESET &&
        result_field_is(backend->pq, answer, PG_DIAG_SOURCE_FUNCTION,
                        "GetSerializableTransactionSnapshot"))
        candidate_reject(candidate, CANDIDATE_NOT_NOW, REASON_NO_PRIMARY);
    else if (result_is_cancellation(backend->pq, answer) &&
             candidate->queries >= MOST_IDENTITY_QUERIES)
        candidate_reject(candidate, CANDIDATE_NOT_NOW, REASON_TIMEOUT);
    else
        identity_take(&backend->identity, backend->pq, backend->conn, answer);
}

/* The session goes on wanting what it began with. */
void carry_identity_on(struct candidate *candidate)
{
    const struct identity *lost = &candidate->needs->lost->identity;
    struct identity *found = &candidate->backend.identity;
    if (candidate->needs->goal == SEARCH_RESET)
        return;
    if (lost->known) {
        found->primary = lost->primary;
        free(found->search_path);
        found->search_path = lost->search_path ? strdup(lost->search_path) : NULL;
    }
    found->primary |= lost->primary || candidate->needs->needs_primary;
}

void server_checks_free(struct server_checks *checks)
{
    *checks = (struct server_checks){0};
}
