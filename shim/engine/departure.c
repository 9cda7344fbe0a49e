#include "engine/departure.h"

#include "base/clock.h"
#include "base/hot.h"
#include "engine/drain.h"
#include "engine/engine.h"
#include "engine/fetch.h"
#include "engine/flow.h"
#include "engine/loss.h"
#include "engine/poll.h"

#include <poll.h>

enum {
    /* How long a send or a flush waits for what pgheal holds back. Behind a full pool, a longer
     * wait would deadlock a program that has several connections. */
    DEPARTURE_PATIENCE = 100, /* ms */
};

static bool awaits_departure_or_heal(const struct connection *connection)
{
    return poll_awaits_departure(connection) &&
           (connection->state == LINK_UP || connection->batch.waited < POLL_HEAL_GRACE);
}

static int time_left(struct batch *batch)
{
    int64_t now = clock_now();
    if (!batch->leave_by)
        batch->leave_by = now + DEPARTURE_PATIENCE;
    return (int)clock_later(batch->leave_by - now, 0);
}

/* Earlier requests are slow, or have rows whose mode the program may still choose. Their locks
 * must not stay until it comes to read them, so the rest of the pipeline leaves as it is. Returns
 * whether there is first a reason for another flush. */
static bool stop_draining(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    bool is_nonblocking = connection->client.nonblocking;
    if (!drain_is_only_for_exact(connection))
        return false;
    int left = time_left(&connection->batch);
    /* The answer to the probe counts once it has come, parsed or not. And a program in nonblocking
     * mode is often about to read. */
    if (left && (is_nonblocking || connection->batch.run.early_probe)) {
        struct pollfd input = {pq->PQsocket(connection->live), POLLIN, 0};
        if (poll_awaits_departure(connection) ||
            (poll(&input, 1, is_nonblocking ? 0 : left) <= 0 && is_nonblocking))
            return true;
        if (!pq->PQconsumeInput(connection->live)) {
            loss_keep_wording(connection);
            return false;
        }
    }
    connection->batch.wrapping = WRAPPING_RULED_OUT;
    batch_unwatch_commit(&connection->batch);
    poll_engine(connection, PACE_SEND);
    return false;
}

/* A program in blocking mode may turn to other work, and expects its statement to be running. */
void departure_see_off(struct connection *connection)
{
    poll_engine(connection, PACE_SEND);
    if (!flow_holds_back(connection))
        return;
    int left = time_left(&connection->batch);
    if (connection->client.nonblocking)
        return;
    if (left && poll_awaits_departure(connection))
        poll_engine_while(connection, PACE_FLUSH, awaits_departure_or_heal,
                          connection->batch.leave_by);
    stop_draining(connection);
}

/* Returns whether another flush would get further. */
static bool flush_held_back(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (poll_awaits_departure(connection)) {
        /* During a move, the program could not wait for its descriptor to be writable. */
        bool waits = !connection->client.nonblocking || connection->recovery.phase;
        fetch_take_up(connection);
        time_left(batch);
        poll_engine_while(connection, PACE_FLUSH, awaits_departure_or_heal,
                          waits ? batch->leave_by : 1);
    }
    return stop_draining(connection) ||
           (poll_awaits_departure(connection) && clock_now() < batch->leave_by);
}

HOT int engine_flush(struct connection *connection)
{
    const struct libpq *pq = connection->pq;
    connection->program_flushes = false;
    if (connection->state == LINK_DOWN)
        return pq->PQflush(connection->live);
    bool has_more =
        connection->state == LINK_UP && flow_holds_back(connection) && flush_held_back(connection);
    /* A loss is left for the next read to find, where it can be healed. */
    if (connection->state != LINK_UP || connection->recovery.phase)
        return 0;
    int unflushed = pq->PQflush(connection->live);
    connection->program_flushes = unflushed > 0;
    connection->batch.is_flushing = has_more;
    return unflushed ? unflushed > 0 : has_more;
}
