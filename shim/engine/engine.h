/* All that the exported functions know of the engine. A function here stands in for libpq's of the
 * same purpose. */
#pragma once

#include "handle/cancel.h"
#include "handle/client.h"
#include "session/request.h"

struct connection;

/* Where a wrapped call goes. */
struct route {
    const struct libpq *pq; /* NULL only if no libpq is loaded */
    PGconn *conn;
    struct connection *connection; /* NULL where the call is libpq's own, or pgheal has no part */
};

enum route_kind {
    ROUTE_HANDLE,
    ROUTE_STATEMENT, /* no connection either while a connect or a reset is under way */
    ROUTE_LIVE,      /* to the live PGconn whoever asks: a hook's tail call looks like libpq's */
};

/* route.c */
struct route engine_route(const PGconn *handle, const void *caller, enum route_kind kind);

/* lifetime.c. Without memory, a new handle is left to libpq. */
void engine_open(const struct libpq *pq, PGconn *handle, int64_t started_at);
PostgresPollingStatusType engine_connect_poll(struct connection *connection);
void engine_reset(struct connection *connection);
int engine_reset_start(struct connection *connection);
void engine_finish(struct connection *connection);

/* submit.c */
PGresult *engine_execute(struct connection *connection, const struct request *request);
int engine_send(struct connection *connection, const struct request *request);
int engine_flush(struct connection *connection);

/* Gives the PGconn on which libpq may talk to the server by itself. If the answer was true, the
 * second function must follow. */
bool engine_begin_function_call(struct connection *connection, PGconn **conn);
void engine_end_function_call(struct connection *connection);

/* For PQfn, between those two: the function may leave anything in the session. */
void engine_note_function(struct connection *connection, Oid function);

/* pipeline.c */
int engine_enter_pipeline(struct connection *connection);
int engine_exit_pipeline(struct connection *connection);
int engine_sync(struct connection *connection, bool flushes);
int engine_request_flush(struct connection *connection);
PGpipelineStatus engine_pipeline_status(const struct connection *connection);

/* fetch.c */
int engine_consume(struct connection *connection);
int engine_is_busy(struct connection *connection);
PGresult *engine_result(struct connection *connection);
PGnotify *engine_notification(struct connection *connection);
int engine_set_row_mode(struct connection *connection, int row_mode);

/* copy.c */
int engine_put_copy_data(struct connection *connection, const char *data, int size);
int engine_put_copy_end(struct connection *connection, const char *failure);
int engine_get_copy_data(struct connection *connection, char **row, bool waits);
int engine_end_copy(struct connection *connection);

/* The program is about to read a COPY's rows in a way that pgheal does not follow. */
void engine_lose_track_of_copy(struct connection *connection);

/* status.c. A loss shows only once it has been reported. */
ConnStatusType engine_status(const struct connection *connection);
PGTransactionStatusType engine_transaction_status(const struct connection *connection);
char *engine_message(const struct connection *connection);
int engine_socket(struct connection *connection);
int engine_backend_pid(const struct connection *connection);
int engine_client_encoding(const struct connection *connection);
int engine_set_nonblocking(struct connection *connection, bool is_on);
int engine_is_nonblocking(const struct connection *connection);

/* A copy that lasts as long as the handle, of a string that belongs to a replacement. */
const char *engine_keep_text(struct connection *connection, const char *text);

struct client *engine_client(struct connection *connection);
struct canceller *engine_canceller(const struct connection *connection);
