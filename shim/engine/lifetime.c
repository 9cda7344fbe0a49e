/* Opening, resetting and closing a connection. */
#include "base/clock.h"
#include "engine/engine.h"
#include "engine/fetch.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/notice.h"
#include "engine/poll.h"
#include "engine/report.h"
#include "engine/reset.h"
#include "engine/situation.h"
#include "reconnect/connect.h"

#include <stdlib.h>

/* Milliseconds for which a finish or a reset waits for a held write before it sends it unheld. */
enum {
    HELD_WRITE_PATIENCE = 3000
};

static void notice_connected(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    if (connection->state != LINK_CONNECTING ||
        connect_status(pq, connection->handle) != CONNECTION_OK)
        return;
    /* Each try clears the mode. */
    pq->PQsetnonblocking(connection->handle, connection->client.nonblocking);
    PQconninfoOption *options = pq->PQconninfo(connection->handle);
    if (!options || options_ask_for_replication(options)) {
        connection_set_state(connection, LINK_PASSIVE);
        report_opened(connection, "unprotected",
                      options ? "replication" : reason_name(REASON_OUT_OF_MEMORY));
    } else {
        struct backend backend =
            connect_take_backend(pq, connection->handle, connection->backend.answered_at);
        if (backend.conn == connection->handle) {
            connection->backend = backend;
            connection_take_up(connection, options);
        } else {
            connection_adopt(connection, backend);
        }
        report_opened(connection, "protected", NULL);
    }
    pq->PQconninfoFree(options);
}

void engine_open(const struct libpq *pq, PGconn *handle, int64_t started_at)
{
    const struct policy *policy = policy_get();
    monitor_start();
    struct connection *connection = calloc(1, sizeof *connection);
    if (connection) {
        connection->pq = pq;
        connection->policy = policy;
        connection->live = connection->handle = handle;
        connection->state = policy->enabled ? LINK_CONNECTING : LINK_PASSIVE;
        connection->forks = connection->seen_forks = process_forks;
        connection->pace = PACE_WAIT;
        connection->backend.answered_at = started_at;
        connection->canceller = canceller_create(pq);
        pthread_mutex_init(&connection->texts_lock, NULL);
        descriptor_init(&connection->descriptor);
        session_init(&connection->session, pq);
    }
    if (!connection || !connection->canceller || !queue_reserve(&connection->queue) ||
        !registry_add(&connections, handle, connection)) {
        if (policy->enabled)
            log_event(LOG_LEVEL_WARN, "stopped",
                      LOG_TEXT("reason", reason_name(REASON_OUT_OF_MEMORY)));
        if (connection) {
            canceller_release(connection->canceller);
            queue_free(&connection->queue, pq);
        }
        free(connection);
    } else if (policy->enabled) {
        descriptor_setup(pq);
        client_init(&connection->client, pq, handle, notice_receive);
        notice_connected(connection);
        if (connection->state == LINK_CONNECTING)
            report_opened(connection, "connecting", NULL);
    }
}

PostgresPollingStatusType engine_connect_poll(struct connection *connection)
{
    if (connection->state != LINK_CONNECTING)
        return reset_poll(connection);
    PostgresPollingStatusType status =
        connect_poll(connection->pq, connection->handle, &connection->descriptor);
    notice_connected(connection);
    return status;
}

/* The COMMIT of a held write has to be answered, since the bound may have struck before it. So has
 * the second run after that, which PgBouncer would drop if the link closed right behind it. */
static bool is_held_back(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    const struct run *run = &batch->run;
    return flow_holds_back(connection) ||
           (!run->copy && run->phase != PHASE_FINAL &&
            (batch->was_left ||
             (run->commit && (run->is_bounded || batch->wrapping == WRAPPING_GIVEN_UP))));
}

static bool has_work_to_send(const struct connection *connection)
{
    return !connection->results.released && is_held_back(connection);
}

static bool has_sent_all(const struct connection *connection)
{
    return connection->state == LINK_UP && connection->batch.run.commit != COMMIT_ABANDONED &&
           !flow_holds_back(connection);
}

/* Nothing that these do outlives the backend. */
static bool is_pointless(const struct connection *connection)
{
    const struct outline *outline = &connection->batch.plan.outline;
    bool stays_in_block = connection->session.transaction.in_block && !outline->endings &&
                          !(outline->traits & SQL_IRREVOCABLE);
    return connection->batch.statement && (decision_class(outline) == CLASS_SESSION ||
                                           (stays_in_block && connection->state != LINK_UP));
}

static bool can_cancel_hold(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return batch->statement && !batch->seen && !batch->handed.count &&
           !connection->session.transaction.in_block && batch->run.hold != HOLD_SPLIT;
}

/* A write that waits for a lock must not keep the program, which may hold that lock. So it is
 * stopped, by a cancel or else with its backend, and sent again as it was. */
static void give_up_holding(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (batch->wrapping || connection->state != LINK_UP || connection->recovery.phase)
        return;
    if (batch->run.is_draining) {
        batch->wrapping = WRAPPING_RULED_OUT;
    } else if (batch->run.phase == PHASE_RUNNING && can_cancel_hold(connection)) {
        batch->wrapping = WRAPPING_GIVEN_UP;
        connection->pq->PQrequestCancel(connection->live);
    } else if (batch->run.phase == PHASE_RUNNING && batch->run.commit == COMMIT_HELD) {
        connection->loss.is_closing = false;
        if (!situation_would_heal(connection, true))
            return;
        batch->wrapping = WRAPPING_RULED_OUT;
        loss_collect(connection, NULL);
    }
}

/* A forked child that has not taken the link up has only a copy of its parent's requests. */
static bool is_parents(const struct connection *connection)
{
    return connection_is_inherited(connection) &&
           (connection->seen_forks != process_forks ||
            (!connection->stays_inherited && connection->recovery.phase != RECOVERY_MOVE));
}

/* Without pgheal, a statement that was sent and never waited for would have run. */
static void send_what_is_held_back(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    bool may_heal = !connection->client.nonblocking;
    if (!is_held_back(connection) || is_parents(connection) ||
        connection_is_cancelled(connection) || is_pointless(connection) ||
        (batch->statement && batch->statement->request != batch->statement->copy) ||
        (!may_heal && connection->state != LINK_UP && !batch->was_left))
        return;
    connection->loss.is_closing = !may_heal;
    connection->drops_notices = true;
    int64_t give_up_at = clock_now() + 2L * HELD_WRITE_PATIENCE + connection->policy->timeout;
    do {
        fetch_drop_released(connection);
        poll_engine_while(connection, PACE_INPUT, has_work_to_send,
                          clock_now() + HELD_WRITE_PATIENCE);
        if (has_work_to_send(connection) && has_sent_all(connection))
            break;
        if (has_work_to_send(connection))
            give_up_holding(connection);
        fetch_drop_released(connection);
    } while (has_work_to_send(connection) &&
             (batch->run.phase >= PHASE_RUNNING || clock_now() < give_up_at));
    connection->drops_notices = false;
}

static void forget_connect(struct connection *connection)
{
    connection->backend.answered_at = clock_now();
    connect_forget(connection->pq, connection->handle);
    descriptor_release(&connection->descriptor);
}

void engine_reset(struct connection *connection)
{
    if (connection->state == LINK_CONNECTING) {
        forget_connect(connection);
        connect_reset(connection->pq, connection->handle);
        notice_connected(connection);
        return;
    }
    send_what_is_held_back(connection);
    reset_now(connection);
}

int engine_reset_start(struct connection *connection)
{
    if (connection->state == LINK_CONNECTING) {
        forget_connect(connection);
        return connect_reset_start(connection->pq, connection->handle);
    }
    send_what_is_held_back(connection);
    return reset_start(connection);
}

void engine_finish(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    if (connection->state > LINK_CONNECTING)
        send_what_is_held_back(connection);
    /* libpq's goodbye would end a link that the parent of a forked child may still be using. */
    if (connection->state > LINK_CONNECTING &&
        ((connection_is_inherited(connection) &&
          (is_parents(connection) || connection->recovery.phase)) ||
         (connection->descriptor.owner == DESCRIPTOR_OURS &&
          descriptor_is_diverted(&connection->descriptor))))
        connection_cut(connection);
    report_closed(connection);
    registry_remove(&connections, connection->handle);
    connect_forget(pq, connection->handle);
    reset_drop_work(connection);
    queue_free(&connection->queue, pq);
    client_free(&connection->client);
    session_free(&connection->session);
    backend_free(&connection->backend);
    canceller_release(connection->canceller);
    table_clear(&connection->texts, free);
    free(connection->message);

    descriptor_release(&connection->descriptor);
    if (connection->retired)
        events_finish_replacement(pq, connection->retired);
    if (connection->live != connection->handle)
        events_finish_replacement(pq, connection->live);
    pq->PQfinish(connection->handle);
    free(connection);
}
