/* Entering, leaving and syncing pipelines. */
#include "api/route.h"
#include "base/hot.h"

#define ON_PIPELINE(name, by_engine)                                                               \
    int name(PGconn *conn)                                                                         \
    {                                                                                              \
        DISPATCH(conn, ROUTE_STATEMENT, route.pq->name && (by_engine),                             \
                 REAL(int, route.pq, name, route.conn));                                           \
    }
ON_PIPELINE(PQenterPipelineMode, engine_enter_pipeline(route.connection))
ON_PIPELINE(PQexitPipelineMode, engine_exit_pipeline(route.connection))
ON_PIPELINE(PQpipelineSync, engine_sync(route.connection, true))
ON_PIPELINE(PQsendPipelineSync, engine_sync(route.connection, false))
ON_PIPELINE(PQsendFlushRequest, engine_request_flush(route.connection))

HOT PGpipelineStatus PQpipelineStatus(const PGconn *conn)
{
    DISPATCH(conn, ROUTE_HANDLE, engine_pipeline_status(route.connection),
             REAL(PGpipelineStatus, route.pq, PQpipelineStatus, route.conn));
}
