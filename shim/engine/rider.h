/* Under replay, pgheal learns what a heal may need in the round trip of the program's own request:
 * the transaction's time, with the first request that may return a generated value, and the number
 * that an INSERT has drawn. */
#pragma once

#include "engine/connection.h"

/* For the request that is about to be sent. A query string gets its rider appended. Returns one
 * that has to go beside the request, in a pipeline. The caller frees text once all is sent. */
enum rider rider_choose(struct connection *connection, struct request *request,
                        struct buffer *text);

void rider_send_before(struct connection *connection, enum rider rider,
                       const struct request *request);
void rider_send_behind(struct connection *connection, enum rider rider, const struct buffer *text);

/* Returns whether the notice was a rider's, or repeats one that the program has had. */
bool rider_take_notice(struct connection *connection, const PGresult *notice);

static inline bool rider_answers_next(const struct batch *batch)
{
    return batch->run.has_appended &&
           batch->run.ordinal >=
               batch->plan.outline.statements + BUFFER_COUNT(&batch->hidden, unsigned);
}

/* Returns whether the result is an error, which is then still the caller's, as the statement's. */
bool rider_take_appended(struct connection *connection, PGresult *result);
