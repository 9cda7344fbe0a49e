/* The asynchronous face, outward: it starts a call and leaves it to advance on input. */
#include "api/send.h"
#include "api/route.h"
#include "base/hot.h"
#include "heal/loss.h"
#include "heal/step.h"
#include "session/result.h"

enum {
    /* How long a connection in blocking mode waits for pgheal's own questions, so that a program
     * that turns to other work finds its statement running. */
    GRACE = 20 /* ms */
};

HOT bool send_finds_idle(struct link *link, const char *complaint)
{
    struct call *call = &link->call;
    if (!call_is_pending(call))
        return true;
    call_take_up(call);
    if (!call->attempt.is_copying || link->pq->PQstatus(link->live) == CONNECTION_BAD)
        call_advance(link, PACE_INPUT);
    if (link->loss.is_reported || link->state == LINK_DOWN)
        call_drop_results(link);
    if (call_is_pending(call))
        link_set_message(link, complaint);
    return !call_is_pending(call);
}

static bool is_at_brief_step(const struct link *link)
{
    return link->call.attempt.step && link->call.attempt.step->is_brief &&
           !link->call.attempt.is_over;
}

HOT static int start(struct link *link, const struct request *request)
{
    struct call *call = &link->call;
    if (!send_finds_idle(link, "another command is already in progress\n"))
        return 0;
    call_begin(link, PURPOSE_STATEMENT, request, false);
    call_advance(link, PACE_SEND);
    if (is_at_brief_step(link))
        call_advance_while(link, is_at_brief_step, link->client.nonblocking ? 0 : GRACE);
    call_detach(link);
    if (call->is_active)
        return 1;

    /* Only the server's own last words are worth a result. */
    if (link->loss.is_reported && result_is_fatal(link->pq, call->results.items[0]))
        return 1;
    if (call->results.count && !link->loss.is_reported &&
        link->pq->PQresultErrorField(call->results.items[0], PG_DIAG_SQLSTATE))
        return 1;
    call_drop_results(link);
    return 0;
}

HOT static int send_request(PGconn *conn, const void *caller, struct request request)
{
    struct route route = route_of_statement(conn, caller);
    if (!route.link || !request_is_valid(route.pq, &request))
        return route.pq && request_send(route.pq, route.conn, &request);
    KEEP_ERRNO;
    return route.link->pipeline.is_on ? pipeline_send(route.link, &request)
                                      : start(route.link, &request);
}

HOT int PQsendQuery(PGconn *conn, const char *query)
{
    return send_request(conn, CALLER, (struct request){REQUEST_QUERY, .sql = query});
}

HOT int PQsendQueryParams(PGconn *conn, const char *command, int n_params, const Oid *param_types,
                          const char *const *param_values, const int *param_lengths,
                          const int *param_formats, int result_format)
{
    return send_request(conn, CALLER,
                        (struct request){REQUEST_PARAMS, n_params, result_format, NULL, command,
                                         param_types, param_values, param_lengths, param_formats});
}

int PQsendPrepare(PGconn *conn, const char *stmt_name, const char *query, int n_params,
                  const Oid *param_types)
{
    return send_request(conn, CALLER,
                        (struct request){REQUEST_PREPARE, n_params, .name = stmt_name, .sql = query,
                                         .types = param_types});
}

HOT int PQsendQueryPrepared(PGconn *conn, const char *stmt_name, int n_params,
                            const char *const *param_values, const int *param_lengths,
                            const int *param_formats, int result_format)
{
    return send_request(conn, CALLER,
                        (struct request){REQUEST_EXECUTE, n_params, result_format, stmt_name, NULL,
                                         NULL, param_values, param_lengths, param_formats});
}

#define BY_NAME(function, kind)                                                                    \
    int function(PGconn *conn, const char *name)                                                   \
    {                                                                                              \
        return send_request(conn, CALLER, (struct request){kind, .name = name ? name : ""});       \
    }
BY_NAME(PQsendDescribePrepared, REQUEST_DESCRIBE)
BY_NAME(PQsendDescribePortal, REQUEST_DESCRIBE_PORTAL)
BY_NAME(PQsendClosePrepared, REQUEST_CLOSE)
BY_NAME(PQsendClosePortal, REQUEST_CLOSE_PORTAL)

static int set_row_mode(struct route route, int row_mode)
{
    struct link *link = route.link;
    if (link && link->pipeline.is_on)
        return pipeline_set_row_mode(link, row_mode);
    if (link && link->call.is_active)
        return statement_set_row_mode(link, row_mode);
    return (link && link->loss.is_reported) || request_set_row_mode(route.pq, route.conn, row_mode);
}

int PQsetSingleRowMode(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    return route.pq && set_row_mode(route, ROWS_SINGLY);
}

int PQsetChunkedRowsMode(PGconn *conn, int chunk_size)
{
    struct route route = route_of_statement(conn, CALLER);
    return HAS(route.pq, PQsetChunkedRowsMode) && chunk_size > 0 && set_row_mode(route, chunk_size);
}

/* A loss is left for the next read to find, where it can be healed. */
HOT int PQflush(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    const struct link *link = route.link;
    int unflushed = route.pq ? route.pq->PQflush(route.conn) : -1;
    if (!link || unflushed >= 0 || link->state == LINK_DOWN || link->call.attempt.is_copying ||
        (link->pipeline.is_on && !pipeline_is_idle(&link->pipeline)))
        return unflushed;
    return 0;
}
