#include "query/server_facts.h"

#include "query/columns.h"
#include "session/result.h"

static void note_primary_since(struct server_state *server, int64_t time)
{
    if (time && (!server->primary_since || time < server->primary_since))
        server->primary_since = time;
}

/* A checkpoint's time is cut to whole seconds. */
static void take_checkpoint(struct server_state *server, const struct libpq *pq,
                            const PGresult *result, int column)
{
    server->checkpoint = column_position(pq, result, column);
    if (column_number(pq, result, column + 1) == server->timeline && !server->in_recovery)
        note_primary_since(server, column_time(pq, result, column + 2) + 1000000);
}

void server_take_fact(struct server_state *server, enum fact fact, const struct libpq *pq,
                      const PGresult *result, int column)
{
    switch (fact) {
    case FACT_IN_RECOVERY:
        server->in_recovery = result_is_true(pq, result, 0, column);
        break;
    case FACT_STARTED_AT:
        server->started_at = column_time(pq, result, column);
        break;
    case FACT_TIMELINE:
        server->timeline = column_timeline(pq, result, column);
        break;
    case FACT_STANDBY_TIMELINE:
        if (server->in_recovery)
            server->timeline = (uint32_t)column_number(pq, result, column);
        break;
    case FACT_INSERTED:
        server->inserted = column_position(pq, result, column);
        break;
    case FACT_FLUSHED:
        server->flushed = column_position(pq, result, column);
        break;
    case FACT_REPLAYED:
        server->replayed = column_position(pq, result, column);
        server->tells_replayed = true;
        break;
    case FACT_LAST_REPLAYED_AT:
        server->last_replayed_at = column_time(pq, result, column);
        break;
    case FACT_STATISTICS_RESET_AT:
        server->statistics_reset_at = column_time(pq, result, column);
        break;
    case FACT_CHECKPOINT:
        take_checkpoint(server, pq, result, column);
        break;
    case FACT_PRIMARY_SINCE:
        note_primary_since(server, column_time(pq, result, column));
        break;
    default:
        break;
    }
}
