/* The blocking face: it waits out each step of a call. */
#include "api/route.h"
#include "base/hot.h"
#include "heal/loss.h"

#include <stdio.h>
#include <string.h>

static void abandon_copy(struct link *link, const PGresult *result)
{
    const struct libpq *pq = link->pq;
    ExecStatusType status = pq->PQresultStatus(result);
    char *row;
    if (status == PGRES_COPY_IN)
        pq->PQputCopyEnd(link->live, "COPY terminated by new PQexec");
    while (status == PGRES_COPY_OUT && pq->PQgetCopyData(link->live, &row, 0) > 0)
        pq->PQfreemem(row);
    if (status == PGRES_COPY_BOTH)
        link_sever(link);
}

/* As PQexec does, discards what the program left unread. */
static void finish_previous_call(struct link *link)
{
    struct call *call = &link->call;
    call_take_up(call);
    while (call_is_pending(call)) {
        call_advance(link, PACE_WAIT);
        PGresult *result = call_fetch(link);
        abandon_copy(link, result);
        link->pq->PQclear(result);
    }
}

HOT static PGresult *run(struct link *link, const struct request *request)
{
    KEEP_ERRNO;
    struct call *call = &link->call;
    if (call_is_pending(call))
        finish_previous_call(link);
    call_begin(link, PURPOSE_STATEMENT, request, true);
    call_advance(link, PACE_WAIT);
    if (call->is_active) { /* a COPY, which the program takes from here */
        call_detach(link);
        call->is_blocking = false;
    }
    while (call->results.released > 1)
        link->pq->PQclear(call_fetch(link));
    return call_fetch(link);
}

HOT static PGresult *execute(PGconn *conn, const void *caller, struct request request)
{
    struct route route = route_of_statement(conn, caller);
    if (route.link && !route.link->pipeline.is_on && request_is_valid(route.pq, &request))
        return run(route.link, &request);
    return route.pq ? request_execute(route.pq, route.conn, &request) : NULL;
}

HOT PGresult *PQexec(PGconn *conn, const char *query)
{
    return execute(conn, CALLER, (struct request){REQUEST_QUERY, .sql = query});
}

HOT PGresult *PQexecParams(PGconn *conn, const char *command, int n_params, const Oid *param_types,
                           const char *const *param_values, const int *param_lengths,
                           const int *param_formats, int result_format)
{
    return execute(conn, CALLER,
                   (struct request){REQUEST_PARAMS, n_params, result_format, NULL, command,
                                    param_types, param_values, param_lengths, param_formats});
}

PGresult *PQprepare(PGconn *conn, const char *stmt_name, const char *query, int n_params,
                    const Oid *param_types)
{
    return execute(conn, CALLER,
                   (struct request){REQUEST_PREPARE, n_params, .name = stmt_name, .sql = query,
                                    .types = param_types});
}

HOT PGresult *PQexecPrepared(PGconn *conn, const char *stmt_name, int n_params,
                             const char *const *param_values, const int *param_lengths,
                             const int *param_formats, int result_format)
{
    return execute(conn, CALLER,
                   (struct request){REQUEST_EXECUTE, n_params, result_format, stmt_name, NULL, NULL,
                                    param_values, param_lengths, param_formats});
}

#define BY_NAME(function, kind)                                                                    \
    PGresult *function(PGconn *conn, const char *name)                                             \
    {                                                                                              \
        return execute(conn, CALLER, (struct request){kind, .name = name ? name : ""});            \
    }
BY_NAME(PQdescribePrepared, REQUEST_DESCRIBE)
BY_NAME(PQdescribePortal, REQUEST_DESCRIBE_PORTAL)
BY_NAME(PQclosePrepared, REQUEST_CLOSE)
BY_NAME(PQclosePortal, REQUEST_CLOSE_PORTAL)

/* libpq would send this very statement, unseen. */
int PQsetClientEncoding(PGconn *conn, const char *encoding)
{
    struct route route = route_of_statement(conn, CALLER);
    struct link *link = route.link;
    const struct libpq *pq = route.pq;
    char sql[128];
    if (!link || !encoding || link->pipeline.is_on)
        return pq ? pq->PQsetClientEncoding(route.conn, encoding) : -1;
    if (strcmp(encoding, "auto") == 0) {
        /* Only libpq knows which that is. */
        pq->PQclear(run(link, &(struct request){REQUEST_QUERY, .sql = ""}));
        if (pq->PQsetClientEncoding(link->live, encoding) != 0)
            return -1;
        encoding = dialect_encoding(pq, link->live);
    }
    if (snprintf(sql, sizeof sql, "set client_encoding to '%s'", encoding) >= (int)sizeof sql)
        return -1;
    PGresult *result = run(link, &(struct request){REQUEST_QUERY, .sql = sql});
    bool is_set = pq->PQresultStatus(result) == PGRES_COMMAND_OK;
    pq->PQclear(result);
    return is_set ? 0 : -1;
}

/* libpq reads the COPY's last result by itself. */
int PQendcopy(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    int failed = route.pq ? route.pq->PQendcopy(route.conn) : 1;
    if (!route.link || !route.link->call.attempt.is_copying)
        return failed;
    KEEP_ERRNO;
    call_take_up(&route.link->call);
    struct attempt *attempt = &route.link->call.attempt;
    attempt->progress.completed += !failed;
    attempt->progress.failed |= failed && *route.pq->PQerrorMessage(route.conn);
    attempt->is_copying = failed && !attempt->progress.failed;
    if (route.pq->PQstatus(route.conn) == CONNECTION_BAD)
        loss_collect(route.link, NULL);
    if (!attempt->is_copying)
        call_advance(route.link, PACE_INPUT);
    if (route.link->loss.is_reported)
        call_drop_results(route.link);
    return failed;
}
