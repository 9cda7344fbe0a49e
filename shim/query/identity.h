/* Which database, role, cluster and backend a connection has reached, kept up to date. */
#pragma once

#include "query/identity_state.h"
#include "query/identity_survey.h"

/* Starts with what the connection told unasked. */
void identity_init(struct identity *identity, const struct libpq *pq, PGconn *conn,
                   const struct policy *policy);

/* It is due until it is known, and then once a minute, to keep the server's clock. */
static inline bool identity_is_due(const struct identity *identity, int64_t now)
{
    return now >= identity->due_at ||
           (identity->history.wants_reading && identity->known && identity->due_at != INT64_MAX);
}

/* To be sent at once, as a simple query, outside any transaction block. */
void identity_ask(struct identity *identity, struct buffer *sql);

/* Takes the first error, or else the last result. Returns whether to ask again at once. */
bool identity_take(struct identity *identity, const struct libpq *pq, PGconn *conn,
                   const PGresult *result);

/* Makes the next questions those that a replacement must answer besides. */
void identity_want(struct identity *identity, unsigned facts);

/* Why found is not the database that expected was on, as far as this level of the policy cares. */
enum reason identity_compare(const struct identity *expected, const struct identity *found,
                             enum identity_policy level);

static inline bool identity_needs_primary(const struct identity *identity)
{
    return identity->primary || identity->history.has_written;
}

static inline bool identity_shares_cluster(const struct identity *one, const struct identity *other)
{
    return one->cluster && one->cluster == other->cluster;
}

/* Makes a replacement's identity carry on the session's. */
void identity_carry_on(struct identity *identity, const struct identity *lost);

void identity_free(struct identity *identity);
