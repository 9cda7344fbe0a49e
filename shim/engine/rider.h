/* Under replay, pgheal learns what a heal may need in the round trip of the program's own request:
 * the transaction's time, with the first request that may return a generated value. */
#pragma once

#include "engine/connection.h"

/* For the request that is about to be sent. A query string gets its rider appended, in text, which
 * the caller frees. Returns one that has to go beside the request, in a pipeline. */
enum rider rider_choose(struct connection *connection, struct request *request,
                        struct buffer *text);

void rider_send_before(struct connection *connection, enum rider rider);

static inline bool rider_answers_next(const struct batch *batch)
{
    return batch->run.appended && batch->run.ordinal >= batch->plan.outline.statements +
                                                            BUFFER_COUNT(&batch->hidden, unsigned);
}

/* Returns whether the result is an error, which is then still the caller's, as the statement's. */
bool rider_take_appended(struct connection *connection, PGresult *result);
