#include "engine/report.h"

#include "base/hot.h"
#include "engine/outlook.h"
#include "monitor/connection_log.h"
#include "monitor/hint.h"
#include "query/replay_script.h"

#define LOG(connection, level, event, ...)                                                         \
    log_connection_event(level, event, (connection)->pq, (connection)->live, __VA_ARGS__)

#define NUMBER_UNLESS_ZERO(name, value) ((value) ? LOG_NUMBER(name, value) : LOG_TEXT(name, NULL))

static void log_healability(struct connection *connection, enum reason obstacle)
{
    LOG(connection, LOG_LEVEL_INFO, obstacle ? "unhealable" : "healable",
        LOG_TEXT("reason", reason_name(obstacle)),
        LOG_TEXT("hint", hint_for(obstacle, connection->policy)),
        LOG_TEXT("host", connection->pq->PQhost(connection->live)));
}

WARM static void note_up(struct connection *connection)
{
    struct monitored *monitored = &connection->monitored;
    enum reason obstacle = outlook_session_obstacle(connection);
    if (monitor_is_up_with(monitored, obstacle))
        return;
    if (obstacle != monitored->obstacle)
        log_healability(connection, obstacle);
    monitor_set_state(monitored, MONITORED_UP, obstacle);
}

static void note_state(struct connection *connection, enum monitored_state state)
{
    monitor_set_state(&connection->monitored, state, connection->monitored.obstacle);
}

void report_opened(struct connection *connection, const char *event, const char *reason)
{
    const struct libpq *pq = connection->pq;
    LOG(connection, LOG_LEVEL_INFO, event, LOG_TEXT("reason", reason), LOG_TEXT("libpq", pq->path),
        LOG_NUMBER("libpq_version", pq->version));
    if (connection->state == LINK_PASSIVE)
        note_state(connection, MONITORED_UNPROTECTED);
    else if (connection->state == LINK_UP)
        report_idle(connection);
}

void report_closed(struct connection *connection)
{
    note_state(connection, MONITORED_CLOSED);
}

void report_statement(struct connection *connection)
{
    struct outlook outlook = outlook_in_flight(connection);
    monitor_statement(&connection->monitored, outlook);
    if (!outlook.now && outlook_rests_on_functions(connection))
        trial_joined->reads_with_calls++;
}

void report_streaming(struct connection *connection)
{
    monitor_revise_statement(&connection->monitored, outlook_in_flight(connection));
}

WARM void report_idle(struct connection *connection)
{
    struct monitored *monitored = &connection->monitored;
    note_up(connection);
    if (monitored->has_open_heal && !connection->owes_replay)
        monitor_settle_heal(monitored);
    if (monitor_wants_coverage())
        monitor_idle(monitored, outlook_when_idle(connection));
}

void report_healing(struct connection *connection)
{
    note_state(connection, MONITORED_HEALING);
}

void report_search_ended(struct connection *connection)
{
    if (connection->monitored.state == MONITORED_HEALING)
        note_state(connection, MONITORED_LOST);
}

void report_heal(struct connection *connection, struct search_report search, bool was_on_standby)
{
    const struct libpq *pq = connection->pq;
    const struct recovery *recovery = &connection->recovery;
    /* A session on a standby looks for a primary again and again, within the one outage. */
    bool is_news = !was_on_standby || !search.is_standby_fallback;
    LOG(connection, is_news ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "healed",
        LOG_TEXT("reason", heal_moment_name(recovery->moment)),
        LOG_TEXT("host", pq->PQhost(connection->live)),
        LOG_TEXT("port", pq->PQport(connection->live)), LOG_NUMBER("attempts", search.attempts),
        LOG_NUMBER("elapsed_ms", connection->batch.waited),
        LOG_TEXT("transaction", recovery->decision.replays ? "replay" : NULL),
        LOG_TEXT("server", search.is_standby_fallback ? "standby" : NULL),
        LOG_TEXT("listen", connection->session.channels.length ? "resumed_after_gap" : NULL));
    note_up(connection);
    if (is_news)
        monitor_open_heal(&connection->monitored, recovery->moment);
    if (!connection->owes_replay && !recovery->rerun)
        monitor_settle_heal(&connection->monitored);
    if (monitor_wants_coverage())
        monitor_idle(&connection->monitored, connection->monitored.outlook);
}

void report_reset(struct connection *connection, struct search_report search)
{
    LOG(connection, LOG_LEVEL_INFO, "reset",
        LOG_TEXT("host", connection->pq->PQhost(connection->live)),
        LOG_NUMBER("attempts", search.attempts));
    note_state(connection, MONITORED_LOST); /* for a drill, the backend is new */
    report_idle(connection);
}

void report_refusal(struct connection *connection, enum reason reason)
{
    const struct run *run = &connection->batch.run;
    struct explanation explanation = outlook_explain(connection, reason);
    struct search_report search = connection->recovery.search
                                      ? search_report(connection->recovery.search)
                                      : (struct search_report){0};
    struct replay_position position =
        run->replay ? replay_position(run->replay) : (struct replay_position){0};
    LOG(connection, LOG_LEVEL_WARN, "refused", LOG_TEXT("reason", reason_name(explanation.reason)),
        LOG_TEXT("hint", explanation.hint),
        LOG_TEXT("host", connection->pq->PQhost(connection->live)),
        LOG_NUMBER("attempts", search.attempts), LOG_NUMBER("elapsed_ms", connection->batch.waited),
        LOG_TEXT("object", search.culprit),
        NUMBER_UNLESS_ZERO("xid", run->commit == COMMIT_SENT ? run->probe.xid : 0),
        NUMBER_UNLESS_ZERO("statement", position.number),
        LOG_TEXT("kind", position.number ? position.kind : NULL));
    note_state(connection, MONITORED_LOST);
    monitor_count_refusal(&connection->monitored, explanation.reason, explanation.hint != NULL);
}

void report_conflict_retry(struct connection *connection, const PGresult *error)
{
    LOG(connection, LOG_LEVEL_INFO, "conflict_retry",
        LOG_TEXT("sqlstate", connection->pq->PQresultErrorField(error, PG_DIAG_SQLSTATE)),
        LOG_NUMBER("attempts", connection->batch.conflict.retries));
}
