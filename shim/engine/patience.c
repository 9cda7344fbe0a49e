#include "engine/patience.h"

#include "base/hot.h"
#include "engine/loss.h"
#include "engine/situation.h"

#include <poll.h>

enum {
    /* Milliseconds. Most answers come sooner, and then no option of the socket has to change. */
    BRIEF_WAIT = 50
};

static void set_if_healable(struct connection *connection, enum patience patience, bool sent)
{
    bool is_worth_it =
        connection->policy->dead_peer_given || situation_would_heal(connection, sent);
    connection_set_patience(connection, is_worth_it ? patience : PATIENCE_LONG);
}

/* Whether it is a read or a write that leaves the prospects of a heal as they were. */
static inline bool is_mere_work(const struct connection *connection)
{
    const struct plan *plan = &connection->batch.plan;
    return (plan->outline.statements == 1) & !(plan->outline.kinds & ~KINDS_WORKING) &
           !(plan->outline.traits & ~SQL_PLAIN_WRITE) &
           !(plan->effect_kinds & ~(1U << EFFECT_USE | 1U << EFFECT_DEFINE)) &
           (connection->batch.size <= LARGE_REQUEST) & !connection->batch.run.is_checked &
           !connection->session.given_up;
}

static inline unsigned lasting_kinds(const struct connection *connection)
{
    return is_mere_work(connection) && !connection->session.transaction.in_block
               ? connection->batch.plan.outline.kinds
               : 0;
}

static bool may_stall(const struct batch *batch)
{
    return batch->size > LARGE_REQUEST || batch->plan.outline.kinds & KIND(SQL_COPY);
}

COLD static void choose_now(struct connection *connection)
{
    set_if_healable(connection,
                    may_stall(&connection->batch) ? PATIENCE_FOR_PROBES : PATIENCE_SHORT, true);
    connection->patience_kinds = lasting_kinds(connection);
}

static inline bool cannot_be_healed(const struct connection *connection)
{
    return connection->session.transaction.worked && is_mere_work(connection) &&
           !connection->policy->replay_transactions && !connection->policy->dead_peer_given;
}

HOT void patience_choose_for_statement(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    unsigned kinds = lasting_kinds(connection);
    bool is_long = connection->keepalive.patience == PATIENCE_LONG;
    if (LIKELY(kinds && kinds == connection->patience_kinds) ||
        (is_long && cannot_be_healed(connection)))
        return;
    connection->patience_kinds = 0;
    /* Only the wait for a first result is watched. */
    if (is_long && batch->face == FACE_BLOCKING && batch->plan.outline.statements <= 1 &&
        !may_stall(batch) && !batch->run.hold && !batch->run.guard && !batch->run.is_pipelined)
        batch->run.owes_patience = true;
    else
        choose_now(connection);
}

WARM void patience_await_answer(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct pollfd link = {pq->PQsocket(connection->live), POLLIN | POLLRDHUP, 0};
    connection->batch.run.owes_patience = false;
    if (LIKELY(poll(&link, 1, BRIEF_WAIT) == 1 && link.revents == POLLIN)) {
        if (UNLIKELY(!pq->PQconsumeInput(connection->live)))
            loss_keep_wording(connection);
        if (!pq->PQisBusy(connection->live))
            return;
    }
    choose_now(connection);
}

/* The last statement may have left a long one, and only a statement's own wait is watched. */
void patience_choose_for_step(struct connection *connection)
{
    enum phase phase = connection->batch.run.phase;
    if (connection->keepalive.patience == PATIENCE_LONG && connection->batch.statement &&
        (phase < PHASE_SENDING || phase == PHASE_FINAL))
        set_if_healable(connection, PATIENCE_SHORT, false);
}

void patience_choose_for_stream(struct connection *connection)
{
    if (connection->keepalive.patience != PATIENCE_LONG && connection->batch.statement)
        set_if_healable(connection, connection->keepalive.patience, true);
}

/* A shorter patience can wait for the next statement, unless notifications are awaited. */
HOT void patience_choose_for_idling(struct connection *connection)
{
    if (UNLIKELY(connection->session.channels.length ||
                 (connection->keepalive.patience != PATIENCE_LONG && !connection->patience_kinds)))
        set_if_healable(connection, PATIENCE_SHORT, false);
}
