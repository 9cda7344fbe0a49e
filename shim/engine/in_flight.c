#include "engine/in_flight.h"

#include "engine/parsing.h"
#include "session/plan_build.h"

const struct command *in_flight_oldest(const struct queue *queue)
{
    return queue->answered.first ? queue->answered.first : queue_next_to_answer(queue);
}

struct walk {
    void (*visit)(void *, const struct request *, const struct plan *);
    void *context;
    bool runs_prepared; /* one of the requests does */
    unsigned parsing_risks;
};

/* The session does not yet have what a pipeline prepares, so a later request that runs it would
 * tell nothing. If there is one, each definition counts as having run. */
static void visit_pipelined(struct connection *connection, const struct command *command,
                            struct walk *walk)
{
    struct plan *plan = &(struct plan){0};
    struct outline *outline = &plan->outline;
    if (!command->request) /* memory ran out, and nothing is healed */
        return;
    struct request request = *command->request;
    if (request.kind == REQUEST_PREPARE && walk->runs_prepared)
        request = (struct request){REQUEST_QUERY, .sql = request.sql};
    if (request.kind == REQUEST_EXECUTE && connection->queue.sent_prepares &&
        !prepared_find(&connection->session.prepared, request.name))
        return;
    plan_build(plan, &connection->session, connection->live, &request);
    if (walk->runs_prepared && outline->kinds & KIND(SQL_PREPARE))
        outline->kinds |= KIND(SQL_WRITE);
    if (parsing_may_misread(connection, &request, plan, &walk->parsing_risks)) {
        outline->kinds |= KIND(SQL_WRITE);
        outline->traits |= SQL_IRREVOCABLE;
    }
    /* An earlier request may have given the name of a prepared BEGIN to something else. */
    bool may_be_no_begin = command->runs_prepared && outline->kinds & KIND(SQL_BEGIN) &&
                           command != in_flight_oldest(&connection->queue);
    if (may_be_no_begin ||
        (request.kind != command->request_kind && outline->kinds & KINDS_CONTROL)) {
        outline->kinds |= KIND(SQL_COMMIT);
        outline->endings++;
    }
    walk->visit(walk->context, &request, plan);
    plan_free(plan);
}

void in_flight_each_request(struct connection *connection,
                            void (*visit)(void *, const struct request *, const struct plan *),
                            void *context)
{
    const struct command *statement = connection->batch.statement;
    if (statement && statement->request)
        visit(context, statement->request, &connection->batch.plan);
    const struct command_list *lists[] = {&connection->queue.answered, &connection->queue.sent};
    struct walk walk = {visit, context, .parsing_risks = connection->pipeline.parsing};
    for (int pass = 0; pass < 4 && !statement; pass++) {
        COMMAND_EACH(command, lists[pass % 2])
        {
            if (command->kind != COMMAND_STATEMENT)
                continue;
            if (pass < 2)
                walk.runs_prepared |= command->runs_prepared;
            else
                visit_pipelined(connection, command, &walk);
        }
    }
}

static void add_outline(void *context, const struct request *request, const struct plan *plan)
{
    struct outline *sum = context;
    const struct outline *next = &plan->outline;
    (void)request;
    if (!next->statements)
        return;
    /* A Sync may have committed what came before this BEGIN. */
    sum->endings += next->kinds & KIND(SQL_BEGIN) && sum->statements;
    sum->first_kind = sum->statements ? sum->first_kind : next->first_kind;
    sum->last_kind = next->last_kind;
    sum->block = next->block ? next->block : sum->block;
    sum->statements += next->statements;
    sum->kinds |= next->kinds;
    sum->traits |= next->traits;
    sum->endings += next->endings;
}

struct outline in_flight_outline(struct connection *connection)
{
    struct outline sum = {0};
    in_flight_each_request(connection, add_outline, &sum);
    return sum;
}

bool in_flight_has_lead_in(struct connection *connection)
{
    const struct command *oldest = in_flight_oldest(&connection->queue);
    struct outline own = {0};
    if (connection->batch.statement || !oldest)
        return false;
    if (oldest->kind == COMMAND_STATEMENT)
        visit_pipelined(connection, oldest, &(struct walk){add_outline, .context = &own});
    return !own.statements;
}

const struct command *in_flight_stopped_request(const struct connection *connection)
{
    const struct command *next = queue_next_to_answer(&connection->queue);
    bool was_stopped = connection->loss.farewell == FAREWELL_TERMINATED &&
                       connection->loss.follows_answers && !connection->queue.answered.first;
    return was_stopped && next && next->kind == COMMAND_STATEMENT && !next->progress.results ? next
                                                                                             : NULL;
}

bool in_flight_may_have_missed_begin(const struct connection *connection)
{
    const struct command_list *lists[] = {&connection->queue.answered, &connection->queue.sent};
    bool has_request = false, has_sync = false;
    if (connection->batch.statement || connection->session.transaction.in_block ||
        in_flight_stopped_request(connection))
        return false;
    for (int i = 0; i < 2; i++) {
        COMMAND_EACH(command, lists[i])
        {
            if (has_sync && command->kind == COMMAND_STATEMENT)
                return true;
            has_sync |= has_request && command->kind == COMMAND_SYNC;
            has_request |= command->kind == COMMAND_STATEMENT;
        }
    }
    return false;
}
