/* The asynchronous face, inward. */
#include "api/route.h"
#include "base/hot.h"
#include "heal/loss.h"
#include "heal/step.h"
#include "session/result.h"

static int heal_idle(struct link *link)
{
    if (link->state == LINK_UP)
        loss_collect(link, NULL);
    return link->pipeline.is_on ? pipeline_heal(link, PURPOSE_HEAL) : call_run(link, PURPOSE_HEAL);
}

static int consume_after_loss(struct link *link)
{
    struct call *call = &link->call;
    if (!call_is_pending(call))
        return heal_idle(link);
    /* What is still unread may hold notices, so PQisBusy gets one chance to read it. */
    if (call->is_active && !link->is_parsed && !call->attempt.is_copying) {
        link->is_parsed = true;
        return 1;
    }
    call_advance(link, PACE_INPUT);
    if (!link->loss.is_reported)
        return link->state != LINK_DOWN;
    if (call->results.count > 1 || result_is_fatal(link->pq, call->results.items[0]))
        return 1;
    loss_tell(link);
    return 0;
}

/* A program that waits for something else than a result may never call PQisBusy. */
static void let_statement_leave(struct link *link)
{
    const struct attempt *attempt = &link->call.attempt;
    if (!attempt->step || !attempt->step->is_quiet || attempt->is_sent)
        return;
    link->is_muted = true;
    call_advance(link, PACE_INPUT);
    link->is_muted = false;
}

/* libpq runs no notice hook in here, and some drivers depend on that. */
HOT int PQconsumeInput(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    struct link *link = route.link;
    if (!link || link->state == LINK_DOWN)
        return REAL(int, route.pq, PQconsumeInput, route.conn);
    KEEP_ERRNO;
    if (link->pipeline.is_on && !pipeline_is_idle(&link->pipeline))
        return pipeline_consume(link);
    call_take_up(&link->call);
    if (link->state == LINK_UP && route.pq->PQconsumeInput(route.conn)) {
        link->is_parsed = false;
        let_statement_leave(link);
        return 1;
    }
    if (link->state == LINK_UP && !link->loss.is_worded)
        loss_keep_wording(link);
    link->is_muted = true;
    if (link->state == LINK_UP && route.pq->PQstatus(route.conn) == CONNECTION_OK)
        link_sever(link);
    int consumed = consume_after_loss(link);
    link->is_muted = false;
    return consumed;
}

HOT int PQisBusy(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    struct link *link = route.link;
    if (!link ||
        (!link->pipeline.is_on && (!call_is_pending(&link->call) || link->call.attempt.is_copying)))
        return REAL(int, route.pq, PQisBusy, route.conn);
    KEEP_ERRNO;
    if (link->pipeline.is_on)
        return pipeline_is_busy(link);
    call_take_up(&link->call);
    call_advance(link, PACE_INPUT);
    return (link->call.is_active && !link->call.results.released) ||
           (link->loss.awaits_read && link->call.results.count == 1);
}

HOT PGresult *PQgetResult(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    struct link *link = route.link;
    if (!link)
        return REAL(PGresult *, route.pq, PQgetResult, route.conn);
    KEEP_ERRNO;
    if (link->pipeline.is_on)
        return pipeline_next_result(link);
    if (!call_is_pending(&link->call))
        return link->state == LINK_UP ? route.pq->PQgetResult(route.conn) : NULL;
    call_take_up(&link->call);
    link->call.is_blocking = false;
    call_advance(link, PACE_WAIT);
    return call_fetch(link);
}

HOT PGnotify *PQnotifies(PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    return route.link ? client_next_notification(route.link)
                      : REAL(PGnotify *, route.pq, PQnotifies, route.conn);
}
