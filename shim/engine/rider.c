#include "engine/rider.h"

#include "engine/parsing.h"
#include "engine/step.h"
#include "query/columns.h"
#include "query/last_draw.h"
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
        run->is_block_unsynced = true;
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
               sql_returns_generated(dialect_lexer(connection->pq, connection->live, request->sql));
    if (request_uses_unnamed(request) ||
        plan->outline.kinds & ~(KINDS_WORKING | KINDS_SAVEPOINT | KIND(SQL_BEGIN)))
        return false;
    if (plan->outline.kinds & KIND(SQL_READ) && observation_calls_sequence(plan))
        return true;
    return plan->outline.kinds & KIND(SQL_WRITE) &&
           source_find(&source, connection->pq, connection->live, request,
                       plan_prepared(plan, EFFECT_USE)) &&
           sql_returns_generated(source.text);
}

/* An aborted transaction refuses the question, but the server would first have found a syntax error
 * or a wrong count of values in the request. Within one batch it skips the two alike. */
static bool may_follow_abort(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    const struct queue *queue = &connection->queue;
    return !batch->statement && !batch->run.is_block_unsynced &&
           (queue->sent_syncs || queue->answered.first || connection->session.transaction.aborted);
}

static bool may_hide_wrong_count(const struct connection *connection, const struct request *request)
{
    const struct prepared *prepared = plan_prepared(&connection->batch.plan, EFFECT_USE);
    return request->kind == REQUEST_EXECUTE && may_follow_abort(connection) &&
           (step_plan_may_be_stale(connection) ||
            prepared_may_take_other_count(prepared, request->count));
}

/* In a transaction the number matters only once a replay may keep a value. Outside of one, a write
 * that is not held must stay alone, for its last words to tell what became of it. */
static bool may_lose_draw(const struct connection *connection, const struct request *request)
{
    const struct session *session = &connection->session;
    enum hold hold = connection->batch.run.hold;
    if (!connection->batch.statement || !connection->backend.identity.can_run_blocks ||
        request_uses_unnamed(request) || parsing_must_spare_unnamed(connection))
        return false;
    return session->transaction.in_block
               ? !session->transaction.aborted && !session->journal.obstacle &&
                     !journal_lacks_time(&session->journal)
               : hold != HOLD_NONE;
}

static enum rider find_rider(struct connection *connection, const struct request *request,
                             struct buffer *sql)
{
    struct planned_request planned = connection_planned(connection, step_subject(connection));
    /* A server that has told its clock allows the function. */
    if (lacks_time(connection) && may_return_generated(connection, request) &&
        !parsing_must_spare_unnamed(connection) &&
        history_clock_at_most(&connection->backend.identity.history, history_now()) &&
        !may_hide_wrong_count(connection, request)) {
        connection->batch.run.has_asked_time = true;
        buffer_add(sql, time_query);
        return sql->failed ? RIDER_NONE : RIDER_TIME;
    }
    return may_lose_draw(connection, planned.request) && last_draw_ask(planned, sql)
               ? RIDER_LAST_DRAW
               : RIDER_NONE;
}

/* A text that is cut short would run on into the rider, and get another syntax error. */
static bool can_append(const struct connection *connection)
{
    const char *sql = connection->batch.statement->request->sql;
    return !(connection->batch.plan.outline.traits & (SQL_MALFORMED | SQL_READS_OWN_TEXT)) &&
           sql_seems_whole(dialect_lexer(connection->pq, connection->live, sql));
}

enum rider rider_choose(struct connection *connection, struct request *request, struct buffer *text)
{
    struct run *run = &connection->batch.run;
    if (!connection->policy->replay_transactions)
        return RIDER_NONE;
    enum rider rider = find_rider(connection, request, text);
    run->awaits_draw = rider == RIDER_LAST_DRAW;
    if (!connection->batch.statement || request->kind != REQUEST_QUERY)
        return connection->pq->PQenterPipelineMode ? rider : RIDER_NONE;
    if (rider && can_append(connection)) {
        struct buffer sql = *text;
        *text = (struct buffer){0};
        buffer_format(text, "%s\n;%s", request->sql, sql.data);
        buffer_free(&sql);
        run->has_appended = !text->failed;
        request->sql = text->failed ? request->sql : text->data;
    }
    return RIDER_NONE;
}

static void take_time(const struct connection *connection, const PGresult *result)
{
    const struct command *command = queue_next_to_answer(&connection->queue);
    if (command && command->observation && result_has_row(connection->pq, result))
        command->observation->began_at = column_time(connection->pq, result, 0);
}

/* After an error the server skips the request, and the program is to see why. */
static void finish_ahead(struct connection *connection, struct command *command)
{
    take_time(connection, command->answer);
    if (!result_is_error(connection->pq, command->answer))
        return;
    connection->batch.run.early_notices = 0;
    result_keep_telling(connection->pq, &connection->pipeline.own_error, command->answer);
    command->answer = NULL;
}

static const struct step parse_step = {.finish = finish_ahead};

/* It fails as the request's own Parse would. libpq reads on over the notices behind a result, so an
 * empty statement sets this one's apart from those of the command before. */
static void parse_ahead(struct connection *connection, const struct request *request)
{
    step_send_along(connection, &parse_step,
                    &(struct request){REQUEST_PREPARE, .name = "", .sql = ""});
    step_send_along(connection, &parse_step,
                    &(struct request){REQUEST_PREPARE, .name = "", .sql = request->sql,
                                      .count = request->count, .types = request->types});
}

void rider_send_before(struct connection *connection, enum rider rider,
                       const struct request *request)
{
    static const struct step time_step = {.finish = finish_ahead};
    if (rider != RIDER_TIME)
        return;
    if (request->kind != REQUEST_EXECUTE && may_follow_abort(connection))
        parse_ahead(connection, request);
    step_send_along(connection, &time_step, &(struct request){REQUEST_PARAMS, .sql = time_query});
}

/* The statement's result gives way to the error, since its transaction has failed. */
static void finish_draw(struct connection *connection, struct command *command)
{
    if (result_is_error(connection->pq, command->answer))
        connection->pq->PQclear(results_take_last_held(&connection->results));
    step_pass_on_error(connection, command);
}

void rider_send_behind(struct connection *connection, enum rider rider, const struct buffer *text)
{
    static const struct step draw_step = {.finish = finish_draw};
    if (rider == RIDER_LAST_DRAW)
        step_send_along(connection, &draw_step,
                        &(struct request){REQUEST_PARAMS, .sql = text->data});
}

bool rider_take_notice(struct connection *connection, const PGresult *notice)
{
    struct run *run = &connection->batch.run;
    const struct command *command = connection->queue.sent.first;
    if (command && command->step == &parse_step) {
        run->early_notices++;
        return false;
    }
    if (run->early_notices) {
        run->early_notices--;
        return true;
    }
    return run->awaits_draw && last_draw_take(&run->drawn, connection->pq, notice);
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
