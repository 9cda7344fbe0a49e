#include "engine/describe.h"

#include "base/hot.h"
#include "engine/steps.h"
#include "session/result.h"

bool describe_take(const struct connection *connection, struct prepared *prepared,
                   const PGresult *description)
{
    return prepared_describe(prepared, connection->pq, description,
                             connection->policy->identity == SAME_DATABASE);
}

static bool wants_description(const struct effect *effect)
{
    return effect->kind == EFFECT_DEFINE && *effect->prepared->entry.key &&
           !effect->prepared->types;
}

struct prepared *describe_find_wanted(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    if (!connection->pq->PQenterPipelineMode || connection->session.given_up ||
        (batch->statement && batch->statement->request_kind == REQUEST_QUERY))
        return NULL;
    if (step_plan_may_be_stale(connection))
        return NULL;
    PLAN_EACH(effect, &batch->plan)
    {
        if (wants_description(effect))
            return effect->prepared;
    }
    return NULL;
}

static void finish_description(struct connection *connection, struct command *command)
{
    /* A pipeline's request is planned again when it is recorded, with a statement of its own. */
    struct prepared *prepared =
        connection->batch.statement
            ? command->prepared
            : prepared_find(&connection->session.prepared, command->prepared->entry.key);
    if (prepared && !result_is_error(connection->pq, command->answer))
        describe_take(connection, prepared, command->answer);
    else if (connection->batch.run.phase != PHASE_FINAL)
        step_pass_on_error(connection, command);
}

static struct command *send_description(struct connection *connection, struct prepared *prepared)
{
    struct command *command =
        step_send_along(connection, &describe_step,
                        &(struct request){REQUEST_DESCRIBE, .name = prepared->entry.key});
    if (command)
        command->prepared = prepared_retain(prepared);
    return command;
}

void describe_along(struct connection *connection, struct prepared *prepared)
{
    send_description(connection, prepared);
}

/* For what a query string has prepared. Within a block, a later statement of the string could make
 * the question fail, and so abort the program's transaction. */
WARM static enum step_outcome start_describe(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    const struct plan *plan = &batch->plan;
    size_t *next = &batch->run.next_definition;
    if (!(plan->effect_kinds & 1U << EFFECT_DEFINE) || !batch->statement || batch->run.failed ||
        (connection->session.transaction.in_block && plan->outline.statements > 1))
        return STEP_PASSED;
    while (*next < BUFFER_COUNT(&plan->effects, struct effect)) {
        const struct effect *effect = BUFFER_ITEMS(&plan->effects, struct effect) + (*next)++;
        if (wants_description(effect) &&
            prepared_find(&connection->session.prepared, effect->prepared->entry.key) ==
                effect->prepared) {
            batch->run.awaited = send_description(connection, effect->prepared);
            return batch->run.awaited ? STEP_SENT : STEP_PASSED;
        }
    }
    return STEP_PASSED;
}

const struct step describe_step = {start_describe, NULL, finish_description, .repeats = true};
