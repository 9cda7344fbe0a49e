/* A handle that has never been up: its connect waits for the server as PGHEAL_CONNECT says. Each
 * function stands in for libpq's of the same purpose. The handle is up once libpq says so. */
#pragma once

#include "libpq/copy.h"

PostgresPollingStatusType connect_poll(const struct libpq *pq, PGconn *handle);

/* libpq's descriptor, or a timer's between two tries. */
int connect_socket(const struct libpq *pq, const PGconn *handle);

ConnStatusType connect_status(const struct libpq *pq, const PGconn *handle);
void connect_reset(const struct libpq *pq, PGconn *handle);
int connect_reset_start(const struct libpq *pq, PGconn *handle);

/* Before the handle is freed. */
void connect_forget(const struct libpq *pq, const PGconn *handle);
