/* A handle that has never been up, whose connect waits for the server as PGHEAL_CONNECT says. Most
 * of these stand in for libpq's functions of the same purpose. */
#pragma once

#include "handle/descriptor.h"
#include "reconnect/backend.h"

/* Just before libpq makes a handle. One of the next two must follow, also for NULL. */
void connect_prepare(const struct libpq *pq);

/* For a new handle, from a blocking connect and from PQconnectStart. */
void connect_complete(const struct libpq *pq, PGconn *handle, int64_t started_at);
void connect_begin(const struct libpq *pq, PGconn *handle, int64_t started_at);

/* A wait gives the descriptor the number, if the program counts on that to stay. */
PostgresPollingStatusType connect_poll(const struct libpq *pq, PGconn *handle,
                                       struct descriptor *descriptor);

/* libpq's descriptor, or an alarm between two tries. */
int connect_socket(const struct libpq *pq, const PGconn *handle);

/* The handle is up when this says so. libpq may have it on a standby while a primary is awaited. */
ConnStatusType connect_status(const struct libpq *pq, const PGconn *handle);

/* What stands in for libpq's message, or NULL. */
char *connect_message(const PGconn *handle);

void connect_reset(const struct libpq *pq, PGconn *handle);
int connect_reset_start(const struct libpq *pq, PGconn *handle);

/* Once it is up. The backend's conn is the handle, unless the connect went on to PGHEAL_HOSTS: then
 * it is a replacement to adopt, and the handle is closed. */
struct backend connect_take_backend(const struct libpq *pq, PGconn *handle, int64_t started_at);

/* Before the handle is freed. */
void connect_forget(const struct libpq *pq, const PGconn *handle);
