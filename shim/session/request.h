/* One thing asked of the server, whichever libpq function it came through. */
#pragma once

#include "libpq/copy.h"

enum {
    FIRST_USER_OID = 16384
};

enum request_kind {
    REQUEST_QUERY,
    REQUEST_PARAMS,
    REQUEST_PREPARE,
    REQUEST_EXECUTE,
    REQUEST_DESCRIBE,
    REQUEST_DESCRIBE_PORTAL,
    REQUEST_CLOSE,
    REQUEST_CLOSE_PORTAL,
};

struct request {
    enum request_kind kind;
    int count;
    int result_format;
    const char *name;
    const char *sql;
    const Oid *types;
    const char *const *values;
    const int *lengths;
    const int *formats;
};

/* The most that is kept of one statement, and of one transaction. */
enum {
    REQUEST_COPY_LIMIT = 16 << 20
};

/* How rows are handed over: all at once, singly, or else in chunks of this many. */
enum {
    ROWS_TOGETHER = 0,
    ROWS_SINGLY = -1,
};

/* False for arguments that libpq rejects without sending anything. */
bool request_is_valid(const struct libpq *pq, const struct request *request);

/* request may be NULL. */
static inline bool request_uses_unnamed(const struct request *request)
{
    return request && (request->kind == REQUEST_EXECUTE || request->kind == REQUEST_DESCRIBE) &&
           !*request->name;
}

/* The bytes of its text and values. */
size_t request_size(const struct request *request);

/* The bytes of $number, or NULL if it is null or missing. request may be NULL. */
const char *request_value(const struct request *request, unsigned number, size_t *length);
bool request_value_is_binary(const struct request *request, unsigned number);

/* One block for free(), or NULL. */
struct request *request_copy(const struct request *request);

bool request_send(const struct libpq *pq, PGconn *conn, const struct request *request);
PGresult *request_execute(const struct libpq *pq, PGconn *conn, const struct request *request);
int request_set_row_mode(const struct libpq *pq, PGconn *conn, int row_mode);
