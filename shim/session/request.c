#include "session/request.h"

#include "base/hot.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PARAMETERS = 65535
};

bool request_value_is_binary(const struct request *request, unsigned number)
{
    return request->formats && request->formats[number - 1] != 0;
}

HOT bool request_is_valid(const struct libpq *pq, const struct request *request)
{
    if (request->kind >= REQUEST_CLOSE && !pq->PQsendClosePrepared)
        return false;
    bool needs_sql = request->kind <= REQUEST_PREPARE;
    bool needs_name = request->kind >= REQUEST_PREPARE;
    if ((needs_sql && !request->sql) || (needs_name && !request->name) || request->count < 0 ||
        request->count > MOST_PARAMETERS)
        return false;
    for (int i = 0; request->values && request->formats && i < request->count; i++)
        if (request->values[i] && request->formats[i] &&
            (!request->lengths || request->lengths[i] < 0))
            return false;
    return true;
}

HOT const char *request_value(const struct request *request, unsigned number, size_t *length)
{
    *length = 0;
    if (!request || !request->values || number < 1 || number > (unsigned)request->count)
        return NULL;
    const char *value = request->values[number - 1];
    if (value)
        *length = request_value_is_binary(request, number) ? (size_t)request->lengths[number - 1]
                                                           : strlen(value);
    return value;
}

HOT size_t request_size(const struct request *request)
{
    size_t size = (request->sql ? strlen(request->sql) + 1 : 0) +
                  (request->name ? strlen(request->name) + 1 : 0);
    for (unsigned number = 1; number <= (unsigned)request->count; number++) {
        size_t length;
        if (request_value(request, number, &length))
            size += length + 1;
    }
    return size;
}

static void *place(char **room, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    void *copy = memcpy(*room, bytes, size);
    *room += size;
    return copy;
}

static const char *place_text(char **room, const char *text, size_t length)
{
    const char *copy = place(room, text, length);
    if (copy)
        *(*room)++ = '\0';
    return copy;
}

HOT struct request *request_copy(const struct request *request)
{
    size_t count = (size_t)request->count;
    size_t arrays = count * (sizeof(char *) + sizeof(Oid) + 2 * sizeof(int));
    struct request *copy = malloc(sizeof *copy + arrays + request_size(request));
    if (!copy)
        return NULL;
    *copy = *request;
    char *room = (char *)(copy + 1);
    const char **values = place(&room, request->values, count * sizeof(char *));
    copy->values = values;
    copy->types = place(&room, request->types, count * sizeof(Oid));
    copy->formats = place(&room, request->formats, count * sizeof(int));

    /* libpq reads the lengths of binary values alone, so the rest may not be there to copy. */
    int *lengths = (int *)(void *)room;
    copy->lengths = lengths;
    room += count * sizeof(int);
    for (unsigned i = 0; values && i < count; i++) {
        size_t length;
        const char *value = request_value(request, i + 1, &length);
        values[i] = place_text(&room, value, length);
        lengths[i] = (int)length;
    }
    copy->sql = place_text(&room, request->sql, request->sql ? strlen(request->sql) : 0);
    copy->name = place_text(&room, request->name, request->name ? strlen(request->name) : 0);
    return copy;
}

#define DISPATCH(r, query, params, prepare, execute, describe, describe_portal, close,             \
                 close_portal)                                                                     \
    switch ((r)->kind) {                                                                           \
    case REQUEST_QUERY:                                                                            \
        return pq->query(conn, (r)->sql);                                                          \
    case REQUEST_PARAMS:                                                                           \
        return pq->params(conn, (r)->sql, (r)->count, (r)->types, (r)->values, (r)->lengths,       \
                          (r)->formats, (r)->result_format);                                       \
    case REQUEST_PREPARE:                                                                          \
        return pq->prepare(conn, (r)->name, (r)->sql, (r)->count, (r)->types);                     \
    case REQUEST_EXECUTE:                                                                          \
        return pq->execute(conn, (r)->name, (r)->count, (r)->values, (r)->lengths, (r)->formats,   \
                           (r)->result_format);                                                    \
    case REQUEST_DESCRIBE:                                                                         \
        return pq->describe(conn, (r)->name);                                                      \
    case REQUEST_DESCRIBE_PORTAL:                                                                  \
        return pq->describe_portal(conn, (r)->name);                                               \
    case REQUEST_CLOSE:                                                                            \
        return pq->close ? pq->close(conn, (r)->name) : 0;                                         \
    default:                                                                                       \
        return pq->close_portal ? pq->close_portal(conn, (r)->name) : 0;                           \
    }

HOT bool request_send(const struct libpq *pq, PGconn *conn, const struct request *request)
{
    DISPATCH(request, PQsendQuery, PQsendQueryParams, PQsendPrepare, PQsendQueryPrepared,
             PQsendDescribePrepared, PQsendDescribePortal, PQsendClosePrepared, PQsendClosePortal);
}

PGresult *request_execute(const struct libpq *pq, PGconn *conn, const struct request *request)
{
    DISPATCH(request, PQexec, PQexecParams, PQprepare, PQexecPrepared, PQdescribePrepared,
             PQdescribePortal, PQclosePrepared, PQclosePortal);
}

int request_set_row_mode(const struct libpq *pq, PGconn *conn, int row_mode)
{
    if (row_mode == ROWS_TOGETHER)
        return 1;
    return row_mode == ROWS_SINGLY ? pq->PQsetSingleRowMode(conn)
                                   : pq->PQsetChunkedRowsMode(conn, row_mode);
}
