#include "engine/report.h"

#include "query/replay_script.h"

void report_opened(struct connection *connection, const char *event, const char *reason)
{
    const struct libpq *pq = connection->pq;
    log_event(LOG_LEVEL_INFO, event, LOG_TEXT("reason", reason), LOG_TEXT("libpq", pq->path),
              LOG_NUMBER("libpq_version", pq->version));
}

void report_closed(struct connection *connection)
{
    (void)connection;
}

void report_statement(struct connection *connection)
{
    (void)connection;
}

void report_idle(struct connection *connection)
{
    (void)connection;
}

void report_healing(struct connection *connection)
{
    (void)connection;
}

void report_search_ended(struct connection *connection)
{
    (void)connection;
}

void report_streaming(struct connection *connection)
{
    (void)connection;
}

void report_heal(struct connection *connection, struct search_report search, bool was_on_standby)
{
    const struct libpq *pq = connection->pq;
    const struct recovery *recovery = &connection->recovery;
    log_event(was_on_standby && search.is_standby_fallback ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN,
              "healed", LOG_TEXT("reason", heal_moment_name(recovery->moment)),
              LOG_TEXT("host", pq->PQhost(connection->live)),
              LOG_TEXT("port", pq->PQport(connection->live)),
              LOG_NUMBER("attempts", search.attempts),
              LOG_NUMBER("elapsed_ms", connection->batch.waited),
              LOG_TEXT("transaction", recovery->decision.replays ? "replay" : NULL),
              LOG_TEXT("server", search.is_standby_fallback ? "standby" : NULL),
              LOG_TEXT("listen", connection->session.channels.length ? "resumed_after_gap" : NULL));
}

void report_reset(struct connection *connection, struct search_report search)
{
    log_event(LOG_LEVEL_INFO, "reset", LOG_TEXT("host", connection->pq->PQhost(connection->live)),
              LOG_NUMBER("attempts", search.attempts));
}

void report_refusal(struct connection *connection, enum reason reason)
{
    const struct run *run = &connection->batch.run;
    const struct search *search = connection->recovery.search;
    bool has_xid = run->commit == COMMIT_SENT && run->probe.xid;
    log_event(LOG_LEVEL_WARN, "refused", LOG_TEXT("reason", reason_name(reason)),
              LOG_TEXT("hint", reason_variable(reason)),
              LOG_TEXT("host", connection->pq->PQhost(connection->live)),
              LOG_NUMBER("attempts", search ? search_report(search).attempts : 0),
              LOG_NUMBER("elapsed_ms", connection->batch.waited),
              LOG_TEXT("object", search ? search_report(search).culprit : NULL),
              has_xid ? LOG_NUMBER("xid", run->probe.xid) : LOG_TEXT("xid", NULL));
}

void report_conflict_retry(struct connection *connection, const PGresult *error)
{
    log_event(LOG_LEVEL_INFO, "conflict_retry",
              LOG_TEXT("sqlstate", connection->pq->PQresultErrorField(error, PG_DIAG_SQLSTATE)),
              LOG_NUMBER("attempts", connection->batch.conflict.retries));
}
