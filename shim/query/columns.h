/* Times and WAL positions in pgheal's own queries, in forms that no setting of the session changes.
 * Each reader takes the first row, and gives 0 for null. */
#pragma once

#include "libpq/copy.h"

#define TIME_OF(value) "pg_catalog.timestamptz_send(" value ")"

/* Pgpool-II judges a string by its first statement, and sends one of several statements to the
 * primary. Alone, a call of a volatile function would count as a write and pin the session. */
#define TO_THE_PRIMARY "SELECT NULL; "

/* Pgpool-II's own way, for a single statement in a transaction that has written anyway. */
#define NO_LOAD_BALANCE "/*NO LOAD BALANCE*/ "

int64_t column_time(const struct libpq *pq, const PGresult *result, int column);
uint64_t column_position(const struct libpq *pq, const PGresult *result, int column);
uint64_t column_number(const struct libpq *pq, const PGresult *result, int column);

/* From the name of a WAL file. */
uint32_t column_timeline(const struct libpq *pq, const PGresult *result, int column);
