/* Entering, leaving and syncing pipelines. */
#include "api/route.h"
#include "api/send.h"
#include "base/hot.h"

int PQenterPipelineMode(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    if (!route.link || !route.pq->PQenterPipelineMode)
        return REAL(int, route.pq, PQenterPipelineMode, route.conn);
    KEEP_ERRNO;
    route.link->is_muted = true;
    bool is_idle = send_finds_idle(route.link, "cannot enter pipeline mode, connection not idle\n");
    route.link->is_muted = false;
    return is_idle && pipeline_enter(route.link);
}

int PQexitPipelineMode(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    if (!route.link)
        return REAL(int, route.pq, PQexitPipelineMode, route.conn);
    KEEP_ERRNO;
    return !route.link->pipeline.is_on || pipeline_exit(route.link);
}

static int sync_with(struct route route, int (*real)(PGconn *))
{
    if (!real)
        return 0;
    if (!route.link)
        return real(route.conn);
    KEEP_ERRNO;
    if (route.link->pipeline.is_on)
        return pipeline_sync(route.link, real);
    link_set_message(route.link, "cannot send pipeline when not in pipeline mode\n");
    return 0;
}

int PQpipelineSync(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    return route.pq && sync_with(route, route.pq->PQpipelineSync);
}

int PQsendPipelineSync(PGconn *conn)
{
    struct route route = route_of_statement(conn, CALLER);
    return route.pq && sync_with(route, route.pq->PQsendPipelineSync);
}

HOT PGpipelineStatus PQpipelineStatus(const PGconn *conn)
{
    struct route route = route_of(conn, CALLER);
    if (route.link && route.link->state != LINK_CONNECTING && !route.link->pipeline.is_on)
        return PQ_PIPELINE_OFF;
    PGpipelineStatus status = REAL(PGpipelineStatus, route.pq, PQpipelineStatus, route.conn);
    return route.link && route.link->pipeline.is_on && !status ? PQ_PIPELINE_ON : status;
}
