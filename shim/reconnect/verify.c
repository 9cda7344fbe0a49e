/* Whether a candidate has reached the database, the cluster and the timeline that the session was
 * on, and how that server came back. */
#include "query/history_check.h"
#include "query/known_servers.h"
#include "reconnect/hosts.h"
#include "reconnect/server_checks.h"

#include <string.h>

enum {
    MOST_FAILURES = 4 /* of one candidate that keeps cancelling the questions */
};

static bool resets(const struct candidate *candidate)
{
    return candidate->needs->goal == SEARCH_RESET;
}

static bool parameter_differs(const struct candidate *candidate, const char *name)
{
    const struct libpq *pq = candidate->backend.pq;
    const char *found = pq->PQparameterStatus(candidate->backend.conn, name);
    const char *expected = pq->PQparameterStatus(candidate->needs->lost->conn, name);
    return found && expected && strcmp(found, expected) != 0;
}

/* A reset may land anywhere that the program named, but PGHEAL_HOSTS is only for its cluster. */
static enum identity_policy level_for(const struct candidate *candidate)
{
    enum identity_policy level =
        resets(candidate) ? SAME_DATABASE : candidate->needs->policy->identity;
    return level == SAME_DATABASE && candidate->is_from_policy ? SAME_CLUSTER : level;
}

static enum reason compare_database(const struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    enum reason reason = identity_compare(&needs->lost->identity, &candidate->backend.identity,
                                          level_for(candidate));
    if (!reason && needs->session->used && !resets(candidate) &&
        parameter_differs(candidate, "server_encoding"))
        return REASON_OTHER_DATABASE;
    return reason;
}

static uint32_t later(uint32_t one, uint32_t other)
{
    return one > other ? one : other;
}

/* Another connection's hosts do not count: one may be a clone that has gone its own way. */
static uint32_t latest_timeline(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct libpq *pq = candidate->backend.pq;
    const struct identity *lost = &needs->lost->identity, *found = &candidate->backend.identity;
    uint32_t latest =
        later(lost->history.seen_timeline, later(known_timeline(lost->address, found->cluster),
                                                 known_timeline(found->address, found->cluster)));
    PQconninfoOption *options = pq->PQconninfo(needs->handle);
    struct hosts hosts = {0};
    if (!options || !hosts_init(&hosts, options, needs->policy, true))
        candidate_refuse(candidate, REASON_OUT_OF_MEMORY, NULL);
    for (unsigned i = 0; i < hosts_count(&hosts); i++) {
        const struct target *target = &BUFFER_ITEMS(&hosts.targets, struct target)[i];
        uint64_t address = known_address(*target->host ? target->host : target->address,
                                         target->port, pq->PQdb(needs->handle));
        latest = later(latest, known_timeline(address, found->cluster));
    }
    hosts_free(&hosts);
    pq->PQconninfoFree(options);
    return latest;
}

static bool is_on_older_timeline(struct candidate *candidate)
{
    uint32_t timeline = candidate->backend.identity.server.timeline;
    return candidate->needs->policy->identity == SAME_HISTORY && timeline &&
           (!resets(candidate) || candidate->is_from_policy) &&
           timeline < latest_timeline(candidate);
}

static bool may_be_same_cluster(const struct identity *lost, const struct identity *found)
{
    return identity_shares_cluster(lost, found) ||
           server_is_same_postmaster(&lost->server, &found->server);
}

static enum comeback comeback_of(const struct identity *lost, const struct identity *found)
{
    if (!may_be_same_cluster(lost, found))
        return COMEBACK_UNKNOWN;
    return lost->history.is_on_standby ? server_comeback(&lost->server, &found->server)
                                       : history_comeback(&lost->history, &found->server);
}

/* These cost more, and tell nothing new of a server that has run all along. */
static unsigned facts_of_comeback(const struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct identity *lost = &needs->lost->identity, *found = &candidate->backend.identity;
    if (resets(candidate) || !lost->known)
        return 0;
    if (found->server.in_recovery)
        return FACT(FACT_STANDBY_TIMELINE) | FACT(FACT_LAST_REPLAYED_AT);
    if (history_comeback(&lost->history, &found->server) == COMEBACK_SAME_SERVER)
        return 0;
    return FACT(FACT_LAST_REPLAYED_AT) | FACT(FACT_STATISTICS_RESET_AT) | FACT(FACT_CHECKPOINT) |
           (needs->probe ? FACT(FACT_PRIMARY_SINCE) : 0);
}

static bool is_right_kind(struct candidate *candidate)
{
    enum reason reason = compare_database(candidate);
    if (reason)
        candidate_reject(candidate, CANDIDATE_NEVER, reason);
    else if (candidate->must_be_primary && !candidate->backend.identity.primary)
        candidate_reject(candidate, CANDIDATE_STANDBY, REASON_NO_PRIMARY);
    return candidate->verdict == CANDIDATE_FIT;
}

static void note_comeback(struct identity *found, const struct identity *lost)
{
    found->comeback = comeback_of(lost, found);
    if (found->comeback == COMEBACK_SAME_SERVER)
        found->intact_until = INT64_MAX;
    else if (found->comeback && !lost->history.is_on_standby)
        found->intact_until = history_intact_until(&lost->history, &found->server);
}

bool ask_identity(struct candidate *candidate)
{
    const struct identity *lost = &candidate->needs->lost->identity;
    struct identity *found = &candidate->backend.identity;
    if (resets(candidate) && !lost->known)
        return false;
    if (!candidate->queries && !resets(candidate))
        identity_take_over_survey(found, lost, candidate->needs->policy->identity);
    if (!candidate->queries)
        identity_want(found, FACT(FACT_CLUSTER) | FACT(FACT_TIMELINE) | FACT(FACT_INSERTED));
    if (!found->facts.wanted) {
        if (!is_right_kind(candidate))
            return false;
        identity_want(found, facts_of_comeback(candidate));
    }
    if (found->facts.wanted) {
        struct buffer sql = {0};
        identity_ask(found, &sql);
        return candidate_send_text(candidate, &sql);
    }
    /* A standby may yet follow the promotion, or say that it has. */
    if (is_on_older_timeline(candidate))
        candidate_reject(candidate, found->server.in_recovery ? CANDIDATE_NOT_NOW : CANDIDATE_NEVER,
                         REASON_OLDER_TIMELINE);
    note_comeback(found, lost);
    return false;
}

void take_identity(struct candidate *candidate, const PGresult *answer)
{
    struct backend *backend = &candidate->backend;
    struct identity *found = &backend->identity;
    if (identity_take(found, backend->pq, backend->conn, answer) || !found->facts.wanted)
        return;
    /* It failed for a reason that may pass. A standby that runs nothing may yet be promoted. */
    if (is_serializable_on_standby(backend->pq, answer))
        candidate_reject(candidate, CANDIDATE_NOT_NOW, REASON_NO_PRIMARY);
    else if (++candidate->server_checks->failures == MOST_FAILURES)
        candidate_reject(candidate, CANDIDATE_NOT_NOW, REASON_TIMEOUT);
}

/* The session goes on wanting what it began with. */
void carry_identity_on(struct candidate *candidate)
{
    struct identity *found = &candidate->backend.identity;
    if (resets(candidate))
        return;
    identity_carry_on(found, &candidate->needs->lost->identity);
    found->primary |= candidate->needs->needs_primary;
    if (!candidate->needs->replays && candidate->needs->rerun == RERUN_NOTHING)
        history_forget_transaction(&found->history);
}

void server_checks_free(struct server_checks *checks)
{
    buffer_free(&checks->siblings.pids);
    *checks = (struct server_checks){0};
}
