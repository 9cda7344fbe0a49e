/* The one loop: it recovers, schedules and reads, for every API. */
#pragma once

#include "engine/connection.h"

/* Milliseconds that a send or PQconsumeInput gives a heal, in blocking mode. */
enum {
    POLL_HEAL_GRACE = 20
};

/* Goes as far as the pace allows. Stops at a result that the program can fetch, or when nothing is
 * left to do. While a heal waits, the program's descriptor wakes it for the next call. */
void poll_engine(struct connection *connection, enum pace pace);

/* The same, waiting between the polls for as long as the condition holds, until the deadline. */
void poll_engine_while(struct connection *connection, enum pace pace,
                       bool (*condition)(const struct connection *), int64_t deadline);

/* Heals a connection that has nothing to do. */
void poll_heal(struct connection *connection);

/* Waits and polls a machine in turn until it is done. Returns false on Ctrl-C. */
bool poll_wait_out(struct connection *connection,
                   enum poll_status (*poll_once)(struct connection *, struct wait *),
                   struct wait *wait);

/* Whether reading now, within a send or a flush, would help something to leave. */
bool poll_awaits_departure(const struct connection *connection);
