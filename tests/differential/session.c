#include "differential/session.h"

#include "differential/answer.h"
#include "support/newer.h"

#include <poll.h>
#include <string.h>

enum {
    CHUNK_ROWS = 2,
    FLUSH_PAUSE_NS = 500 * 1000,
};

/* The full text quotes whichever query libpq takes to be the current one. */
static void keep_notice(void *argument, const PGresult *notice)
{
    struct transcript *transcript = argument;
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    text_append(&transcript->notices, message, strlen(message));
}

void session_open(struct session *session, const char *conninfo, struct board *board)
{
    struct transcript *transcript = &board->transcripts[board->run];
    *session = (struct session){PQconnectdb(conninfo), transcript, .script = &board->script};
    if (PQstatus(session->conn) != CONNECTION_OK)
        FAIL("cannot connect: %s", PQerrorMessage(session->conn));
    PQsetNoticeReceiver(session->conn, keep_notice, transcript);
}

void session_complain(struct session *session, const char *complaint)
{
    struct transcript *transcript = session->transcript;
    if (!transcript->complaint.text[0])
        transcript->complaint = text_of("at step %u, %s", transcript->current_step + 1, complaint);
}

/* A request's SQL and values, with the id filled in. */
struct arguments {
    struct text sql;
    int count;
    const char *values[MOST_VALUES];
};

static void fill_in(struct arguments *arguments, const struct step *step, const char *id)
{
    const char *rest = step->sql;
    arguments->sql.text[0] = '\0';
    for (const char *place; (place = strstr(rest, "$id")); rest = place + strlen("$id")) {
        text_append(&arguments->sql, rest, (size_t)(place - rest));
        text_append(&arguments->sql, id, strlen(id));
    }
    text_append(&arguments->sql, rest, strlen(rest));
    arguments->count = strstr(step->sql, "FROM STDIN") ? 0 : step->value_count;
    for (int i = 0; i < arguments->count; i++)
        arguments->values[i] = strcmp(step->values[i], "$id") == 0 ? id : step->values[i];
}

bool session_send(struct session *session, const struct step *step, const char *id)
{
    PGconn *conn = session->conn;
    struct arguments given;
    fill_in(&given, step, id);
    int format = (step->modifiers & MODIFIER_BINARY) != 0;
    switch (step->verb) {
    case VERB_QUERY:
        return session->in_pipeline
                   ? PQsendQueryParams(conn, given.sql.text, 0, NULL, NULL, NULL, NULL, 0)
                   : PQsendQuery(conn, given.sql.text);
    case VERB_PARAMS:
        return PQsendQueryParams(conn, given.sql.text, given.count, NULL, given.values, NULL, NULL,
                                 format);
    case VERB_PREPARE:
        return PQsendPrepare(conn, step->name, given.sql.text, 0, NULL);
    case VERB_EXECUTE:
        return PQsendQueryPrepared(conn, step->name, given.count, given.values, NULL, NULL, format);
    case VERB_DESCRIBE:
        return PQsendDescribePrepared(conn, step->name);
    case VERB_DESCRIBE_PORTAL:
        return PQsendDescribePortal(conn, step->name);
    case VERB_CLOSE:
        return PQsendClosePrepared(conn, step->name);
    default:
        return PQpipelineSync(conn);
    }
}

static PGresult *call(PGconn *conn, const struct step *step, const char *id)
{
    struct arguments given;
    fill_in(&given, step, id);
    int format = (step->modifiers & MODIFIER_BINARY) != 0;
    switch (step->verb) {
    case VERB_QUERY:
        return PQexec(conn, given.sql.text);
    case VERB_PARAMS:
        return PQexecParams(conn, given.sql.text, given.count, NULL, given.values, NULL, NULL,
                            format);
    case VERB_PREPARE:
        return PQprepare(conn, step->name, given.sql.text, 0, NULL);
    case VERB_EXECUTE:
        return PQexecPrepared(conn, step->name, given.count, given.values, NULL, NULL, format);
    case VERB_DESCRIBE:
        return PQdescribePrepared(conn, step->name);
    case VERB_DESCRIBE_PORTAL:
        return PQdescribePortal(conn, step->name);
    default:
        return PQclosePrepared(conn, step->name);
    }
}

void session_set_row_mode(struct session *session, unsigned modifiers)
{
    if (modifiers & MODIFIER_CHUNKED && PQlibVersion() >= 170000)
        PQsetChunkedRowsMode(session->conn, CHUNK_ROWS);
    else if (modifiers & (MODIFIER_SINGLE | MODIFIER_CHUNKED))
        PQsetSingleRowMode(session->conn);
}

/* False if the connection has failed. The stage ends a player that waits for ever. */
static bool await_input(struct session *session, short events)
{
    struct pollfd watched = {.fd = PQsocket(session->conn), .events = events};
    if (watched.fd < 0)
        return false;
    poll(&watched, 1, -1);
    return !(watched.revents & ~POLLOUT) || PQconsumeInput(session->conn);
}

void session_flush(struct session *session)
{
    /* The socket is writable while pgheal waits for the server, which may need this processor. */
    while (PQflush(session->conn) > 0 && await_input(session, POLLIN | POLLOUT))
        ppoll(&(struct pollfd){PQsocket(session->conn), POLLIN, 0}, 1,
              &(struct timespec){.tv_nsec = FLUSH_PAUSE_NS}, NULL);
}

PGresult *session_next_result(struct session *session)
{
    if (session->polls)
        session_flush(session);
    while (session->polls && PQisBusy(session->conn) && await_input(session, POLLIN))
        continue;
    return PQgetResult(session->conn);
}

/* Each value is a row. "!" makes the COPY fail. */
static void copy_in(struct session *session, const struct step *step, struct outcome *outcome)
{
    const char *failure = NULL;
    int status = 1;
    for (int i = 0; i < step->value_count && status > 0; i++) {
        struct text row = text_of("%s\n", step->values[i]);
        if (row.text[0] == '!')
            failure = "on purpose";
        else
            status = PQputCopyData(session->conn, row.text, (int)strlen(row.text));
    }
    outcome->ended_copy = status > 0;
    if (status > 0)
        status = PQputCopyEnd(session->conn, failure);
    if (status < 0 && PQstatus(session->conn) == CONNECTION_BAD)
        session->has_loss = true;
    else if (status <= 0)
        answer_add(outcome, "[the data was not taken]");
}

static void copy_out(struct session *session, struct outcome *outcome)
{
    for (;;) {
        char *row = NULL;
        int length = PQgetCopyData(session->conn, &row, session->polls);
        if (length > 0) {
            answer_add_bytes(outcome, row, (size_t)length);
            PQfreemem(row);
        } else if (length < 0 || !await_input(session, POLLIN)) {
            return;
        }
    }
}

static bool is_loss(const struct session *session, const PGresult *result)
{
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return false;
    /* A pipeline may have been healed for its later batches. */
    if (!sqlstate)
        return PQstatus(session->conn) == CONNECTION_BAD ||
               (session->in_pipeline &&
                strstr(PQresultErrorMessage(result), "server closed the connection"));
    return strcmp(sqlstate, "08007") == 0 || (severity && strcmp(severity, "FATAL") == 0);
}

/* The manual says that a serialize rule's lock moves the positions in a string. */
static bool may_have_lock(const struct session *session, const struct step *step)
{
    static const char *const matched[] = {"UPDATE item SET v = v +", "DELETE FROM item", NULL};
    return policies[session->script->policy].has_options && step_statements(step) > 1 &&
           step_mentions(step, matched);
}

/* Frees the result. NULL stands for a call that failed outright. */
static void add_result(struct session *session, const struct step *step, unsigned index,
                       PGresult *result)
{
    struct outcome *outcome = &session->transcript->outcomes[index];
    ExecStatusType status = PQresultStatus(result);
    if (is_loss(session, result)) {
        session->has_loss = true;
        if (!*(result ? PQresultErrorMessage(result) : PQerrorMessage(session->conn)))
            session_complain(session, "a connection error had no message");
    } else {
        answer_add_result(outcome, result, !may_have_lock(session, step));
    }
    if (PQntuples(result) > 0 && PQfnumber(result, "id") >= 0)
        snprintf(session->ids[index], sizeof session->ids[index], "%.20s",
                 cell_text(result, PQntuples(result) - 1, PQfnumber(result, "id")).text);
    PQclear(result);
    if (status == PGRES_COPY_IN)
        copy_in(session, step, outcome);
    if (status == PGRES_COPY_OUT)
        copy_out(session, outcome);
}

bool session_take(struct session *session, const struct step *step, unsigned index)
{
    struct outcome *outcome = &session->transcript->outcomes[index];
    PGresult *result = session_next_result(session);
    /* An error in a commit is followed by a NULL, and then by the sync's own result. */
    if (!result && step->verb == VERB_SYNC && outcome->answer[0] &&
        !strstr(outcome->answer, "[NULL]")) {
        answer_add(outcome, "[NULL]");
        return true;
    }
    if (!result) {
        /* libpq drops a pipeline's queue with the connection. */
        session->has_loss = (!outcome->answer[0] || step->verb == VERB_SYNC) &&
                            PQstatus(session->conn) == CONNECTION_BAD;
        return false;
    }
    bool is_sync = PQresultStatus(result) == RESULT_PIPELINE_SYNC;
    add_result(session, step, index, result);
    return !is_sync && !session->has_loss;
}

void session_call(struct session *session, const struct step *step, unsigned index, const char *id)
{
    PGresult *result = call(session->conn, step, id);
    bool copies =
        PQresultStatus(result) == PGRES_COPY_IN || PQresultStatus(result) == PGRES_COPY_OUT;
    add_result(session, step, index, result);
    while (copies && !session->has_loss && session_take(session, step, index))
        continue;
}
