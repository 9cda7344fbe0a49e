/* Enters what has run in the session, its journal and its history. */
#pragma once

#include "engine/connection.h"

/* Enters the statement of a plain batch. status is the server's, or PQTRANS_UNKNOWN. */
void record_statement(struct connection *connection, PGTransactionStatusType status);

/* Enters the answered commands of a pipeline, and drops them. */
void record_answered(struct connection *connection);

/* The plan of a pipeline's request, made now that all before it is in the session. */
const struct plan *record_plan_of(struct connection *connection, const struct command *command);

/* Prepares to observe the results of a request that is about to be sent. */
void record_sending(struct connection *connection, struct command *command);

/* Tells the journal what the new backend's server has been through. */
void record_adoption(struct connection *connection);

/* libpq has talked to the server by itself. */
void record_function_call(struct connection *connection);

/* Notes the settings that give SQL its meaning, unless a transaction may have its own. */
void record_dialect(struct connection *connection);

/* Notes ones that may last only for the transaction, for the routines called under them. */
void record_passing_dialect(struct connection *connection);

/* The identity is asked for before the first statement, or later if that was not possible. */
bool record_wants_identity(const struct connection *connection);

/* Returns whether to ask again at once. */
bool record_identity(struct connection *connection, const PGresult *answer);

/* Lets the process's other connections know whether this one holds a session lock. */
void record_locks(struct connection *connection);

static inline bool record_keeps_journal(const struct policy *policy)
{
    return policy->replay_transactions || policy->retry == RETRY_EXACT;
}
