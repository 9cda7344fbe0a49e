/* Questions about a PGresult. All but the digests take NULL. */
#pragma once

#include "libpq/copy.h"

bool result_is_error(const struct libpq *pq, const PGresult *result);

/* An error after which the server hangs up. */
bool result_is_fatal(const struct libpq *pq, const PGresult *result);

bool result_starts_copy(const struct libpq *pq, const PGresult *result);

/* Some of a statement's rows, with more results to come. */
bool result_is_partial(const struct libpq *pq, const PGresult *result);

bool result_has_row(const struct libpq *pq, const PGresult *result);
bool result_field_is(const struct libpq *pq, const PGresult *result, int field, const char *value);
bool result_has_sqlstate(const struct libpq *pq, const PGresult *result, const char *sqlstate);
/* By the program, an operator or statement_timeout. */
bool result_is_cancellation(const struct libpq *pq, const PGresult *result);

bool result_is_true(const struct libpq *pq, const PGresult *result, int row, int column);

/* A number that the server wrote in hexadecimal in the first row; 0 for null. */
uint64_t result_hex_number(const struct libpq *pq, const PGresult *result, int column);

/* Takes ownership of the next result of a query, and keeps its first error or else its last. */
void result_keep_telling(const struct libpq *pq, PGresult **kept, PGresult *next);

/* 0 unless a routine raised the notice. Such digests are added up, since libpq may hand a notice
 * over ahead of results that came before it. */
uint64_t result_notice_digest(const struct libpq *pq, const PGresult *notice);

/* Continues a hash over all that a program could act on. */
uint64_t result_digest(const struct libpq *pq, PGresult *result, uint64_t digest);
