#include "engine/poll.h"

#include "base/clock.h"
#include "base/hot.h"
#include "engine/answers.h"
#include "engine/commit.h"
#include "engine/dispatch.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/ordinary.h"
#include "engine/patience.h"
#include "engine/recovery.h"
#include "engine/refusal.h"
#include "engine/replay.h"
#include "engine/schedule.h"
#include "engine/steps.h"
#include "engine/wire.h"
#include "reconnect/interrupt.h"
#include "reconnect/search.h"

/* Milliseconds after which a cancel from another thread is noticed during a heal. A crowd takes
 * longer. */
enum {
    BLOCKING_SLICE = 50,
    POLLED_SLICE = 250,
};

/* Milliseconds for which any call waits for the heal that a held write's bound made necessary. A
 * program that polls so seldom would else run out of time, with the server up all along. */
enum {
    OWN_LOSS_PATIENCE = 1000
};

/* What the loop does next. */
enum turn {
    TURN_AGAIN,
    TURN_RECEIVE,
    TURN_STOP,
};

static inline void receive(struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    struct command *command = connection->queue.sent.first;
    if (run->owes_patience)
        patience_await_answer(connection);
    bool hid_results = events_hide_results;
    events_hide_results =
        !run->is_ordinary && (command->kind == COMMAND_OWN ? command->step != &split_commit_step
                                                           : answers_hide_next(&connection->batch));
    PGresult *result = connection->pq->PQgetResult(connection->live);
    events_hide_results = hid_results;
    if (!run->is_ordinary || !ordinary_take(connection, result))
        dispatch_result(connection, command, result);
}

/* Skips the rows of a COPY TO that the program has from an earlier run. False if it has to wait. */
static bool skip_copy_row(struct connection *connection)
{
    char *row;
    int size = connection->pq->PQgetCopyData(connection->live, &row, connection->pace < PACE_COPY);
    if (size > 0) {
        answers_take_copy_row(connection, row, (size_t)size);
        connection->pq->PQfreemem(row);
    } else if (size == -1) {
        connection->batch.run.copy = COPY_NONE;
    } else if (size < 0 || connection->pq->PQstatus(connection->live) == CONNECTION_BAD) {
        loss_collect(connection, NULL);
    }
    return size != 0 || connection->state != LINK_UP;
}

/* Once a request's results are read, it is too late for the program to choose its row mode. */
static bool may_get_row_mode(const struct connection *connection)
{
    const struct command *next = queue_next_to_answer(&connection->queue);
    return next && next->may_return_rows;
}

bool poll_awaits_departure(const struct connection *connection)
{
    return flow_holds_back(connection) && !may_get_row_mode(connection);
}

static bool may_read(const struct connection *connection)
{
    switch (connection->pace) {
    case PACE_SEND:
        return false;
    case PACE_FLUSH:
        return poll_awaits_departure(connection);
    case PACE_UNSENT:
        return connection->queue.waiting.first != NULL;
    case PACE_CONSUME:
        if (connection->results.released ||
            (connection->batch.is_flushing &&
             connection->pq->PQstatus(connection->live) != CONNECTION_BAD))
            return poll_awaits_departure(connection);
        return flow_holds_back(connection) || answers_are_repeating(&connection->batch) ||
               connection->pq->PQstatus(connection->live) == CONNECTION_BAD;
    default:
        return !connection->results.released;
    }
}

static void flush_own_output(struct connection *connection)
{
    /* Within a send or a flush, the program will see to the rest. */
    if (connection->pace > PACE_UNSENT && !connection->program_flushes)
        wire_flush(connection);
    else
        connection->pq->PQflush(connection->live);
    connection->has_unflushed = false;
}

/* An edge-triggered waiter would not be woken again for it. */
static bool catch_up_on_input(struct connection *connection)
{
    if (!connection->loss.is_unread)
        return false;
    connection->loss.is_unread = false;
    if (!connection->pq->PQconsumeInput(connection->live))
        loss_keep_wording(connection);
    return true;
}

static inline bool has_input(const struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    return connection->pace >= PACE_COPY || !pq->PQisBusy(connection->live) ||
           pq->PQstatus(connection->live) == CONNECTION_BAD;
}

static enum turn turn_of_reader(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    struct command *command = connection->queue.sent.first;
    if (!command)
        return TURN_STOP;
    if (command->is_rejected) {
        dispatch_rejection(connection, command);
        return TURN_AGAIN;
    }
    if (!may_read(connection))
        return TURN_STOP;
    if (command->kind == COMMAND_OWN && replay_awaits_copy_rows(connection, command))
        return replay_read_copy_row(connection, command) ? TURN_AGAIN : TURN_STOP;
    if (connection->batch.run.copy && answers_are_repeating(&connection->batch))
        return skip_copy_row(connection) ? TURN_AGAIN : TURN_STOP;
    if (connection->batch.run.copy && connection->pace != PACE_WAIT)
        return TURN_STOP;
    /* libpq forgets its own queue when the link closes, and would mix the results up. */
    if ((wire_answers_in_pipeline(connection) &&
         pq->PQstatus(connection->live) == CONNECTION_BAD) ||
        (connection->batch.run.is_bounded && commit_has_expired(connection)))
        loss_collect(connection, NULL);
    else if (!results_make_room(&connection->results))
        refuse(connection, REASON_OUT_OF_MEMORY);
    else if (has_input(connection))
        return TURN_RECEIVE;
    else if (!catch_up_on_input(connection))
        return TURN_STOP;
    return TURN_AGAIN;
}

bool poll_wait_out(struct connection *connection,
                   enum poll_status (*poll_once)(struct connection *, struct wait *),
                   struct wait *wait)
{
    struct interrupt_watch watch = interrupt_watch();
    enum wakeup wakeup;
    do {
        int64_t slice = search_slice(connection->recovery.search, BLOCKING_SLICE);
        int64_t now = clock_now(), left = clock_earlier(wait->deadline, now + slice) - now;
        wakeup =
            interrupt_poll(watch, (struct pollfd){wait->fd, wait->events, 0}, left > 0 ? left : 0);
    } while (wakeup != WAKEUP_INTERRUPT && poll_once(connection, wait) == POLL_WAITING);
    interrupt_unwatch(watch);
    return wakeup != WAKEUP_INTERRUPT;
}

/* ruby-pg wraps the number anew after a connect, and then insists on a socket. psycopg follows the
 * data of a COPY with a wait until it can write, which an epoll set never allows. The dead socket
 * will do for both, since it is always ready. */
static bool may_show_wait(const struct connection *connection)
{
    if (connection->recovery.phase == RECOVERY_MOVE || connection->descriptor.timer >= 0)
        return true;
    return !connection->is_putting &&
           (!connection->was_polled || connection->loss.is_old || connection->pace == PACE_CONSUME);
}

static enum turn turn_of_heal(struct connection *connection, struct wait *wait)
{
    if (recovery_poll(connection, wait) != POLL_WAITING)
        return TURN_AGAIN;
    if (connection->pace >= PACE_COPY) {
        if (!poll_wait_out(connection, recovery_poll, wait))
            recovery_fail(connection, REASON_INTERRUPTED);
        return TURN_AGAIN;
    }
    int64_t now = clock_now();
    if (connection->batch.was_left && connection->batch.waited < OWN_LOSS_PATIENCE) {
        int64_t left = clock_earlier(wait->deadline, now + BLOCKING_SLICE) - now;
        poll(&(struct pollfd){wait->fd, wait->events, 0}, 1, left > 0 ? (int)left : 0);
        return TURN_AGAIN;
    }
    int64_t slice = search_slice(connection->recovery.search, POLLED_SLICE);
    wait->deadline = clock_earlier(wait->deadline, now + slice);
    if (!may_show_wait(connection) || descriptor_wait(&connection->descriptor, *wait))
        return TURN_STOP;
    recovery_fail(connection, REASON_LIMIT_REACHED);
    return TURN_AGAIN;
}

WARM static enum turn take_turn(struct connection *connection, struct wait *wait)
{
    if (connection->state != LINK_UP || connection->recovery.phase)
        return connection->results.released && !connection->recovery.phase
                   ? TURN_STOP
                   : turn_of_heal(connection, wait);
    if (connection->batch.run.phase != PHASE_RUNNING && schedule_advance(connection))
        return TURN_AGAIN;
    if (connection->has_unflushed)
        flush_own_output(connection);
    return turn_of_reader(connection);
}

static inline bool has_work(const struct connection *connection)
{
    return connection->batch.run.phase || connection->recovery.phase ||
           !queue_is_empty(&connection->queue);
}

/* wait tells what a heal waits for, if the pace does not wait by itself. */
HOT static void run(struct connection *connection, enum pace pace, struct wait *wait)
{
    enum pace outer_pace = connection->pace;
    connection->pace = pace;
    for (enum turn turn = TURN_AGAIN; turn != TURN_STOP && has_work(connection);) {
        if (LIKELY(connection->batch.run.is_ordinary && pace >= PACE_INPUT))
            turn = has_input(connection) ? TURN_RECEIVE : TURN_STOP;
        else
            turn = take_turn(connection, wait);
        if (turn == TURN_RECEIVE)
            receive(connection);
    }
    connection->pace = outer_pace;
}

HOT void poll_engine(struct connection *connection, enum pace pace)
{
    struct wait wait;
    run(connection, pace, &wait);
}

void poll_engine_while(struct connection *connection, enum pace pace,
                       bool (*condition)(const struct connection *), int64_t deadline)
{
    const struct libpq *pq = connection->pq;
    struct wait wait = {.fd = -1};
    for (run(connection, pace, &wait); condition(connection); run(connection, pace, &wait)) {
        if (!connection->recovery.phase)
            wait = (struct wait){pq->PQsocket(connection->live), POLLIN, 0};
        int64_t now = clock_now(), left = clock_earlier(wait.deadline, deadline) - now;
        if (wait.fd < 0 && !wait.deadline)
            return;
        int ready = poll(&(struct pollfd){wait.fd, wait.events, 0}, 1, left > 0 ? (int)left : 0);
        if (ready <= 0 && now >= deadline)
            return;
        if (!connection->recovery.phase && !pq->PQconsumeInput(connection->live)) {
            loss_keep_wording(connection);
            connection_sever(connection);
        }
    }
}

static bool is_fresh_heal(const struct connection *connection)
{
    return connection->recovery.phase && connection->batch.waited < POLL_HEAL_GRACE;
}

void poll_heal(struct connection *connection)
{
    if (!connection->recovery.phase)
        recovery_poll(connection, &(struct wait){0});
    poll_engine_while(connection, PACE_CONSUME, is_fresh_heal,
                      connection->client.nonblocking ? 1 : clock_now() + POLL_HEAL_GRACE);
}
