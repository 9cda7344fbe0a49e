/* Enters a request that has run in the session, and in the journal where the policy keeps one. */
#pragma once

#include "heal/link.h"

struct record {
    enum request_kind kind;
    const struct request *request; /* as sent; NULL if it was not kept */
    const struct request *lock;    /* what was sent just before it, or NULL */
    const struct plan *plan;
    struct progress progress;
};

void record_request(struct link *link, const struct record *record);

/* The identity is asked for before the first statement, and later if that was not possible. */
bool record_wants_identity(const struct link *link);
bool record_identity(struct link *link, const PGresult *answer);

/* libpq has talked to the server by itself. */
void record_server_call(struct link *link);

/* Notes the dialect of the session, if it may have changed and no transaction colours it. */
void record_dialect(struct link *link);

static inline bool record_keeps_journal(const struct policy *policy)
{
    return policy->replay_transactions || policy->retry == RETRY_EXACT;
}

static inline bool record_wants_digest(const struct link *link, const struct plan *plan)
{
    return link->policy->replay_transactions && !link->session.journal.obstacle &&
           (link->session.transaction.in_block || link->pipeline.is_on ||
            plan->outline.block == BLOCK_OPENED);
}

/* Notes one that may last only for the transaction, for the routines that are called under it. */
void record_passing_dialect(struct link *link);
