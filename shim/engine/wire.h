/* The one place where requests are handed to libpq. */
#pragma once

#include "engine/connection.h"

/* Whether what is sent now goes into a pipeline. */
bool wire_is_pipelined(const struct connection *connection);

/* Whether the results now come as those of a pipeline. */
bool wire_answers_in_pipeline(const struct connection *connection);

/* Sends the command, which is in no list, and puts it behind those that await their answers.
 * request is NULL for a Sync. */
void wire_send(struct connection *connection, struct command *command,
               const struct request *request);

/* The same for a plain statement that nothing is ahead of, and that is not traced. */
static inline void wire_send_at_once(struct connection *connection, struct command *statement)
{
    statement->is_rejected = !request_send(connection->pq, connection->live, statement->request);
    connection->has_row_mode = connection->has_unflushed = false;
    command_append(&connection->queue.sent, statement);
}

/* Has the server answer all that was sent, though no Sync has followed it. */
void wire_ask_for_answers(struct connection *connection);

/* Sets libpq up for the oldest command that awaits its answers. */
void wire_turn_to_next(struct connection *connection);

/* Waits until libpq has sent all that it holds. */
void wire_flush(struct connection *connection);

/* Feeds a COPY FROM what the program gave an earlier run of it, and perhaps its end. */
void wire_send_copy(struct connection *connection, const struct copied *copied, bool ends);
