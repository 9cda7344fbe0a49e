#include "engine/rider.h"

#include "engine/step.h"
#include "query/columns.h"
#include "session/result.h"
#include "session/source.h"
#include "sql/insert.h"
#include "sql/span.h"

static const char time_query[] = NO_LOAD_BALANCE "SELECT " TIME_OF("CURRENT_TIMESTAMP");

/* In a pipeline the session does not yet know what the unanswered requests do. */
static bool lacks_time(struct connection *connection)
{
    const struct session *session = &connection->session;
    const struct outline *outline = &connection->batch.plan.outline;
    struct run *run = &connection->batch.run;
    if (outline->block) {
        run->block = outline->block;
        run->has_asked_time = false;
    }
    if (run->has_asked_time || outline->endings)
        return false;
    return run->block ? run->block == BLOCK_OPENED
                      : session->transaction.in_block && !session->transaction.aborted &&
                            journal_lacks_time(&session->journal);
}

/* Each of these takes a snapshot, so the question fixes none that the program would not. It
 * goes ahead of the Parse where it would destroy the statement, or the plan will not know that. */
static bool may_return_generated(const struct connection *connection, const struct request *request)
{
    const struct plan *plan = &connection->batch.plan;
    struct source source;
    if (request->kind == REQUEST_PREPARE)
        return (!*request->name || !connection->batch.statement) &&
               sql_returns_inserted(dialect_lexer(connection->pq, connection->live, request->sql));
    if (request_uses_unnamed(request) ||
        plan->outline.kinds & ~(KINDS_WORKING | KINDS_SAVEPOINT | KIND(SQL_BEGIN)))
        return false;
    if (plan->outline.kinds & KIND(SQL_READ) && observation_calls_sequence(plan))
        return true;
    return plan->outline.kinds & KIND(SQL_WRITE) &&
           source_find(&source, connection->pq, connection->live, request,
                       plan_prepared(plan, EFFECT_USE)) &&
           sql_returns_inserted(source.text);
}

/* A text that is cut short would run on into the rider, and get another syntax error. */
static bool append(struct connection *connection, struct request *request, const char *sql,
                   struct buffer *text)
{
    if (connection->batch.plan.outline.traits & (SQL_MALFORMED | SQL_READS_OWN_TEXT) ||
        !sql_seems_whole(dialect_lexer(connection->pq, connection->live, request->sql)))
        return false;
    buffer_add(text, request->sql);
    buffer_format(text, "\n;%s", sql);
    if (!text->failed)
        request->sql = text->data;
    return !text->failed;
}

enum rider rider_choose(struct connection *connection, struct request *request, struct buffer *text)
{
    struct run *run = &connection->batch.run;
    /* A server that has told its clock allows the function. */
    if (!connection->policy->replay_transactions || connection->session.given_up ||
        !lacks_time(connection) || !may_return_generated(connection, request) ||
        !history_clock_at_most(&connection->backend.identity.history, history_now()))
        return RIDER_NONE;
    run->has_asked_time = true;
    if (!connection->batch.statement || request->kind != REQUEST_QUERY)
        return connection->pq->PQenterPipelineMode ? RIDER_TIME : RIDER_NONE;
    if (append(connection, request, time_query, text))
        run->appended = RIDER_TIME;
    return RIDER_NONE;
}

static void take_time(const struct connection *connection, const PGresult *result)
{
    const struct command *command = queue_next_to_answer(&connection->queue);
    if (command && command->observation && result_has_row(connection->pq, result))
        command->observation->began_at = column_time(connection->pq, result, 0);
}

/* After an error the server skips the request, and the program is to see why. */
static void finish_time(struct connection *connection, struct command *command)
{
    take_time(connection, command->answer);
    if (!result_is_error(connection->pq, command->answer))
        return;
    result_keep_telling(connection->pq, &connection->pipeline.own_error, command->answer);
    command->answer = NULL;
}

void rider_send_before(struct connection *connection, enum rider rider)
{
    static const struct step time_step = {.finish = finish_time};
    if (rider == RIDER_TIME)
        step_send_along(connection, &time_step,
                        &(struct request){REQUEST_PARAMS, .sql = time_query});
}

bool rider_take_appended(struct connection *connection, PGresult *result)
{
    if (result_is_error(connection->pq, result)) {
        connection->pq->PQclear(results_take_last_held(&connection->results));
        return true;
    }
    take_time(connection, result);
    connection->pq->PQclear(result);
    return false;
}
