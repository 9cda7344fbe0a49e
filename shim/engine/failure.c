#include "engine/failure.h"

#include "query/volatility.h"
#include "session/result.h"

/* Only the parser gives a position, though not always. It reads no more than the syntax of a
 * utility statement until that runs. */
enum parse_outcome failure_parse_outcome(const struct libpq *pq, const struct plan *plan,
                                         const PGresult *error)
{
    const struct outline *outline = &plan->outline;
    bool has_position = pq->PQresultErrorField(error, PG_DIAG_STATEMENT_POSITION);
    bool is_query = (outline->kinds == KIND(SQL_READ) || outline->traits & SQL_PLAIN_WRITE) &&
                    !(outline->traits & (SQL_RUNS_PREPARED | SQL_COPIES_OUT));
    if (outline->statements > 1 ||
        (has_position &&
         (is_query || result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "scanner_yyerror"))))
        return PARSE_FAILED;
    if (result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "EvaluateParams"))
        return PARSE_PASSED;
    bool is_read_late = outline->traits & SQL_RUNS_PREPARED || outline->kinds & KIND(SQL_PREPARE);
    return result_has_sqlstate(pq, error, "42601") || (has_position && !is_read_late)
               ? PARSE_IN_DOUBT
               : PARSE_PASSED;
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
