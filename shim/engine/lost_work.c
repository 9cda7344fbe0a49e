#include "engine/lost_work.h"

#include "engine/in_flight.h"
#include "engine/situation.h"
#include "session/notes.h"
#include "session/plan_build.h"

/* What a program believes that takes its failed requests for done. Where a name may have a new
 * meaning, doubt keeps the block open. Otherwise the rest of it would run in autocommit. */
struct belief {
    bool in_block;
    bool has_other_modes;
    bool has_replaced_unnamed;
};

static void believe_plan(struct belief *belief, const struct plan *plan, bool may_be_stale)
{
    bool is_in_doubt = may_be_stale || plan->outline.traits & SQL_MALFORMED;
    belief->in_block =
        outline_leaves_block(&plan->outline, belief->in_block) || (is_in_doubt && belief->in_block);
    belief->has_other_modes |=
        plan->outline.kinds & (KIND(SQL_BEGIN) | KIND(SQL_SET_TRANSACTION) | KINDS_ENDING);
    belief->has_replaced_unnamed |= plan->replaces_unnamed;
}

static void believe_request(struct belief *belief, struct connection *connection,
                            const struct request *request)
{
    struct pipeline *pipeline = &connection->pipeline;
    struct plan plan = {0};
    plan_build(&plan, &connection->session, connection->live, request);
    bool runs_prepared = plan_runs_prepared(&plan, request->kind);
    bool may_be_stale = (request_uses_unnamed(request) && belief->has_replaced_unnamed) ||
                        (runs_prepared && pipeline->has_lost_definition);
    believe_plan(belief, &plan, may_be_stale);
    belief->in_block |= runs_prepared && pipeline->has_lost_begin;
    belief->has_other_modes |= may_be_stale || (runs_prepared && pipeline->has_lost_begin);
    if (pipeline->mode) {
        pipeline->has_lost_definition |= plan_may_redefine_named(&plan, request->kind);
        if (request->kind == REQUEST_PREPARE) {
            struct outline body = plan_outline_of(&connection->session, connection->live, request);
            pipeline->has_lost_begin |= body.block == BLOCK_OPENED;
            pipeline->has_lost_definition |= body.kinds & (KINDS_PREPARING | KIND(SQL_DISCARD_ALL));
        }
    }
    plan_free(&plan);
}

static struct belief belief_after_all(struct connection *connection)
{
    const struct queue *queue = &connection->queue;
    const struct command_list *lists[] = {&queue->answered, &queue->sent, &queue->waiting};
    struct belief belief = {.in_block = connection->session.transaction.in_block};
    if (connection->batch.statement)
        believe_plan(&belief, &connection->batch.plan, false);
    for (int i = 0; i < 3 && !connection->batch.statement; i++) {
        COMMAND_EACH(command, lists[i])
        {
            if (command->kind == COMMAND_STATEMENT && command->request)
                believe_request(&belief, connection, command->request);
        }
    }
    return belief;
}

static void adopt_belief(struct session *session, const struct belief *belief)
{
    bool lacks_opener = belief->has_other_modes || !session->transaction.in_block;
    /* The old one must not run with values that are meant for a new one. */
    if (belief->has_replaced_unnamed)
        prepared_forget(&session->prepared, "");
    session_lose_transaction(session, belief->in_block);
    if (belief->in_block && lacks_opener)
        session_doubt_modes(session);
}

static bool may_have_committed(struct connection *connection)
{
    const struct transaction *transaction = &connection->session.transaction;
    if (!situation_is_sent(connection) || !transaction->worked ||
        (transaction->aborted && !(in_flight_outline(connection).kinds & KIND(SQL_ROLLBACK_TO))))
        return false;
    struct situation situation = situation_of(connection, true);
    return !situation.uncommitted &&
           (situation.class == CLASS_COMMIT || !transaction->in_block || transaction->is_implicit);
}

/* What a string did before the statement that was lost may have committed, and been seen to. */
void lost_work_record(struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    struct session *session = &connection->session;
    unsigned statements = batch->plan.outline.statements;
    struct belief belief = belief_after_all(connection);
    if (batch->statement && statements > 1 && batch->run.phase != PHASE_FINAL) {
        uint64_t completed = batch->statement->progress.completed;
        if (batch->seen == SEEN_TAGS && completed < batch->handed.count)
            completed = batch->handed.count;
        if (completed)
            session_apply(session, &batch->plan,
                          completed < statements ? (unsigned)completed : statements - 1, false);
    }
    connection->session.may_have_currval |= situation_is_sent(connection);
    if (may_have_committed(connection))
        session_commit_in_doubt(session);
    connection->left_locks |= session->transaction.in_block && belief.in_block &&
                              !batch->plan.outline.endings && batch->run.commit != COMMIT_SENT;
    connection->owes_replay = false;
    adopt_belief(session, &belief);
}

void lost_work_record_request(struct connection *connection, const struct request *request)
{
    struct belief belief = {.in_block = connection->session.transaction.in_block};
    believe_request(&belief, connection, request);
    adopt_belief(&connection->session, &belief);
}
