#include "monitor/connection_log.h"

#include "monitor/hint.h"
#include "monitor/monitor.h"

#include <errno.h>
#include <string.h>

/* For a connection that has not come far enough for the server to say. */
static const char *requested_application(const PQconninfoOption *options)
{
    for (; options && options->keyword; options++) {
        /* libpq lists application_name ahead of its fallback. */
        if (options->val && strstr(options->keyword, "application_name"))
            return options->val;
    }
    return NULL;
}

void log_connection_fields(enum log_level level, const char *event, const struct libpq *pq,
                           PGconn *conn, const struct log_field *fields)
{
    if (!log_wants(level))
        return;
    int saved_errno = errno;
    const char *application = pq->PQparameterStatus(conn, "application_name");
    PQconninfoOption *options = application ? NULL : pq->PQconninfo(conn);
    if (options)
        application = requested_application(options);
    const struct log_field names[] = {
        LOG_TEXT("database", pq->PQdb(conn)),
        LOG_TEXT("user", pq->PQuser(conn)),
        LOG_TEXT("application", application && *application ? application : NULL),
        {0},
    };
    log_field_lists(level, event, fields, names);
    pq->PQconninfoFree(options);
    errno = saved_errno;
}

void monitor_connect_waited(const struct libpq *pq, PGconn *conn, enum reason failure,
                            unsigned attempts, int64_t waited, int64_t patience)
{
    const struct policy *policy = policy_get();
    bool is_cut_short =
        failure == REASON_TIMEOUT && patience < policy->timeout; /* by connect_timeout */
    monitor_count_connect_wait(failure, waited);
    log_connection_event(
        LOG_LEVEL_WARN, failure ? "connect_failed" : "connect_waited", pq, conn,
        LOG_TEXT("reason", reason_name(failure)),
        LOG_TEXT("hint", is_cut_short ? NULL : hint_without_standby(failure, policy)),
        LOG_TEXT("host", pq->PQhost(conn)), LOG_TEXT("port", pq->PQport(conn)),
        LOG_NUMBER("attempts", attempts), LOG_NUMBER("elapsed_ms", waited));
}
