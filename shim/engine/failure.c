#include "engine/failure.h"

#include "query/volatility.h"
#include "session/result.h"

/* Only the parser gives a position. It reads no more than the syntax of these until they run. */
bool failure_was_in_parse(const struct libpq *pq, const struct plan *plan, const PGresult *error)
{
    bool is_read_late =
        plan->outline.traits & SQL_RUNS_PREPARED || plan->outline.kinds & KIND(SQL_PREPARE);
    return pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION) &&
           (!is_read_late || result_has_sqlstate(pq, error, "42601"));
}

bool failure_may_be_in_commit(const struct connection *connection, const struct command *command,
                              const struct plan *plan, const PGresult *error)
{
    const struct libpq *pq = connection->pq;
    const struct transaction *transaction = &connection->session.transaction;
    return command->progress.failed &&
           command->progress.completed + 1 == plan->outline.statements &&
           connection->batch.statement &&
           (transaction->in_block ? transaction->is_implicit
                                  : plan_may_write(plan) && command->progress.completed) &&
           !pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION) &&
           !result_has_sqlstate(pq, error, "42P05") && !result_has_sqlstate(pq, error, "26000");
}

bool failure_ends_block(const struct connection *connection, const struct command *command,
                        const struct plan *plan)
{
    unsigned kinds = plan->outline.kinds;
    return (kinds == KIND(SQL_COMMIT) || kinds == KIND(SQL_PREPARE_TRANSACTION)) &&
           !(plan->outline.traits & SQL_MALFORMED) && !command->request->count &&
           !result_has_sqlstate(connection->pq, command->answer, "08P01") &&
           !result_is_cancellation(connection->pq, command->answer);
}
