#include "engine/failure.h"

#include "query/volatility.h"
#include "session/result.h"

bool failure_was_in_parse(const struct libpq *pq, const struct plan *plan, const PGresult *error)
{
    if (plan->outline.statements > 1)
        return true;
    /* The parser reads no more than the syntax of these until they run. */
    if (plan->outline.traits & SQL_RUNS_PREPARED || plan->outline.kinds & KIND(SQL_PREPARE))
        return result_has_sqlstate(pq, error, "42601") &&
               !pq->PQresultErrorField(error, PG_DIAG_CONTEXT) &&
               !result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "EvaluateParams");
    return pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION);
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
