/* Begins, restarts and ends a batch. */
#pragma once

#include "engine/connection.h"

/* For a connection that has nothing left to do. */
void flow_begin(struct connection *connection);

/* Forgets the run, so that the batch's requests are scheduled again from the first. */
void flow_restart(struct connection *connection);

/* Gives the program the results that are there. In a pipeline, their commands are over by that. */
void flow_release(struct connection *connection);

/* Releases every result. A pipeline's later requests then begin a batch of their own. */
void flow_end(struct connection *connection);

/* Whether it is the program's turn to send or to read the data of a COPY. */
static inline bool flow_is_copying(const struct connection *connection)
{
    const struct batch *batch = &connection->batch;
    return batch->run.copy && batch->run.repeated.count >= batch->handed.count;
}

/* Whether a request of the program's, or the COMMIT of its work, has yet to be sent. */
static inline bool flow_holds_back(const struct connection *connection)
{
    const struct run *run = &connection->batch.run;
    return !run->copy && (connection->queue.waiting.first || run->commit == COMMIT_HELD);
}
