/* Log lines about one connection. */
#pragma once

#include "base/log.h"
#include "base/reason.h"
#include "libpq/copy.h"

/* As log_event, and the line ends with the connection's database, user and application. */
#define log_connection_event(level, event, pq, conn, ...)                                          \
    log_connection_fields(level, event, pq, conn, (const struct log_field[]){__VA_ARGS__, {0}})

void log_connection_fields(enum log_level level, const char *event, const struct libpq *pq,
                           PGconn *conn, const struct log_field *fields);

/* Logs and counts a connect or a PQreset of the program's that had to wait. failure is REASON_NONE
 * if it got through. patience is how long it was allowed to wait. */
void monitor_connect_waited(const struct libpq *pq, PGconn *conn, enum reason failure,
                            unsigned attempts, int64_t waited, int64_t patience);
